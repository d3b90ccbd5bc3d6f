// How a photo differs from its render, patch by patch. Each record is nothing but floats, so that
// it can be summed over tiles and sent between ranks.
#pragma once

#include <mipgrad/fit/rasterizer.h>

#include "ray_grid.h"

namespace mipgrad::fit {

struct PatchPlace {
  float number;      ///< In the photo's grid of patches.
  glm::vec2 centre;  ///< Of its kept tiles, in pixels.
  Ray ray;           ///< There.
  float closeness;   ///< Mean 1 / distance.
  glm::vec3 normal;  ///< In camera space, of any length.

  MIPGRAD_INLINE int index() const { return static_cast<int>(number); }
};

/// Sums over pixels. Errors are perceptual.
struct Errors {
  float pixels, rejected;
  float confidence, squared;  ///< The second is weighted by the first.
  float weight, loss;         ///< The same with the robust weights too.
  float peak;                 ///< Each tile's `squared` times its mean.
  /// With the robust weights, in linear light: the mean of photo and render, and photo − render.
  /// Their quotient estimates log(photo / render), and unlike a regression is not lowered by blur.
  glm::vec3 brightness, excess;

  MIPGRAD_INLINE float mean() const { return squared / confidence; }
  /// The mean squared error of the tiles that hold most of it.
  MIPGRAD_INLINE float of_worse_tiles() const { return squared > 0 ? peak / squared : 0; }
};

/// The normal equations of a shift in pixels, and of the logarithm of the blur.
struct Motion {
  glm::mat2 curvature;
  glm::vec2 downhill;
  float blur_curvature, blur_downhill;
};

/// On the host, for the patches that have a usable pixel.
struct Measurement {
  Camera camera;
  PatchGrid patches;
  std::vector<PatchPlace> places;
  std::vector<Errors> errors;
  std::vector<Motion> motions;
};

}  // namespace mipgrad::fit
