#include "models/model_files.h"

#include <mipgrad/scene/files.h>
#include <platform/file_system.h>

namespace mipgrad::scene {
namespace {

/// Hidden files and folders hold a user's settings and keys, and no part of a model.
bool is_within(const fs::path& file, const fs::path& root) {
  const fs::path inner = platform::real_path(file).lexically_relative(root);
  return !inner.empty() && std::ranges::none_of(inner, [](const fs::path& part) {
    return part.string().starts_with('.');
  });
}

}  // namespace

ModelFiles::ModelFiles(const fs::path& model, const fs::path& texture_folder)
    : model_(model),
      folder_(fs::absolute(model).parent_path()),
      texture_folder_(texture_folder),
      roots_{platform::real_path(folder_)} {
  for (const char* name : {"textures", "texture", "tex", "maps", "materials", "sourceimages"}) {
    if (const auto beside = files_.folder(roots_[0].parent_path(), name)) roots_.push_back(*beside);
  }
  if (texture_folder.empty()) return;
  if (!is_folder(texture_folder)) fail(texture_folder, "no such folder of textures");
  roots_.push_back(platform::real_path(texture_folder));
}

std::optional<fs::path> ModelFiles::find(std::string_view name) {
  const fs::path written = written_path(name);
  std::vector<fs::path> places;
  places.reserve(picture_fallbacks.size() + 2);
  for (const char* fallback : picture_fallbacks) places.push_back(fallback / written.filename());
  // Exporters leave paths from their own machine. A copy of a model uses the copy of its picture.
  places.insert(written.is_absolute() ? places.begin() + 1 : places.begin(), written);
  if (!texture_folder_.empty())
    places.push_back(fs::absolute(texture_folder_) / written.filename());
  for (const fs::path& place : places) {
    const std::optional<fs::path> path = files_.file(folder_, place.generic_string());
    if (path &&
        std::ranges::any_of(roots_, [&](const fs::path& root) { return is_within(*path, root); }))
      return path;
  }
  return std::nullopt;
}

fs::path ModelFiles::picture(std::string_view name) {
  if (const std::optional<fs::path> path = find(name)) return *path;
  const std::optional<fs::path> outside = files_.file(folder_, name);
  if (!outside) fail(model_, "its texture {} is missing", quote(name));
  fail(model_,
       "its texture {} lies outside its folder: if it belongs to it, name {} with --textures",
       quote(name), platform::real_path(*outside).parent_path().string());
}

std::string ModelFiles::read_buffer(std::string_view name, std::size_t size) {
  const std::optional<fs::path> path = files_.file(folder_, name);
  if (!path) fail(model_, "its buffer {} is missing", quote(name));
  if (!is_within(*path, roots_[0]))
    fail(model_, "its buffer {} is hidden or lies outside its folder", quote(name));
  // Any bytes would pass for vertices, so the file must have a buffer's name.
  const std::string extension = extension_of(platform::real_path(*path));
  if (extension != ".bin" && extension != ".glbin" && extension != ".glbuf") {
    fail(model_, "its buffer {} should be a .bin file", quote(name));
  }
  std::string bytes = read_file(*path);
  if (bytes.size() < size) fail(*path, "the file is truncated");
  bytes.resize(size);
  return bytes;
}

}  // namespace mipgrad::scene
