// A render against its photo, pixel by pixel on the device, summed by tile for the host.
#pragma once

#include "photo_target.h"
#include "pixel_samples.h"

namespace mipgrad::fit {

/// Sums over one tile. Errors are perceptual.
struct TileErrors {
  float pixels, rejected;
  float confidence, squared;  ///< The second is weighted by the first.
  float weight, loss;         ///< The same with the robust weights too.
  /// With those weights, in linear light: the mean of photo and render, and photo − render. Their
  /// quotient estimates log(photo / render), and unlike a regression is not lowered by blur.
  glm::vec3 brightness, excess;
};

/// The normal equations of a tile's shift in pixels, and of the logarithm of its blur.
struct TileMotion {
  glm::mat2 curvature;
  glm::vec2 downhill;
  float blur_curvature, blur_downhill;
};

/// How one tile's pixels are weighed against outliers.
struct TileDoubt {
  float outlier_error;  ///< The mean squared error at which the tile's weight halves.
  /// A factor for outliers nearby. It is for the texture alone, or a misaligned photo could never
  /// recover.
  float trust;

  MIPGRAD_INLINE float weight_at(float error) const {
    const float excess = error / outlier_error;
    return 1 / (1 + excess * excess);
  }
};

/// What one photo is compared under.
struct Viewing {
  const PixelSamples& samples;
  const TargetPixel* target;
  const ControlGrid<glm::vec3>& gains;
  const TileDoubt* doubts;  ///< For each tile of the grid. Null rejects nothing.
  bool models_clipping;
};

/// Holds one photo's buffers at a time. Call compare(), then any of the others.
class Comparison {
 public:
  explicit Comparison(Context context) : context_(std::move(context)) {}

  std::vector<TileErrors> compare(const Viewing& viewing, Levels texture);

  /// Adds the gradient of the weighted squared error to `sums`, and the weights to their fourth
  /// channel. Leaves those weights in `weights`. This uses up the comparison.
  void scatter_residuals(const Viewing& viewing, float photo_weight, const Pyramid& sums,
                         DeviceArray<float>& weights);

  /// For the error after pooling `pool` × `pool` pixels.
  std::vector<TileMotion> motion(const Viewing& viewing, Levels texture, int pool, bool with_blur);

  /// Per kept pixel: the render with its gain, and the robust weight.
  const DeviceArray<glm::vec4>& prediction() const { return colours_; }

  /// Adds the transpose of weights × the render of `direction` to `sums`.
  void apply_normal_matrix(const PixelSamples& samples, const DeviceArray<float>& weights,
                           Levels direction, const Pyramid& sums);

 private:
  Context context_;
  DeviceArray<glm::vec3> gain_controls_, gains_;
  DeviceArray<glm::vec4> colours_, features_, pooled_, by_jacobian_;
  DeviceArray<glm::vec2> by_uv_;
  DeviceArray<TileErrors> errors_;
  DeviceArray<TileMotion> motions_;
};

}  // namespace mipgrad::fit
