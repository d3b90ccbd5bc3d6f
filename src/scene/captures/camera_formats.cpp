// The table of the formats of cameras, and how each is known.
#include <mipgrad/scene/files.h>

#include "captures/readers.h"

namespace mipgrad::scene {
namespace {

using Paths = std::vector<fs::path>;

struct CameraFormat {
  std::string_view name;
  /// That of its file, and what only such a file has in it. Both are empty if it is a folder.
  std::string_view extension, mark;
  /// Where a capture's folder may have it.
  Paths (*places)(const fs::path& folder, FileFinder& files);
  void (*read)(Listing& listing);
};

Paths first_of(const fs::path& folder, FileFinder& files,
               std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (const auto path = files.file(folder, name)) return {*path};
  }
  return {};
}

/// One of the folders that is a model or holds some.
Paths models_in(const fs::path& folder, FileFinder& files,
                std::initializer_list<const char*> names) {
  for (const char* name : names) {
    const std::optional<fs::path> path = files.folder(folder, name);
    if (path &&
        (is_colmap_model(*path) || std::ranges::any_of(files.folders_in(*path), is_colmap_model)))
      return {*path};
  }
  return {};
}

Paths colmap_elsewhere(const fs::path& folder, FileFinder& files) {
  if (Paths found = models_in(folder, files, {"colmap/sparse"}); !found.empty()) return found;
  return is_colmap_model(folder) || is_colmap_model(folder / "0") ? Paths{folder} : Paths{};
}

Paths first_frame(const fs::path& folder, FileFinder& files) {
  for (const fs::path& file : files.files_in(folder)) {
    if (lowercase(file.filename().string()).starts_with("frame_") && extension_of(file) == ".json")
      return {file};
  }
  return {};
}

Paths any_file(const fs::path& folder, FileFinder& files) { return files.files_in(folder); }

Paths meshroom_files(const fs::path& folder, FileFinder& files) {
  Paths found = files.files_in(folder);
  for (const fs::path& run : files.folders_in(folder / "MeshroomCache/StructureFromMotion"))
    std::ranges::copy(first_of(run, files, {"cameras.sfm"}), std::back_inserter(found));
  return found;
}

Paths bundler_files(const fs::path& folder, FileFinder& files) {
  const Paths found = first_of(folder, files, {"bundle/bundle.out"});
  return found.empty() ? files.files_in(folder) : found;
}

constexpr std::string_view colmap = "COLMAP", transforms = "transforms.json";

/// In a folder, the first that is there is used.
constexpr CameraFormat camera_formats[] = {
    {transforms, ".json", "",
     [](auto& folder, auto& files) { return first_of(folder, files, {"transforms_train.json"}); },
     read_transforms},
    {colmap, "", "", [](auto& folder, auto& files) { return models_in(folder, files, {"sparse"}); },
     read_colmap},
    {transforms, ".json", "",
     [](auto& folder, auto& files) {
       return first_of(folder, files, {"transforms.json", "transforms_test.json"});
     },
     read_transforms},
    {colmap, "", "", colmap_elsewhere, read_colmap},
    {"3D Scanner App", ".json", "\"cameraPoseARFrame\"", first_frame, read_scanner_app},
    {"OpenSfM", ".json", "\"shots\"",
     [](auto& folder, auto& files) {
       return first_of(folder, files, {"reconstruction.json", "opensfm/reconstruction.json"});
     },
     read_opensfm},
    {"Meshroom", ".sfm", "\"poses\"", meshroom_files, read_meshroom},
    {"Meshroom", ".json", "\"intrinsicId\"", [](auto&, auto&) { return Paths{}; }, read_meshroom},
    {"Metashape", ".xml", "<chunk", any_file, read_metashape},
    {"Bundler", ".out", "# Bundle file", bundler_files, read_bundler},
};

bool has_mark(const CameraFormat& format, const fs::path& file) {
  if (extension_of(file) != format.extension) return false;
  constexpr std::size_t reach = 1 << 26;  // In bytes. A stray log may be far larger.
  return platform::MappedFile(file).contents().substr(0, reach).find(format.mark) !=
         std::string_view::npos;
}

Listing read_as(const CameraFormat& format, const fs::path& folder, const fs::path& cameras) {
  Listing listing{{.folder = folder,
                   .photos = {},
                   .mesh = {},
                   .format = std::string(format.name),
                   .cameras = cameras}};
  format.read(listing);
  return listing;
}

/// One that has its format's mark, or else the first format that has its extension.
const CameraFormat& format_of_file(const fs::path& path) {
  for (const CameraFormat& format : camera_formats) {
    if (!format.mark.empty() && has_mark(format, path)) return format;
  }
  if (!has_camera_extension(path))
    fail(path, "expected a capture's folder, or its cameras as a .json, .sfm, .xml or .out file");
  return *std::ranges::find(camera_formats, extension_of(path), &CameraFormat::extension);
}

Listing read_folder(const fs::path& folder) {
  FileFinder files;
  for (const CameraFormat& format : camera_formats) {
    Paths places = format.places(folder, files);
    if (!format.mark.empty())
      std::erase_if(places, [&](const fs::path& path) { return !has_mark(format, path); });
    if (places.empty()) continue;
    if (places.size() == 1) return read_as(format, folder, places[0]);
    std::vector<std::string> names;
    for (const fs::path& path : places)
      names.push_back(path.lexically_relative(folder).generic_string());
    fail(folder, "it has several files of cameras, {}: name the one to use", list_some(names));
  }
  fail(folder,
       "it holds no cameras: neither a COLMAP model (sparse/0/cameras.bin or .txt), a "
       "transforms.json, nor "
       "those of 3D Scanner App, OpenSfM, Meshroom, Metashape or Bundler");
}

/// Converters leave a transforms.json beside the COLMAP model that they made it from.
void merge_other_account(Listing& listing) {
  const bool is_colmap = listing.capture.format == colmap;
  if (!is_colmap && listing.capture.format != transforms) return;
  const fs::path folder = listing.capture.folder;
  const Paths places =
      is_colmap ? first_of(folder, listing.files,
                           {"transforms.json", "transforms_test.json", "transforms_val.json"})
                : models_in(folder, listing.files,
                            {"sparse", "colmap/sparse", "colmap_text", "colmap_sparse"});
  if (places.empty()) return;
  const auto& other =
      *std::ranges::find(camera_formats, is_colmap ? transforms : colmap, &CameraFormat::name);
  try {
    merge_listing(listing, read_as(other, folder, places[0]), is_colmap);
  } catch (const Error& error) {
    if (is_colmap)
      listing.capture.notes.push_back(
          fmt::format("no masks or test frames are taken from {}", error.what()));
  }
}

}  // namespace

bool has_camera_extension(const fs::path& path) {
  return path.has_extension() &&
         std::ranges::count(camera_formats, extension_of(path), &CameraFormat::extension) > 0;
}

ListedPhoto& Listing::add_photo() {
  if (photos.size() == max_photos) fail(capture.cameras, "the limit is {} photos", max_photos);
  return photos.emplace_back();
}

std::string Listing::read_cameras_file(const fs::path& path) {
  capture.sources.files.push_back({fs::absolute(path), cameras_role});
  return read_file(path);
}

Listing list_photos(const fs::path& path) {
  if (!is_file(path) && !is_folder(path)) fail(path, "no such file or folder");
  Listing listing =
      is_file(path) ? read_as(format_of_file(path), path.parent_path(), path) : read_folder(path);
  merge_other_account(listing);
  return listing;
}

}  // namespace mipgrad::scene
