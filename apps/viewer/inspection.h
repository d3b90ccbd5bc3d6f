// What the sampler reads for one pixel and for a whole view, from the library's backward pass.
#pragma once

#include <map>

#include "renderer.h"

namespace mipgrad::viewer {

struct LevelReading {
  int level = 0;
  float share = 0;
  /// By column and row: d pixel / d texel.
  std::map<std::pair<int, int>, float> weights;
};

struct Inspection {
  Method method;
  SampleOptions options;
  SurfacePoint point;
  glm::vec3 colour;
  float lod;
  /// The offset in uv from the pixel's centre, and the weight.
  std::vector<glm::vec3> taps;
  /// One or two, the finer first.
  std::vector<LevelReading> levels;
  /// Of the mean of the colour's three channels.
  math::Lookup<float> gradient;
};

/// A method that isn't mipgrad's is inspected as `ellipse`.
Inspection inspect(const Subject& subject, const SurfacePoint& point, Sampling sampling);

/// The gradient of the sum of a view's pixels, in one channel.
struct ViewGradient {
  Pyramid levels;
  /// All levels' gradients, carried back through the pyramid to the texture.
  Tensor texture;
};

ViewGradient view_gradient(const Context& context, const Subject& subject, int page,
                           std::span<const SurfacePoint> points, const Sampling& sampling);

}  // namespace mipgrad::viewer
