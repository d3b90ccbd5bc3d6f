// The transforms.json of the original NeRF, of nerfstudio and of instant-ngp.
#include <glm/matrix.hpp>
#include <set>

#include "captures/photo_locator.h"
#include "captures/photo_names.h"
#include "captures/readers.h"
#include "captures/transforms_lens.h"

namespace mipgrad::scene {
namespace {

std::string path_at(const Json& object, const char* key) {
  return written_path(text_at(object, key)).lexically_normal().generic_string();
}

glm::dmat4 matrix_at(const Json& object, const char* key) {
  const std::vector<double> rows = numbers_at(object, key);
  if (rows.size() != 12 && rows.size() != 16) expected(key, "three or four rows of four numbers");
  const glm::dmat4 matrix = affine_by_rows(rows);
  const double last =
      rows.size() == 16 ? std::abs(rows[12]) + std::abs(rows[13]) + std::abs(rows[14]) : 0;
  if (std::isfinite(last) && last > 1e-4) expected(key, "listed by rows, with 0, 0, 0, 1 last");
  return matrix;
}

/// From the world that the cameras were calibrated in, to the file's.
glm::dmat4 read_applied_transform(const Json& top, const fs::path& folder) {
  std::optional<glm::dmat4> transform(1);
  if (member(top, "applied_transform")) {
    transform = as_similarity(matrix_at(top, "applied_transform"));
    if (!transform)
      expected("applied_transform", "a rotation and a shift, with no mirror or shear");
  } else if (is_folder(folder / "colmap/sparse/0")) {
    transform =
        glm::dmat3(0, 1, 0, 1, 0, 0, 0, 0, -1);  // What nerfstudio did before it kept a record.
  }
  const double scale = number_at(top, "applied_scale", 1);
  if (!(scale > 1e-30 && scale < 1e30)) expected("applied_scale", "a positive number");
  return glm::dmat4(glm::dmat3(scale)) * *transform;
}

std::string usual_mistake(const Json& top) {
  if (is_of_instant_ngp(top)) {
    return "instant-ngp's converter turns, moves and scales the cameras without a record: run it "
           "with --keep_colmap_coords, or put the COLMAP model in the capture's folder, as sparse";
  }
  return "nerfstudio moves and scales the meshes that it exports: put the "
         "dataparser_transforms.json of its run beside the mesh. instant-ngp's converter moves and "
         "scales the cameras: put the COLMAP model in the capture's folder, as sparse";
}

/// Sets each one's name, path and masks.
void locate(const Json& top, std::span<ListedPhoto> photos, Listing& listing) {
  const fs::path& folder = listing.capture.folder;
  std::vector<std::string> names, masks;
  for (const Photo& photo : photos) {
    names.push_back(photo.name);
    if (!photo.masks.file.empty()) masks.push_back(photo.masks.file.generic_string());
  }
  const std::vector<fs::path> paths = locate_in_one_copy(folder, names, listing.files),
                              mask_paths = locate_in_one_copy(folder, masks, listing.files);
  auto mask = mask_paths.begin();
  for (std::size_t i = 0; i < photos.size(); ++i) {
    Photo& photo = photos[i];
    photo.path = paths[i];
    // The original NeRF and instant-ngp leave the extension out.
    if (!has_picture_extension(photo.name)) {
      if (!is_file(photo.path)) photo.path += ".png";
      if (has_picture_extension(photo.path)) photo.name += extension_of(photo.path);
    }
    if (!photo.masks.file.empty()) photo.masks.file = *mask++;
    photo.masks.white_is_transparent = flag_at(top, "white_transparent");
    photo.masks.black_is_transparent = flag_at(top, "black_transparent");
  }
}

/// Marks the frames as held out, unless that would leave none to fit.
void hold_out_unless_all(const std::set<Photo*>& frames, const std::string& source,
                         Listing& listing) {
  const auto is_left = [&](Photo& photo) { return !photo.held_out && !frames.contains(&photo); };
  if (!frames.empty() && std::ranges::none_of(listing.photos, is_left)) {
    listing.capture.notes.push_back(
        source + " repeats the training frames, so they are fitted and it gives no score");
    return;
  }
  for (Photo* photo : frames) photo->held_out = true;
}

void read_splits(const Json& top, std::span<ListedPhoto> photos, Listing& listing) {
  std::optional<PhotoNames> names;
  const auto named_by = [&](const char* key) {
    std::set<Photo*> named;
    for (const Json& name : list_at(top, key)) {
      if (!name.is_string()) expected(key, "a list of strings");
      if (!names) names.emplace(photos);
      const std::vector<Photo*> found = names->find(name.get<std::string>());
      if (found.empty())
        throw InvalidArgument(
            fmt::format("\"{}\" names {}, which is no frame", key, quote(name.get<std::string>())));
      named.insert(found.begin(), found.end());
    }
    return named;
  };
  const std::set<Photo*> train = named_by("train_filenames");
  for (Photo& photo : photos) photo.held_out = !train.empty() && !train.contains(&photo);
  for (const char* key : {"test_filenames", "val_filenames"})
    hold_out_unless_all(named_by(key), key, listing);
}

/// Adds the file's frames. A companion is in the world of the first file, whose transform it is
/// given.
glm::dmat4 read_frames(const fs::path& path, std::optional<glm::dmat4> applied, Listing& listing) {
  const Json top = parse_json(path, listing.read_cameras_file(path));
  const std::size_t first = listing.photos.size();
  std::string place;
  const auto read = [&] {
    if (!field(top, "frames").is_array()) expected("frames", "a list");
    const bool is_companion = applied.has_value();
    if (!is_companion) {
      applied = read_applied_transform(top, listing.capture.folder);
      listing.capture.world.usual_mistake = usual_mistake(top);
    }
    for (const Json& frame : top["frames"]) {
      place = fmt::format("frame {}: ", listing.photos.size() - first + 1);
      ListedPhoto& photo = listing.add_photo();
      photo.name = path_at(frame, "file_path");
      if (member(frame, "mask_path")) photo.masks.file = path_at(frame, "mask_path");
      const glm::dmat4 pose =
          inverse(*applied) * matrix_at(frame, "transform_matrix") * glm::dmat4(flip_y_and_z);
      set_inverse_pose(photo, pose);
      read_transforms_lens(top, frame, std::cbrt(determinant(glm::dmat3(pose))), photo);
    }
    place.clear();
    const std::span<ListedPhoto> added = std::span(listing.photos).subspan(first);
    locate(top, added, listing);
    if (!is_companion) read_splits(top, added, listing);
  };
  citing(path, read, place);
  return *applied;
}

/// A frame that the training file has too is one held-out photo.
void read_companion(const fs::path& path, const glm::dmat4& applied, Listing& listing) {
  std::vector<ListedPhoto>& photos = listing.photos;
  const std::size_t first = photos.size();
  read_frames(path, applied, listing);
  std::unordered_map<std::string, Photo*> known;
  for (Photo& photo : std::span(photos).first(first)) known[photo.path.generic_string()] = &photo;
  std::set<Photo*> repeated;
  const auto is_repeated = [&](const Photo& photo) {
    return known.contains(photo.path.generic_string());
  };
  for (Photo& photo : std::span(photos).subspan(first)) {
    photo.held_out = true;
    if (is_repeated(photo)) repeated.insert(known[photo.path.generic_string()]);
  }
  photos.erase(std::remove_if(photos.begin() + first, photos.end(), is_repeated), photos.end());
  hold_out_unless_all(repeated, path.filename().string(), listing);
}

}  // namespace

void read_transforms(Listing& listing) {
  Capture& capture = listing.capture;
  const glm::dmat4 applied = read_frames(capture.cameras, std::nullopt, listing);
  capture.world.has_loose_conventions = true;
  if (applied != glm::dmat4(1)) {
    capture.world.other_frames.push_back(
        {applied, "the coordinates of " + capture.cameras.filename().string()});
  }
  const std::string name = lowercase(capture.cameras.filename().string());
  for (const char* companion : {"transforms_test.json", "transforms_val.json"}) {
    if (name == companion) {
      for (Photo& photo : listing.photos) photo.held_out = true;
    } else if (const auto file = listing.files.file(capture.folder, companion);
               file && (name == "transforms_train.json" || name == "transforms.json")) {
      read_companion(*file, applied, listing);
    }
  }
}

}  // namespace mipgrad::scene
