#pragma once

#include <mipgrad/scene/capture.h>

#include <array>

#include "input.h"

namespace mipgrad::scene {

constexpr std::size_t max_photos = 1'000'000;

/// What the name of a folder of reduced photos ends in, the largest photos first.
inline constexpr std::array reductions{"", "_2", "_4", "_8", "_16"};
/// Where the folder of photos may be, from that of a COLMAP model.
inline constexpr std::array model_surroundings{".", "..", "../..", "../../.."};
/// The first that exists is used.
inline constexpr std::array default_meshes{"mesh.obj", "mesh.ply", "mesh.glb"};

constexpr std::string_view cameras_role = "the capture's list of cameras",
                           holdout_role = "the list of held-out photos";

/// Whether `folder` holds cameras.bin or cameras.txt.
bool is_colmap_model(const fs::path& folder);
/// Photos with a name, a pose and the lens as calibrated.
std::vector<Photo> read_colmap(const fs::path& model_folder);

/// Adds the file's frames to the capture, with paths that may not exist and lenses as calibrated.
/// A lens has no size if only its photo could give one, and can't be read.
void read_transforms(const fs::path& path, bool held_out, Capture& capture);

/// The photo or mask `name`, or its copy in a folder of reduced ones: images_2/a.jpg for
/// images/a.jpg.
std::optional<fs::path> find_photo(const fs::path& folder, std::string_view name);

/// What the photo's mask may be called within a folder of masks.
std::array<fs::path, 4> mask_names(const Photo& photo);
/// Of instant-ngp's mask, which lies beside the photo.
inline std::string dynamic_mask_name(const fs::path& photo) {
  return "dynamic_mask_" + photo.stem().native() + ".png";
}

void add_colmap_sources(const fs::path& model_folder, Sources& sources);
/// Adds all but the files that the cameras and the held-out names were read from. `path` is what
/// the capture was loaded by.
void add_capture_sources(const fs::path& path, const CaptureOptions& options, Capture& capture);

/// Whether one size is the other one scaled and rounded.
bool same_shape(ImageSize a, ImageSize b);

/// Throws unless an image of this size can be the photo's mask.
void check_mask_size(const Photo& photo, ImageSize size);
/// Scales the lenses to the files, and refuses or skips the photos that are of no use.
void check_photos(const Context& context, const CaptureOptions& options, Capture& capture);

/// Moves a camera along with the world, by a rotation, a uniform scale and a shift.
void move_camera(Photo& photo, const glm::dmat4& transform);

}  // namespace mipgrad::scene
