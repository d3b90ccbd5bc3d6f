// Which triangle each ray meets first.
//
// An unwarped pinhole's rays go to the core's rasterizer. Any other lens, and any warp, bends a
// triangle's edges, which that can't draw. For those, a triangle is three planes through the
// camera's centre, as in M. Olano and T. Greer, "Triangle scan conversion using 2D homogeneous
// coordinates", 1997, and is tested against rays. It finds its cells by descending a quadtree of
// boxes around those rays. Nothing is ever projected, so straight edges bend as the lens bends
// them, and there is no near plane, seam or pole to clip against.
#pragma once

#include <mipgrad/fit/rasterizer.h>
#include <mipgrad/math/viewport.h>

#include "pinhole_visibility.h"
#include "ray_grid.h"

namespace mipgrad::fit {

/// In camera space. A ray meets the triangle if its dot product with each edge is 0 or more.
struct SeenTriangle {
  /// Opposite each corner, and scaled so that dot(edges[i], ray) / dot(plane, ray) × `per_volume`
  /// is that corner's barycentric weight.
  glm::vec3 edges[3];
  glm::vec3 plane;   ///< dot(plane, ray) is 1 / the multiple of the ray that reaches the triangle.
  float per_volume;  ///< 0 if the triangle is edge-on.
};

/// Around the unit directions of some rays.
struct DirectionBox {
  glm::vec3 low, high;
};

struct CellEntry {
  int triangle, next;
};

class Visibility {
 public:
  Visibility(const Context& context, const scene::Mesh& mesh);

  /// The triangles at `side` × `side` points of each pixel, for a side of 1 or 2, row by row. The
  /// result, and triangles(), last until the next call.
  const DeviceArray<int>& find(const Camera& camera, const RayGrid& rays, int side);

  const SeenTriangle* triangles() const { return seen_.data(); }
  /// Three a triangle, and a camera's centre in their frame.
  const glm::vec3* corners() const { return corners_.data(); }
  glm::vec3 eye_of(const Camera& camera) const;

 private:
  void sort_into_cells(const RayGrid& rays);

  Context context_;
  glm::dvec3 center_;
  double radius_ = 0;
  PinholeVisibility pinhole_;
  DeviceArray<glm::vec3> corners_;                         // Three a triangle, relative to center_.
  std::optional<std::pair<glm::dmat3, glm::dvec3>> pose_;  // That seen_ is for.
  DeviceArray<SeenTriangle> seen_;
  DeviceArray<DirectionBox> triangle_boxes_, tree_;
  DeviceArray<CellEntry> entries_;
  DeviceArray<int> heads_, overflow_count_, nearest_;
  std::int64_t overflow_room_ = 0;
};

}  // namespace mipgrad::fit
