// From a ray and the triangle that it meets to uv and its Jacobian.
#pragma once

#include "strips.h"
#include "visibility.h"

namespace mipgrad::fit {

struct TriangleUvs {
  glm::vec2 corner, to_second, to_third;
  int chart;  ///< Negative if the UVs have no area.
  int page;
};

/// The fields of math::Jacobian, in a type that adds and scales.
using UvJacobian = glm::vec4;

struct SurfacePoint {
  glm::vec2 uv;  ///< Within its page.
  UvJacobian jacobian;
  float closeness;  ///< 1 / the multiple of the ray that reaches it.
};

/// One camera's view of the mesh, on the device.
struct Surface {
  RayGrid rays;
  const SeenTriangle* triangles;
  const TriangleUvs* uvs;
  int pages;

  MIPGRAD_INLINE SurfacePoint at(int triangle, const Ray& ray) const {
    const SeenTriangle& seen = triangles[triangle];
    const TriangleUvs& map = uvs[triangle];
    const float closeness = glm::dot(seen.plane, ray.direction), distance = 1 / closeness;
    const auto weighted = [&](const glm::vec3& direction) {
      return (map.to_second * glm::dot(seen.edges[1], direction) +
              map.to_third * glm::dot(seen.edges[2], direction)) *
             seen.per_volume;
    };
    const glm::vec2 offset = weighted(ray.direction) * distance;
    return {map.corner + offset,
            UvJacobian(weighted(ray.per_x) - offset * glm::dot(seen.plane, ray.per_x),
                       weighted(ray.per_y) - offset * glm::dot(seen.plane, ray.per_y)) *
                distance,
            closeness};
  }

  /// Moves a point into the texture in which all pages are stacked.
  MIPGRAD_INLINE SurfacePoint stacked(SurfacePoint point, int triangle) const {
    if (pages == 1) return point;
    const float share = 1.0f / pages;
    point.uv.y = (point.uv.y - math::floor(point.uv.y) + uvs[triangle].page) * share;
    point.jacobian *= UvJacobian(1, share, 1, share);
    return point;
  }
};

/// The centre of quarter k of a pixel, from the pixel's centre.
MIPGRAD_INLINE glm::vec2 quarter_offset(int k) {
  return {k % 2 ? 0.25f : -0.25f, k / 2 ? 0.25f : -0.25f};
}

struct TracedPixel {
  /// Means over the covered quarters. The uv is NaN unless one sample stands for the whole pixel.
  glm::vec2 uv;
  UvJacobian jacobian;
  float closeness;  ///< 1 / distance, or 0 off the mesh.
  float facing;     ///< The cosine of the viewing angle; 0 unless charts cover the whole pixel.
  float weight;     ///< Pixels of weight 0 get no samples. It starts at 1 on the mesh.
};

/// What each pixel of a strip's traced rows sees, found at the centres of its four quarters.
struct TracedImage {
  Strip strip;
  Surface surface;
  const int* quarters;  ///< Four triangles a pixel.
  TracedPixel* pixels;

  MIPGRAD_INLINE PixelGrid grid() const { return surface.rays.grid; }
  /// From a pixel of the photo.
  MIPGRAD_INLINE int offset_of(int x, int y) const {
    return (y - strip.traced_top()) * grid().pitch() + x;
  }
};

}  // namespace mipgrad::fit
