// 3D Scanner App's "All Data": a JSON file for each of ARKit's frames, and a JPEG for some.
#include <glm/matrix.hpp>
#include <utility>

#include "captures/readers.h"
#include "io/json.h"

namespace mipgrad::scene {
namespace {

void read_frame(const Json& frame, ListedPhoto& photo) {
  set_inverse_pose(
      photo, affine_by_rows(numbers_at(frame, "cameraPoseARFrame", 16)) * glm::dmat4(flip_y_and_z));
  const std::vector<double> k = numbers_at(frame, "intrinsics", 9);
  // ARKit counts from the centre of the first pixel.
  const std::array parameters{k[0], k[4], k[2] + 0.5, k[5] + 0.5};
  photo.lens_for = [parameters](ImageSize size) {
    return make_lens(LensModel::pinhole, size.width, size.height, parameters);
  };
  photo.lens_for({1, 1});  // Throws now, while the error can cite the file.
  if (!member(frame, "projectionMatrix")) return;
  // Only this tells the size that the intrinsics are for, should the photos have been reduced.
  const std::vector<double> projection = numbers_at(frame, "projectionMatrix", 16);
  const double width = std::round(2 * k[0] / projection[0]),
               height = std::round(2 * k[4] / projection[5]);
  if (!(width >= 1 && width < 1e6 && height >= 1 && height < 1e6)) return;
  photo.lens =
      std::exchange(photo.lens_for, {})({static_cast<int>(width), static_cast<int>(height)});
}

/// The app levels and centres the models that it has refined.
void read_info(const fs::path& path, Listing& listing) {
  const Json info = parse_json(path, listing.read_cameras_file(path));
  const Json* numbers = member(info, "transformToWorldMap");
  if (numbers == nullptr) return;
  glm::dmat4 matrix(1);
  for (int i = 0; i < 16; ++i)
    matrix[i / 4][i % 4] = citing(
        path, [&] { return number_at(*numbers, fmt::format("m{}{}", i / 4 + 1, i % 4 + 1), 0); });
  const std::optional<glm::dmat4> move = as_similarity(matrix);
  if (!move) return;
  for (const glm::dmat4& either : {*move, inverse(*move)})
    listing.capture.world.other_frames.push_back({either, "the coordinates that info.json gives"});
}

}  // namespace

void read_scanner_app(Listing& listing) {
  Capture& capture = listing.capture;
  std::unordered_map<std::string, fs::path> pictures;
  for (const fs::path& file : listing.files.files_in(capture.folder)) {
    if (has_picture_extension(file)) pictures.try_emplace(fold(file.stem().string()), file);
  }
  for (const fs::path& file : listing.files.files_in(capture.folder)) {
    const std::string stem = fold(file.stem().string());
    if (!stem.starts_with("frame_") || extension_of(file) != ".json") continue;
    if (!pictures.contains(stem)) continue;
    const Json frame = parse_json(file, listing.read_cameras_file(file));
    ListedPhoto& photo = listing.add_photo();
    photo.path = pictures[stem];
    photo.name = photo.path.filename().string();
    citing(file, [&] { read_frame(frame, photo); });
  }
  if (const auto info = listing.files.file(capture.folder, "info.json")) read_info(*info, listing);
  capture.cameras = capture.folder / "frame_*.json";
  capture.world.up = {0, 1, 0};
  capture.world.usual_mistake =
      "the mesh was edited or exported apart from the frames: use the export.obj of \"All Data\"";
  listing.usual_meshes = {"export.obj", "export_refined.obj", "textured_output.obj"};
}

}  // namespace mipgrad::scene
