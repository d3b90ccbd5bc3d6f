// A render against its photo, pixel by pixel on the device, summed by patch for the host.
#pragma once

#include "outliers.h"
#include "pixel_samples.h"

namespace mipgrad::fit {

/// What one photo is compared under.
struct Viewing {
  PixelGrid grid;
  ControlGrid<glm::vec3> gains;
  std::span<const Doubt> doubts;  ///< For each patch of the grid. Empty rejects nothing.
  float blur;                     ///< That its samples were collected with.
  float weight;                   ///< Against other photos.
  bool models_clipping;
};

/// A pixel's weight in the texture's linear problem.
using PixelWeight = BFloat16;

/// Holds one strip's buffers at a time. Call look(), compare(), and then any of the others.
class Comparison {
 public:
  explicit Comparison(Context context);

  void look(const Viewing& viewing);
  void compare(const PixelSamples& samples, Levels texture);

  // These two append one entry for each of the strip's patches.

  void add_errors(const PixelSamples& samples, std::vector<Errors>& errors);
  /// For the error after pooling `pool` × `pool` pixels.
  void add_motions(const PixelSamples& samples, Levels texture, int pool, bool with_blur,
                   std::vector<Motion>& motions);

  /// Per kept pixel: the render with its gain, and the robust weight.
  const DeviceArray<glm::vec4>& prediction() const { return colours_; }

  /// Uses up the prediction. `weights` may be null.
  void weigh(const PixelSamples& samples, PixelWeight* weights);
  /// After weigh(), adds the gradient of the weighted squared error to `sums`, and the weights to
  /// their fourth channel.
  void scatter_residuals(const PixelSamples& samples, const Pyramid& sums) const {
    samples.scatter(context_, colours_, sums);
  }

  /// Adds the transpose of weights × the render of `direction` to `sums`. It needs no comparison.
  void apply_normal_matrix(const PixelSamples& samples, const PixelWeight* weights,
                           Levels direction, const Pyramid& sums);

  struct Pixels;

 private:
  Pixels pixels_of(const PixelSamples& samples) const;
  template <class Sums>
  void add_by_patch(const PixelSamples& samples, const DeviceArray<Sums>& of_tile,
                    std::vector<Sums>& of_patch);

  Context context_;
  Viewing viewing_{};
  DeviceArray<float> to_linear_, patch_sums_;
  DeviceArray<Doubt> doubts_;
  DeviceArray<glm::vec3> gain_controls_, gains_;
  DeviceArray<glm::vec4> colours_, features_, pooled_, by_jacobian_;
  DeviceArray<glm::vec2> by_uv_;
  DeviceArray<Errors> errors_;
  DeviceArray<Motion> motions_;
};

}  // namespace mipgrad::fit
