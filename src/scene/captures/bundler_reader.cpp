// Bundler v0.3, as Bundler, RealityCapture and MeshLab write it. It names no photo and no size.
#include <glm/matrix.hpp>

#include "captures/mask.h"
#include "captures/photo_locator.h"
#include "captures/readers.h"

namespace mipgrad::scene {
namespace {

struct BundlerCamera {
  double focal, k1, k2;
  glm::dmat3 rotation;
  glm::dvec3 translation;
};

/// The numbers of a file, however they are spread over its lines.
class Numbers {
 public:
  Numbers(const fs::path& path, std::string_view text) : path_(path), text_(path, text) {}

  bool has_more() { return text_.has_word() || text_.next_line(); }
  double next() {
    if (!has_more()) fail(path_, "the file is truncated");
    return text_.any_number("a number");
  }
  glm::dvec3 next_three() { return glm::dvec3{next(), next(), next()}; }
  std::size_t next_count(const char* what, std::size_t most) {
    const double count = next();
    if (!(count >= 0 && count <= most))
      text_.fail(fmt::format("expected up to {} {}, found {}", most, what, count));
    return static_cast<std::size_t>(count);
  }

 private:
  const fs::path& path_;
  TextReader text_;
};

/// Bundler's cameras look along -z, and RealityCapture also writes ones that look along +z. The
/// first points tell, if there are any.
bool looks_along_plus_z(Numbers& numbers, std::span<const BundlerCamera> cameras, double points) {
  constexpr int enough = 100;
  int in_front = 0;
  for (int i = 0; i < std::min<double>(points, enough) && numbers.has_more(); ++i) {
    const glm::dvec3 point = numbers.next_three();
    numbers.next_three();
    for (std::size_t views = numbers.next_count("views", max_photos); views > 0; --views) {
      const BundlerCamera& camera = cameras[numbers.next_count("cameras", cameras.size() - 1)];
      numbers.next_three();
      in_front += (camera.rotation * point + camera.translation).z > 0 ? 1 : -1;
    }
  }
  return in_front > 0;
}

std::vector<std::string> names_in_list(const fs::path& path, Listing& listing) {
  std::vector<std::string> names;
  const std::string contents = listing.read_cameras_file(path);
  for (TextReader text(path, contents); text.next_line();) {
    // Bundler's own lists go on with a flag and a focal length.
    std::string_view name = text.rest();
    for (std::size_t space = 0; !has_picture_extension(name) &&
                                (space = name.find_last_of(" \t")) != std::string_view::npos &&
                                parse_number<double>(name.substr(space + 1));) {
      name = trim(name.substr(0, space));
    }
    names.emplace_back(name.size() > 2 && name.front() == '"' && name.back() == '"'
                           ? name.substr(1, name.size() - 2)
                           : name);
  }
  return names;
}

std::optional<fs::path> find_list(Listing& listing) {
  const fs::path& cameras = listing.capture.cameras;
  const std::string stem = cameras.stem().string();
  for (const fs::path& folder : {cameras.parent_path(), listing.capture.folder}) {
    for (const std::string& name :
         {stem + ".lst", stem + ".imagelist", stem + ".list.txt", stem + "-list.txt",
          stem + ".out.list.txt", std::string("list.txt"), std::string("imagelist.lst"),
          std::string("imagelist.txt")}) {
      if (auto path = listing.files.file(folder, name)) return path;
    }
    for (const fs::path& file : listing.files.files_in(folder)) {
      if (extension_of(file) == ".lst" || extension_of(file) == ".imagelist") return file;
    }
  }
  return std::nullopt;
}

/// RealityCapture's undistorted copies: 00000.png, 00001.png and so on. Empty unless all are there.
std::vector<std::string> numbered_copies(std::size_t count, Listing& listing) {
  std::map<std::size_t, std::string> by_number;
  for (const fs::path& file : listing.files.files_in(listing.capture.cameras.parent_path())) {
    const std::optional<std::size_t> number = parse_number<std::size_t>(file.stem().string());
    if (number && *number < count && has_picture_extension(file))
      by_number.try_emplace(*number, file.filename().string());
  }
  std::vector<std::string> names;
  names.reserve(by_number.size());
  for (const auto& entry : by_number) names.push_back(entry.second);
  return names.size() == count ? names : std::vector<std::string>();
}

/// MeshLab writes no list, so the photos go in the order of their names.
std::vector<std::string> all_pictures(Listing& listing) {
  const fs::path& root = listing.capture.folder;
  std::vector<std::string> names;
  for (const fs::path& file :
       listing.files.files_in(find_image_folder(root, listing.files).value_or(root))) {
    if (has_picture_extension(file) && !parse_mask_name(fold(file.stem().string())).is_marked)
      names.push_back(file.filename().string());
  }
  return names;
}

std::vector<std::string> photo_names(std::size_t count, Listing& listing) {
  const std::optional<fs::path> list = find_list(listing);
  std::vector<std::string> names =
      list ? names_in_list(*list, listing) : std::vector<std::string>();
  // The cameras describe the copies, while the list names the originals.
  std::vector<std::string> copies = numbered_copies(count, listing);
  const auto is_copy = [&](const std::string& name) {
    const fs::path file = written_path(name).filename();
    const std::optional<std::size_t> number = parse_number<std::size_t>(file.stem().string());
    return number && *number < count && copies[*number] == file;
  };
  if (!copies.empty() && (names.empty() || !std::ranges::all_of(names, is_copy))) return copies;
  if (!list) names = all_pictures(listing);
  if (names.size() == count) return names;
  if (list)
    fail(*list, "it names {} photos, but {} has {} cameras", names.size(),
         listing.capture.cameras.filename().string(), count);
  fail(listing.capture.cameras,
       "it has {} cameras, but the folder has {} photos: name them in order, one a line, in a "
       "list.txt",
       count, names.size());
}

}  // namespace

void read_bundler(Listing& listing) {
  Capture& capture = listing.capture;
  const fs::path& path = capture.cameras;
  capture.sources.files.push_back({fs::absolute(path), cameras_role});
  const platform::MappedFile file(path);  // Most of it is points, which are never touched.
  Numbers numbers(path, file.contents());
  const std::size_t count = numbers.next_count("cameras", max_photos);
  const double points = numbers.next();
  std::vector<BundlerCamera> cameras;
  while (cameras.size() < count) {
    cameras.push_back(
        {numbers.next(), numbers.next(), numbers.next(),
         transpose(glm::dmat3{numbers.next_three(), numbers.next_three(), numbers.next_three()}),
         numbers.next_three()});
  }
  if (cameras.empty()) return;
  const bool is_along_plus_z = looks_along_plus_z(numbers, cameras, points);

  if (capture.folder.filename() == "bundle") capture.folder = capture.folder.parent_path();
  const std::vector<std::string> names = photo_names(count, listing);
  for (const BundlerCamera& camera : cameras) {
    const std::string& name = names[listing.photos.size()];
    ListedPhoto& photo = listing.add_photo();
    photo.name = name;
    // One that looks along +z has y down, or else is a mirror image.
    const glm::dmat3 axes = determinant(camera.rotation) < 0
                                ? glm::dmat3(1, 0, 0, 0, -1, 0, 0, 0, 1)
                            : is_along_plus_z ? glm::dmat3(1)
                                              : flip_y_and_z;
    set_pose(photo, axes * camera.rotation, axes * camera.translation);
    if (!(camera.focal > 0) || !std::isfinite(camera.focal + camera.k1 + camera.k2))
      photo.fault = "it has no pose";
    photo.lens_for = [camera](ImageSize size) {
      return make_lens(
          LensModel::radial, size.width, size.height,
          std::array{camera.focal, size.width / 2.0, size.height / 2.0, camera.k1, camera.k2});
    };
  }
  locate_anywhere(listing);
  capture.world.has_loose_conventions = true;
  capture.world.usual_mistake =
      "the photos are in another order than the cameras or were resized, or the mesh was exported "
      "in other coordinates";
}

}  // namespace mipgrad::scene
