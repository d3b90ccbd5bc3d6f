#include "orbit_camera.h"

#include <algorithm>
#include <glm/ext/matrix_clip_space.hpp>
#include <glm/ext/matrix_transform.hpp>

namespace mipgrad::viewer {
namespace {

/// The tangent of half the field of view, across the view's shorter side.
constexpr float kHalfField = 0.34F;

}  // namespace

OrbitCamera OrbitCamera::framing(const Geometry& geometry, glm::vec3 front, glm::vec3 up,
                                 float fill) {
  OrbitCamera camera{{0, 0, 0}, glm::normalize(front), up, 1 / (fill * kHalfField)};
  camera.orbit({0, 0});
  if (geometry.reach > 1) return camera;     // A floor, which is meant to run out of the view.
  for (int round = 0; round < 3; ++round) {  // Perspective moves the outline as the camera does.
    const glm::mat4 to_clip = camera.clip_matrix({1, 1}, 1);
    glm::vec2 low(1), high(-1);
    for (const Vertex& vertex : geometry.vertices) {
      const glm::vec4 clip = to_clip * glm::vec4(vertex.position, 1);
      low = glm::min(low, glm::vec2(clip) / clip.w);
      high = glm::max(high, glm::vec2(clip) / clip.w);
    }
    camera.pan(-(low + high) / 4.0F);
    const float taken = std::max(high.x - low.x, high.y - low.y) / 2;
    camera.distance = std::max(camera.distance * std::pow(taken / fill, 0.75F), 1.8F);
  }
  return camera;
}

void OrbitCamera::orbit(glm::vec2 angles) {
  glm::vec3 right = glm::cross(up, back);
  if (glm::length(right) < 1e-4F) right = glm::cross(up, glm::vec3(up.y, up.z, -up.x));
  right = glm::normalize(right);
  const float height = std::asin(std::clamp(glm::dot(back, up), -1.0F, 1.0F));
  const float elevation = std::clamp(height + angles.y, -1.56F, 1.56F);
  const glm::vec3 level = std::cos(angles.x) * glm::cross(right, up) - std::sin(angles.x) * right;
  back = glm::normalize(std::cos(elevation) * level + std::sin(elevation) * up);
}

void OrbitCamera::pan(glm::vec2 shift) {
  const glm::vec3 right = glm::normalize(glm::cross(up, back));
  target += (shift.y * glm::cross(back, right) - shift.x * right) * (2 * kHalfField * distance);
}

void OrbitCamera::zoom(float factor) { distance = std::clamp(distance * factor, 1e-3F, 1e3F); }

void OrbitCamera::focus(glm::vec2 offset, float depth) {
  target += (distance - depth) * back;
  distance = depth;
  pan(-offset);
}

glm::mat4 OrbitCamera::clip_matrix(glm::vec2 view_size, float reach) const {
  const float near = distance / 100, far = distance + glm::length(target) + 1.1F * reach;
  const glm::vec2 half = view_size / std::min(view_size.x, view_size.y) * kHalfField * near;
  return glm::frustum(-half.x, half.x, half.y, -half.y, near, far) *
         glm::lookAt(target + distance * back, target, up);
}

}  // namespace mipgrad::viewer
