#include "captures/photo_names.h"

#include <set>

namespace mipgrad::scene {
namespace {

/// "a/b/c", "b/c" and "c".
std::vector<std::string_view> endings_of(std::string_view path) {
  std::vector<std::string_view> endings{path};
  for (std::size_t slash = 0; (slash = path.find('/')) != std::string_view::npos;)
    endings.push_back(path = path.substr(slash + 1));
  return endings;
}

std::string_view without_extension(std::string_view name) {
  return has_picture_extension(name) ? name.substr(0, name.rfind('.')) : name;
}

}  // namespace

PhotoNames::PhotoNames(std::span<ListedPhoto> photos) {
  for (Photo& photo : photos) {
    exact_[photo.name].push_back(&photo);
    const auto add = [&](auto& index, std::string_view name) {
      for (const std::string_view key : std::set{name, without_extension(name)})
        index[std::string(key)].push_back(&photo);
    };
    add(by_name_, fold(photo.name));
    const std::string path = fold(fs::absolute(photo.path).lexically_normal().generic_string());
    for (const std::string_view ending : endings_of(path)) add(by_ending_, ending);
  }
}

std::vector<Photo*> PhotoNames::find(std::string_view written) const {
  const std::string name = written_path(written).lexically_normal().generic_string(),
                    folded = fold(name);
  const auto look_up = [](const auto& index, std::string_view key) {
    const auto found = index.find(std::string(key));
    return found == index.end() ? std::vector<Photo*>() : found->second;
  };
  if (exact_.contains(name)) return exact_.at(name);
  const bool is_whole_path =
      name.starts_with('/') || name.find(":/") == 1 || name.starts_with("../");
  // A name is taken with its own extension before any other.
  for (const std::string_view key : {std::string_view(folded), without_extension(folded)}) {
    if (std::vector<Photo*> found = look_up(by_ending_, key); !found.empty()) return found;
    for (const std::string_view ending : endings_of(key)) {
      std::vector<Photo*> found = look_up(by_name_, ending);
      if (found.empty() && is_whole_path) found = look_up(by_ending_, ending);
      if (found.size() == 1) return found;
    }
  }
  return {};
}

std::unordered_set<std::string> unlisted_pictures(Listing& listing) {
  std::set<fs::path> folders;
  std::unordered_set<std::string> listed, names;
  for (const Photo& photo : listing.photos) {
    folders.insert(photo.path.parent_path());
    listed.insert(photo.path.generic_string());
  }
  for (const fs::path& folder : folders) {
    for (const fs::path& file : listing.files.files_in(folder)) {
      if (!has_picture_extension(file) || listed.contains(file.generic_string())) continue;
      names.insert({fold(file.filename().string()), fold(file.stem().string())});
    }
  }
  return names;
}

}  // namespace mipgrad::scene
