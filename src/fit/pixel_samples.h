// A view of the mesh as a linear map from the texture to pixels, and its transpose.
#pragma once

#include <mipgrad/sample.h>

#include "surface.h"

namespace mipgrad::fit {

inline constexpr SampleOptions kPixelFilter{.footprint = Footprint::box, .max_anisotropy = 16};

/// Only tiles that hold a wanted pixel are kept, kTilePixels after each other. Most pixels are one
/// `box` sample. One that spans a seam, a fold or an outline is split: its own sample is NaN, and
/// four more, for its quarters, follow after all the tiles.
class PixelSamples {
 public:
  /// Takes the pixels that have weight. `blur` widens every footprint by that factor.
  void collect(const Context& context, const TracedImage& image, float blur = 1);

  /// Leaves each pixel's RGBA at the front of `colours`. Uncovered quarters count as 0.
  void render(const Context& context, Levels texture, DeviceArray<glm::vec4>& colours) const;
  /// Adds the transpose of that, applied to the front of `colours`, which it may overwrite.
  void scatter(const Context& context, const DeviceArray<glm::vec4>& colours,
               const Pyramid& sums) const;
  /// Gradients of dot(colours, render) for the pixels' own samples, which are 0 for split ones.
  void slopes(const Context& context, Levels texture, const DeviceArray<glm::vec4>& colours,
              DeviceArray<glm::vec2>& by_uv, DeviceArray<UvJacobian>* by_jacobian) const;

  /// One value per kept pixel, as an image of the photo's size that is 0 elsewhere.
  std::vector<glm::vec4> to_image(const Context& context,
                                  const DeviceArray<glm::vec4>& values) const;

  PixelGrid grid() const { return grid_; }
  std::int64_t pixels() const { return std::ssize(tiles_) * kTilePixels; }
  std::int64_t samples() const { return uv_.size(); }
  float blur() const { return blur_; }

  struct Tile {
    int index;
    int origin;  ///< Its offset in a padded image.
    int first_split;
    float closeness;   ///< Mean 1 / distance.
    glm::vec3 normal;  ///< In camera space, of any length.
  };
  const std::vector<Tile>& tiles() const { return tiles_; }
  const Tile* device_tiles() const { return device_tiles_.data(); }
  const float* weights() const { return weights_.data(); }
  const UvJacobian* jacobians() const { return jacobians_.data(); }

 private:
  SamplePoints points(std::int64_t count) const;

  PixelGrid grid_;
  float blur_ = 1;
  std::vector<Tile> tiles_;
  DeviceArray<Tile> device_tiles_;
  DeviceArray<int> split_pixels_;
  DeviceArray<glm::vec2> uv_;
  DeviceArray<UvJacobian> jacobians_;
  DeviceArray<float> weights_;
};

}  // namespace mipgrad::fit
