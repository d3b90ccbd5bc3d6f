// The fit solves in linear light, but weighs errors as the eye and an 8-bit file do.
#pragma once

#include <mipgrad/math/portable.h>

#include <glm/glm.hpp>

namespace mipgrad::fit {

inline constexpr float kDarkOffset = 0.002f;

/// Within a quarter of sRGB's slope from black to white, at the cost of one square root.
MIPGRAD_INLINE float perceptual(float linear) {
  return math::quick_sqrt(math::max(linear, 0.0f) + kDarkOffset);
}

MIPGRAD_INLINE float mean_of(glm::vec3 colour) {
  return (colour.x + colour.y + colour.z) * (1.0f / 3);
}

/// The weight that makes least squares in linear light take the perceptual error's gradient: the
/// slope at the estimate times the slope of the chord to the target.
MIPGRAD_INLINE float perceptual_weight(float estimate, float target) {
  const float root = perceptual(estimate);
  return 0.5f / (root * (root + perceptual(target)));
}

}  // namespace mipgrad::fit
