#include "pinhole_visibility.h"

#include <mipgrad/rasterize.h>

#include "runtime/for_each.h"

namespace mipgrad::fit {
namespace {

struct ProjectCorners {
  const glm::vec3* corners;
  glm::mat3 rotation;
  glm::vec3 eye;
  glm::vec2 scale, shift;
  float near;
  glm::vec4* positions;
  int* indices;

  /// The depth is −near / z, which has no far plane and the same relative precision everywhere.
  MIPGRAD_INLINE void operator()(std::int64_t i) const {
    const glm::vec3 p = rotation * (corners[i] - eye);
    positions[i] = {scale * glm::vec2(p) + shift * p.z, -near, p.z};
    indices[i] = static_cast<int>(i);
  }
};

struct GatherQuarters {
  const int* points;
  int pitch;
  int* nearest;

  MIPGRAD_INLINE void operator()(std::int64_t item) const {
    const int row = static_cast<int>(item) / pitch, column = static_cast<int>(item) % pitch;
    const int* first = points + 4 * std::int64_t{row} * pitch + 2 * column;
    for (int k = 0; k < 4; ++k) nearest[4 * item + k] = first[k / 2 * 2 * pitch + k % 2];
  }
};

}  // namespace

bool PinholeVisibility::serves(const RayGrid& rays, int side) {
  return rays.is_pinhole() &&
         side * std::max(rays.grid.pitch(), rays.grid.padded_height()) <= kMaxImageSide;
}

void PinholeVisibility::find(const Context& context, const DeviceArray<glm::vec3>& corners,
                             double radius, const glm::mat3& rotation, glm::vec3 eye,
                             const RayGrid& rays, int side, int* nearest) {
  constexpr double kNearPerRadius = 1e-7;  // As near as float32 can place a corner.
  const PixelGrid grid = rays.grid;
  const glm::dvec2 per_pixel = 2.0 / glm::dvec2(grid.pitch(), grid.padded_height());
  const std::int64_t count = corners.size();
  for_each(
      context, count,
      ProjectCorners{corners.data(), rotation, eye, rays.focal * per_pixel,
                     rays.center * per_pixel - 1.0, static_cast<float>(kNearPerRadius * radius),
                     positions_.resize(context, count), indices_.resize(context, count)});

  const Shape image{1, side * grid.padded_height(), side * grid.pitch()};
  int* const points = side == 1 ? nearest : points_.resize(context, image.elements());
  rasterize(context, {positions_.floats({count, 4}), {indices_.data(), {count / 3, 3}}},
            {{points, image}});
  if (side == 2)
    for_each(context, grid.padded_pixels(), GatherQuarters{points, grid.pitch(), nearest});
}

}  // namespace mipgrad::fit
