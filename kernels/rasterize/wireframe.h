// Chosen edges as lines a pixel wide, hidden by the triangles in front of them.
#pragma once

#include "rasterize/stages.h"
#include "runtime/bytes.h"

namespace mipgrad::kernels {

/// A Target: see drawing.h. A triangle's interior has this index, and so loses a tie to any line.
struct WireKeys {
  static constexpr int kInterior = -2;

  Drawing job;
  const int* edges;
  std::int64_t image_stride, triangle_stride;
  math::FragmentKey* keys;

  MIPGRAD_INLINE static math::PointSpread spread() { return {1, 1}; }
  MIPGRAD_INLINE bool is_idle() const { return false; }
  MIPGRAD_INLINE const Drawing& drawing() const { return job; }
  MIPGRAD_INLINE std::uint64_t tile(int, int, int) const { return ~std::uint64_t{0}; }

  MIPGRAD_INLINE bool may_touch(const Pixel& p, const math::Coverage& coverage) const {
    const int x = job.grid.x(p.column), y = job.grid.y(p.row), half = job.grid.pixel() / 2;
    return coverage.may_cover(x - half, y - half, x + half, y + half);
  }

  MIPGRAD_INLINE void draw(const Pixel& p, int triangle, const math::Coverage& coverage) const {
    const int x = job.grid.x(p.column), y = job.grid.y(p.row), half = job.grid.pixel() / 2;
    math::GridTriangle placed;
    if (!job.place(p.image, triangle, placed)) return;
    const int bits = edges[p.image * image_stride + triangle * triangle_stride];
    const bool on_line = ((bits & 1) != 0 && meets_diamond(placed.a, placed.b, x, y, half)) ||
                         ((bits & 2) != 0 && meets_diamond(placed.b, placed.c, x, y, half)) ||
                         ((bits & 4) != 0 && meets_diamond(placed.c, placed.a, x, y, half));
    const bool inside = coverage.covers(x, y);
    if (!on_line && !inside) return;
    const float depth = inside ? coverage.depth(x, y) : depth_beside(placed, x, y);
    keep_nearest(keys + job.extent.index(p), job.key(depth, on_line ? triangle : kInterior));
  }

  /// By barycentrics that are clamped to [0, 1], and scaled to sum to 1 again.
  MIPGRAD_INLINE static float depth_beside(const math::GridTriangle& placed, double x, double y) {
    const auto area = [&](const math::GridVertex& from, const math::GridVertex& to) {
      return std::fma(from.x - x, to.y - y, -(to.x - x) * (from.y - y));
    };
    const auto& [a, b, c] = placed;
    const double of_a = area(b, c), of_b = area(c, a), of_c = area(a, b);
    const auto weight = [&](double part) {
      return math::clamp(part / (of_a + of_b + of_c), 0.0, 1.0);
    };
    const double u = weight(of_a), v = weight(of_b), w = weight(of_c);
    return static_cast<float>(std::fma(u, double{a.z}, std::fma(v, double{b.z}, w * c.z)) /
                              (u + v + w));
  }

  /// Turned by 45°, the diamond is a square. In pixel space, every vertex's w is 1.
  MIPGRAD_INLINE static bool meets_diamond(const math::GridVertex& from, const math::GridVertex& to,
                                           double x, double y, double radius) {
    const double u0 = (from.x - x) + (from.y - y), v0 = (from.x - x) - (from.y - y);
    const double u1 = (to.x - x) + (to.y - y), v1 = (to.x - x) - (to.y - y);
    return math::min(u0, u1) <= radius && math::max(u0, u1) >= -radius &&
           math::min(v0, v1) <= radius && math::max(v0, v1) >= -radius &&
           math::abs(std::fma(u0, v1, -u1 * v0)) <=
               radius * (math::abs(u1 - u0) + math::abs(v1 - v0));
  }
};

template <class Real>
struct WriteWires {
  Extent extent;
  const math::FragmentKey* keys;
  WriteFragments<Real> write;

  MIPGRAD_INLINE void operator()(const Pixel& p) const {
    const bool outermost =
        p.row == 0 || p.column == 0 || !extent.has_next(p, 0) || !extent.has_next(p, 1);
    const math::FragmentKey key = outermost ? math::kNoFragment : keys[extent.index(p)];
    const bool interior = math::triangle_of(key) == WireKeys::kInterior;
    write(p, interior ? math::kNoFragment : key);
    if (interior && write.depths) {
      *write.depths.at(p) = write.mesh.viewport.template depth<Real>(math::depth_of(key));
    }
  }
};

template <class Schedule>
void draw_wireframe(const Context& context, const Wireframe& job) {
  const Drawing& drawing = job.drawing;
  const std::int64_t bytes = drawing.extent.pixels() * sizeof(math::FragmentKey);
  const std::shared_ptr<void> memory = context.allocate(bytes);
  auto* const keys = static_cast<math::FragmentKey*>(memory.get());
  fill_bytes(context, keys, 0xFF, bytes);
  const ConstView& edges = job.edges;
  Schedule::draw(context,
                 WireKeys{drawing, edges.as<int>(), edges.shape[0] == 1 ? 0 : edges.strides[0],
                          edges.strides[1], keys});
  with_real_type(drawing.mesh.real, [&]<class Real>(Real) {
    Schedule::pixels(context, drawing.extent,
                     WriteWires<Real>{drawing.extent, keys, {drawing.mesh, job.fragments}});
  });
}

}  // namespace mipgrad::kernels
