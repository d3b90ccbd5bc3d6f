#pragma once

#include <mipgrad/scene/capture.h>

#include "input.h"

namespace mipgrad::scene {

constexpr std::size_t max_photos = 1'000'000;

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

/// Whether one size is the other one scaled and rounded.
bool same_shape(ImageSize a, ImageSize b);

/// Throws unless an image of this size can be the photo's mask.
void check_mask_size(const Photo& photo, ImageSize size);
/// Scales the lenses to the files, and refuses or skips the photos that are of no use.
void check_photos(const Context& context, const CaptureOptions& options, Capture& capture);

/// Moves a camera along with the world, by a rotation, a uniform scale and a shift.
void move_camera(Photo& photo, const glm::dmat4& transform);

}  // namespace mipgrad::scene
