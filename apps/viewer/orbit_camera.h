#pragma once

#include <glm/mat4x4.hpp>
#include <glm/vec2.hpp>
#include <glm/vec3.hpp>

#include "subject.h"

namespace mipgrad::viewer {

/// A turntable camera, in Geometry's coordinates.
struct OrbitCamera {
  /// Looks from the direction `front`, so that the subject takes `fill` of the view's shorter side.
  static OrbitCamera framing(const Geometry& geometry, glm::vec3 front, glm::vec3 up, float fill);

  /// In radians: to the right, and down.
  void orbit(glm::vec2 angles);
  /// As a share of the view's shorter side.
  void pan(glm::vec2 shift);
  void zoom(float factor);
  /// Makes the point at `depth`, and `offset` from the view's centre as for pan(), the target.
  void focus(glm::vec2 offset, float depth);

  /// To clip space, with y down, so that a target's first row is the top one.
  /// Nothing is further than `reach` from the origin.
  glm::mat4 clip_matrix(glm::vec2 view_size, float reach) const;

  bool operator==(const OrbitCamera&) const = default;

  glm::vec3 target{0}, back{0, 0, 1}, up{0, 1, 0};
  float distance = 3;
};

}  // namespace mipgrad::viewer
