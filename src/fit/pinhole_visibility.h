// What an unwarped pinhole sees, by the core's rasterizer.
#pragma once

#include "ray_grid.h"

namespace mipgrad::fit {

class PinholeVisibility {
 public:
  /// Whether these rays are a pinhole's, in an image that the rasterizer takes.
  static bool serves(const RayGrid& rays, int side);

  /// Fills `nearest` as Visibility::find() does. `corners` are three a triangle, within `radius` of
  /// their origin, and `eye` is the camera's centre among them.
  void find(const Context& context, const DeviceArray<glm::vec3>& corners, double radius,
            const glm::mat3& rotation, glm::vec3 eye, const RayGrid& rays, int side, int* nearest);

 private:
  DeviceArray<glm::vec4> positions_;
  DeviceArray<int> indices_, points_;
};

}  // namespace mipgrad::fit
