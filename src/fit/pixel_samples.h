// A view of the mesh as a linear map from the texture to pixels, and its transpose.
#pragma once

#include <mipgrad/sample.h>

#include "measurement.h"
#include "photo_target.h"
#include "surface.h"

namespace mipgrad::fit {

inline constexpr SampleOptions kPixelFilter{.footprint = Footprint::box, .max_anisotropy = 16};

struct SampleTile {
  int x, y;   ///< Of its first pixel, in the photo.
  int patch;  ///< In the photo's grid.
  int first_split;
};

/// All that is needed to find a strip's arrays in their block of memory.
struct SampleCounts {
  int patches = 0, tiles = 0, splits = 0;
  int target_bytes = 0;  ///< Per pixel.
};

/// One strip's samples, in a block of device memory that is borrowed.
///
/// Only tiles that hold a wanted pixel are kept, patch by patch. Most pixels are one `box` sample.
/// One that spans a seam, a fold or an outline is split: its own sample is NaN, and four more, for
/// its quarters, follow after all the tiles.
struct PixelSamples {
  /// With a null `block`, only `bytes` is of use.
  PixelSamples(const SampleCounts& counts, const std::byte* block);

  /// Leaves each pixel's RGBA at the front of `colours`. Uncovered quarters count as 0.
  void render(const Context& context, Levels texture, DeviceArray<glm::vec4>& colours) const;
  /// Adds the transpose of that, applied to the front of `colours`, which it may overwrite.
  void scatter(const Context& context, const DeviceArray<glm::vec4>& colours,
               const Pyramid& sums) const;
  /// Gradients of dot(colours, render) for the pixels' own samples, which are 0 for split ones.
  void slopes(const Context& context, Levels texture, const DeviceArray<glm::vec4>& colours,
              DeviceArray<glm::vec2>& by_uv, DeviceArray<UvJacobian>* by_jacobian) const;

  /// Writes one value per kept pixel into the strip's rows of `image`, and 0 into the rest of them.
  void to_image(const Context& context, const Strip& strip, const DeviceArray<glm::vec4>& values,
                glm::vec4* host_rows) const;

  std::int64_t pixels() const { return std::int64_t{counts.tiles} * kTilePixels; }
  std::int64_t samples() const { return pixels() + std::int64_t{4} * counts.splits; }

  SampleCounts counts;
  std::int64_t bytes = 0;
  PatchPlace* places;
  int* first_tiles;  ///< Of each patch, and then the count.
  SampleTile* tiles;
  int* split_pixels;
  glm::vec2* uv;
  UvJacobian* jacobians;
  float* confidence;
  std::byte* target;  ///< The photo's own pixels.

 private:
  SamplePoints points(std::int64_t count) const;
};

}  // namespace mipgrad::fit
