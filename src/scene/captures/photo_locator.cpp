#include "captures/photo_locator.h"

namespace mipgrad::scene {
namespace {

std::optional<fs::path> find_picture(const fs::path& folder, const std::string& name,
                                     FileFinder& files) {
  if (auto path = files.file(folder, name)) return path;
  if (has_picture_extension(name)) return std::nullopt;
  for (const std::string_view extension : picture_extensions()) {
    if (auto path = files.file(folder, fmt::format("{}{}", name, extension))) return path;
  }
  return std::nullopt;
}

/// Empty for a bare name.
std::string first_folder(const std::string& name) {
  const std::size_t slash = name.find('/');
  return slash == std::string::npos ? "" : name.substr(0, slash);
}

/// Those that hold other pictures under the photos' names.
bool holds_derived_pictures(const fs::path& folder, FileFinder& files) {
  const std::string name = lowercase(folder.filename().string());
  for (const char* start : {"mask", "depth", "segmentation", "thumb", "meshroomcache", "odm_",
                            "opensfm", "undistorted"}) {
    if (name.starts_with(start)) return true;
  }
  const auto is_copy = [&](const char* reduction) {
    return name == fmt::format("images{}", reduction);
  };
  return std::ranges::any_of(reductions, is_copy) &&
         find_image_folder(folder.parent_path(), files) != folder;
}

/// The pictures below a folder, by their names with and without the extension.
class PictureIndex {
 public:
  PictureIndex(const fs::path& root, FileFinder& files) {
    add(root, 3, files);
    for (const char* beside : {"../images", "../photos"}) {
      if (const auto folder = files.folder(root, beside); folder && by_name_.empty())
        add(*folder, 2, files);
    }
  }

  /// Of several, it is the one whose path ends most like the name, and then the one in `images`,
  /// and then the nearest.
  std::optional<fs::path> find(const fs::path& name, const fs::path& cameras) const {
    auto found = by_name_.find(fold(name.filename().string()));
    if (found == by_name_.end() && has_picture_extension(name))
      found = by_name_.find(fold(name.stem().string()));
    if (found == by_name_.end()) return std::nullopt;
    std::multimap<std::tuple<int, bool, int>, fs::path, std::greater<>> ranked;
    for (const fs::path& path : found->second) {
      int shared = 0;
      for (fs::path a = name.parent_path(), b = path.parent_path();
           a.has_filename() && fold(a.filename().string()) == fold(b.filename().string());
           a = a.parent_path(), b = b.parent_path()) {
        ++shared;
      }
      const bool is_in_images =
          lowercase(path.parent_path().filename().string()).starts_with("images");
      ranked.emplace(std::tuple(shared, is_in_images, -std::distance(path.begin(), path.end())),
                     path);
    }
    const auto best = ranked.begin(), next = std::next(best);
    if (next != ranked.end() && next->first == best->first)
      fail(cameras, "its photo {} could be {} or {}", quote(name.string()), best->second.string(),
           next->second.string());
    return best->second;
  }

 private:
  void add(const fs::path& folder, int depth, FileFinder& files) {
    for (const fs::path& file : files.files_in(folder)) {
      if (!has_picture_extension(file)) continue;
      for (const fs::path& name : {file.filename(), file.stem()})
        by_name_[fold(name.generic_string())].push_back(file);
    }
    // The capture's folder may be a whole home folder.
    constexpr int most_folders = 10'000;
    for (const fs::path& inner : files.folders_in(folder)) {
      if (depth > 0 && ++folders_ < most_folders && !holds_derived_pictures(inner, files))
        add(inner, depth - 1, files);
    }
  }

  std::unordered_map<std::string, std::vector<fs::path>> by_name_;
  int folders_ = 0;
};

}  // namespace

std::optional<fs::path> find_image_folder(const fs::path& folder, FileFinder& files) {
  for (const std::string reduction : reductions) {
    if (auto path = files.folder(folder, "images" + reduction)) return path;
  }
  return std::nullopt;
}

std::vector<fs::path> locate_in_one_copy(const fs::path& folder, std::span<const std::string> names,
                                         FileFinder& files) {
  std::map<std::string, std::vector<std::size_t>> groups;
  for (std::size_t i = 0; i < names.size(); ++i) groups[first_folder(names[i])].push_back(i);
  std::vector<fs::path> paths(names.size());
  for (const auto& group : groups) {
    const std::string& first = group.first;
    const auto in_copy = [&](const char* reduction, std::size_t i) {
      return first + reduction + names[i].substr(first.size());
    };
    const auto has_any = [&](const char* reduction) {
      return !first.empty() && files.folder(folder, first + reduction) &&
             std::ranges::any_of(group.second, [&](std::size_t i) {
               return find_picture(folder, in_copy(reduction, i), files).has_value();
             });
    };
    const auto* const found = std::ranges::find_if(reductions, has_any);
    for (const std::size_t i : group.second) {
      const std::string name = in_copy(found == reductions.end() ? "" : *found, i);
      paths[i] = find_picture(folder, name, files).value_or(folder / name);
    }
  }
  return paths;
}

void locate_anywhere(Listing& listing) {
  const fs::path &root = listing.capture.folder, &cameras = listing.capture.cameras;
  std::optional<PictureIndex> index;
  for (ListedPhoto& photo : listing.photos) {
    const fs::path name = written_path(photo.name);
    std::optional<fs::path> path;
    // A capture that was copied uses its own photos, though the old ones may still be there.
    if (name.is_relative() && name.has_parent_path())
      path = listing.files.file(root, name.generic_string());
    if (!path && !index) index.emplace(root, listing.files);
    if (!path) path = index->find(name, cameras);
    if (!path) path = listing.files.file(cameras.parent_path(), name.generic_string());
    photo.path = path.value_or(root / name.filename());
    const fs::path inner = photo.path.lexically_relative(root.empty() ? "." : root);
    photo.name =
        (inner.empty() || *inner.begin() == ".." ? photo.path.filename() : inner).generic_string();
    if (!has_picture_extension(photo.name) && !path) photo.name += ".jpg";
  }
}

}  // namespace mipgrad::scene
