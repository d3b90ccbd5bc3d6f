// Triangles on their way to the points that they cover.
//
// A Target says what those points are. Schedule::draw() needs of it:
//   drawing()                            The Drawing.
//   spread()                             Where they lie around the pixels' centres.
//   is_idle()                            Whether there is nothing to draw to.
//   tile(image, row, column)             Which pixels of a tile have any: see pixel_cursor.h.
//   may_touch(pixel, coverage)           A quick test.
//   draw(pixel, triangle, coverage)      For every pixel that passes it, from any thread.
#pragma once

#include <mipgrad/math/coverage.h>

#include <span>

#include "raster/mesh.h"
#include "rasterize/pixel_cursor.h"

namespace mipgrad::kernels {

struct TriangleSpan {
  int first, count;
};

struct Drawing {
  MeshJob mesh;
  Extent extent;
  math::SubpixelGrid grid;

  Drawing(const MeshJob& job, const Extent& images)
      : mesh(job), extent(images), grid(job.viewport) {}

  /// A copy in which the compiler knows these.
  MIPGRAD_INLINE Drawing of(DType real, VertexSpace space) const {
    Drawing known = *this;
    known.mesh.real = real;
    known.mesh.viewport.space = known.grid.viewport.space = space;
    return known;
  }

  /// Whatever the positions' type, what is visible is decided in float32.
  MIPGRAD_INLINE bool place(int image, int triangle, math::GridTriangle& placed) const {
    Corners corners;
    if (!mesh.triangles.load(image, triangle, corners)) return false;
    const math::Vertex<float> a = position(image, corners[0]), b = position(image, corners[1]),
                              c = position(image, corners[2]);
    const bool has_a = place_on_grid(grid, a, placed.a), has_b = place_on_grid(grid, b, placed.b);
    return place_on_grid(grid, c, placed.c) && has_a && has_b;
  }

  /// The key of the triangle's fragment, unless that is clipped.
  MIPGRAD_INLINE math::FragmentKey key(float depth, int triangle) const {
    return math::abs(depth) <= grid.depth_limit() ? math::fragment_key(depth, triangle)
                                                  : math::kNoFragment;
  }

 private:
  MIPGRAD_INLINE math::Vertex<float> position(int image, int vertex) const {
    if (mesh.real == DType::float32) return mesh.position<float>(image, vertex);
    const auto [x, y, z, w] = mesh.position<double>(image, vertex);
    return {static_cast<float>(x), static_cast<float>(y), static_cast<float>(z),
            static_cast<float>(w)};
  }
};

/// The layer to draw behind, if there is one.
struct PeeledLayer {
  TrianglePlane<const void> triangle;
  Plane<const void> depth;
  DType real = DType::float32;

  /// Fragments with this key or a lower one are left out.
  MIPGRAD_INLINE math::FragmentKey last_key(const Pixel& p) const {
    if (!triangle) return 0;
    if (triangle.load(p) < 0) return math::kNoFragment;
    const std::int64_t i = depth.offset(p);
    return math::fragment_key(real == DType::float32
                                  ? static_cast<const float*>(depth.data)[i]
                                  : static_cast<float>(static_cast<const double*>(depth.data)[i]),
                              kNoTriangle);
  }
};

MIPGRAD_INLINE void keep_nearest(math::FragmentKey* kept, math::FragmentKey key) {
#ifdef __CUDA_ARCH__
  atomicMin(kept, key);
#else
  *kept = math::min(*kept, key);  // On the CPU, a pixel belongs to one task.
#endif
}

}  // namespace mipgrad::kernels
