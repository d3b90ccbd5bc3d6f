// Which segments a thin part crosses. The mesh's silhouette edges find them.
#pragma once

#include "antialias/boundaries.h"
#include "rasterize/pixel_cursor.h"
#include "runtime/atomics.h"

namespace mipgrad::kernels {

/// A bit for each pixel at which a thin segment starts, in PixelCursor's tiles.
struct ThinPixels {
  static constexpr int kShift = PixelCursor::kShift, kSide = PixelCursor::kSide;

  std::uint64_t* tiles = nullptr;
  int rows, columns;

  explicit ThinPixels(const Extent& extent)
      : rows(((extent.height - 1) >> kShift) + 1), columns(((extent.width - 1) >> kShift) + 1) {}

  MIPGRAD_INLINE std::uint64_t& tile(int image, int row, int column) const {
    return tiles[(image * rows + row) * columns + column];
  }

  MIPGRAD_INLINE void mark(const Pixel& p) const {
    set_bits(&tile(p.image, p.row >> kShift, p.column >> kShift),
             std::uint64_t{1} << (p.row % kSide * kSide + p.column % kSide));
  }
};

/// A Choice has a bit for each of the three edges, and then one for the segments along each axis.
template <class Real>
struct MarkThinParts {
  using Point = math::ScreenPoint<Real>;

  MeshJob mesh;
  Plane<const int> triangles;
  Plane<const Real> depths;
  Boundaries<Real> boundaries;
  ThinPixels pixels;

  struct Projected {
    Point at;
    Real depth;
  };

  MIPGRAD_INLINE Choice select(int image, int triangle) const {
    constexpr Real kLong = 8;
    const MeshInImage<Real> in_image{mesh.in(VertexSpace::clip), image};
    math::Triangle<Real> corners;
    if (!in_image.load(triangle, corners)) return {};
    if (!(corners[0].w > 0 && corners[1].w > 0 && corners[2].w > 0)) return {};
    const Point at[3] = {projected(corners[0]).at, projected(corners[1]).at,
                         projected(corners[2]).at};
    const Real area = turn(at[0], at[1], at[2]);
    const auto extent = [](Real p, Real q, Real r) MIPGRAD_INLINE_LAMBDA {
      return math::max(p, math::max(q, r)) - math::min(p, math::min(q, r));
    };
    const Real width = extent(at[0].x, at[1].x, at[2].x),
               height = extent(at[0].y, at[1].y, at[2].y);
    // A triangle that is anywhere wider than a pixel is thin only at its tips.
    const unsigned narrow = (math::abs(area) < height ? 1 : 0) | (math::abs(area) < width ? 2 : 0);
    if (area == 0 || narrow == 0) return {};

    unsigned bits = narrow << 3;
    MIPGRAD_UNROLL
    for (int k = 0; k < 3; ++k) {
      if (is_silhouette(in_image, 3 * triangle + k, at[k], at[(k + 1) % 3], area)) bits |= 1 << k;
    }
    if (bits % 8 == 0) return {};
    return {static_cast<std::uint8_t>(bits), math::max(width, height) > kLong};
  }

  MIPGRAD_INLINE void operator()(int image, int triangle, unsigned bits, const Share& share) const {
    math::Triangle<Real> corners;
    if (!MeshInImage<Real>{mesh.in(VertexSpace::clip), image}.load(triangle, corners)) return;
    if (!(is_usable(corners[0]) && is_usable(corners[1]) && is_usable(corners[2]))) return;
    const Projected a = projected(corners[0]), b = projected(corners[1]), c = projected(corners[2]);
    const Real area = turn(a.at, b.at, c.at);
    MIPGRAD_DONT_UNROLL
    for (unsigned edges = bits % 8; edges != 0; edges &= edges - 1) {
      const int k = lowest_bit(edges);
      const auto pick = [k](const Projected& p, const Projected& q,
                            const Projected& r) MIPGRAD_INLINE_LAMBDA {
        const auto one = [k](Real x, Real y, Real z) { return k == 0 ? x : k == 1 ? y : z; };
        return Projected{{one(p.at.x, q.at.x, r.at.x), one(p.at.y, q.at.y, r.at.y)},
                         one(p.depth, q.depth, r.depth)};
      };
      const Projected from = pick(a, b, c), to = pick(b, c, a);
      if (!bounds_thin_part(image, triangle, from.at, to.at, area)) continue;
      MIPGRAD_DONT_UNROLL
      for (int axis = 0; axis < 2; ++axis) {
        if (bits >> (3 + axis) & 1) mark_edge(image, from, to, axis, share);
      }
    }
  }

  /// By the row or column through the edge's middle, whichever is nearer to square with it.
  MIPGRAD_INLINE bool bounds_thin_part(int image, int triangle, const Point& from, const Point& to,
                                       Real area) const {
    const Point step{to.x - from.x, to.y - from.y};
    const int axis = math::abs(step.y) >= math::abs(step.x) ? 0 : 1;
    const math::Segment<Real> across{{from.x + step.x / 2, from.y + step.y / 2}, axis, 1};
    const Real inwards = (area > 0) == (axis == 0 ? step.y < 0 : step.x > 0) ? 1 : -1;
    return is_narrower(MeshInImage<Real>{mesh.in(VertexSpace::clip), image}, triangle, across,
                       inwards);
  }

  MIPGRAD_INLINE static Projected projected(const math::Vertex<Real>& v) {
    const Real per_w = math::reciprocal(v.w);
    return {{v.x * per_w, v.y * per_w}, v.z * per_w};
  }

  /// Twice the signed area.
  MIPGRAD_INLINE static Real turn(const Point& a, const Point& b, const Point& c) {
    return (b.x - a.x) * (c.y - a.y) - (b.y - a.y) * (c.x - a.x);
  }

  /// Of a fold's two triangles, only the later one says so.
  MIPGRAD_INLINE static bool is_silhouette(const MeshInImage<Real>& in_image, int half_edge,
                                           const Point& from, const Point& to, Real area) {
    const int other = in_image.across(half_edge);
    if (other > half_edge) return false;
    const int opposite = other < 0 ? -1 : in_image.start_of(math::previous_half_edge(other));
    if (opposite < 0) return true;
    const math::Vertex<Real> v = in_image.vertex(opposite);
    const Real side = turn(from, to, projected(v).at) * v.w;
    return area > 0 ? side > 0 : side < 0;
  }

  /// Visits the lines that the edge crosses: three to each row or column, a quarter of a pixel
  /// apart. The middle one is the segment itself, whose boundary must not count as well.
  MIPGRAD_INLINE void mark_edge(int image, const Projected& from, const Projected& to, int axis,
                                const Share& share) const {
    const Extent& extent = boundaries.extent;
    const Point origin = mesh.viewport.centre<Real>(0, 0);
    const auto swapped = [axis](Real x, Real y) MIPGRAD_INLINE_LAMBDA {
      return Point{axis == 0 ? x : y, axis == 0 ? y : x};
    };
    // From here on, x is along the segments and y across them, in pixels from the first's centre.
    const Point start = swapped(from.at.x - origin.x, from.at.y - origin.y);
    const Point step = swapped(to.at.x - from.at.x, to.at.y - from.at.y);
    const Point size = swapped(Real(extent.width), Real(extent.height));
    const auto line_after = [&](Real y) MIPGRAD_INLINE_LAMBDA {
      const auto quarters =
          static_cast<int>(math::ceil(math::clamp(4 * y + 1, Real(0), 4 * size.y)));
      return quarters - quarters / 4;
    };
    const int first = line_after(start.y + math::min(step.y, Real(0)));
    const int end = line_after(start.y + math::max(step.y, Real(0)));
    MIPGRAD_DONT_UNROLL
    for (int across = first / 3 + share.first; 3 * across < end; across += share.step) {
      int marked = -1;
      MIPGRAD_DONT_UNROLL
      for (int line = math::max(3 * across, first); line < math::min(3 * across + 3, end); ++line) {
        const Real y = Real(line + across - 1) / 4, part = (y - start.y) * math::reciprocal(step.y);
        const Real x = start.x + part * step.x, depth = from.depth + part * (to.depth - from.depth);
        if (!(x >= 0 && x < size.x - 1 && math::abs(depth) <= 1)) continue;
        const int along = static_cast<int>(x);
        const Pixel p{image, axis == 0 ? across : along, axis == 0 ? along : across};
        if (along == marked || (hides(p, depth) & hides(p.moved(axis, 1), depth)) != 0) continue;
        mark(p, axis);
        marked = along;
      }
    }
  }

  /// 1 or 0, so that loads need not wait for each other.
  MIPGRAD_INLINE int hides(const Pixel& p, Real depth) const {
    return (*triangles.at(p) >= 0 ? 1 : 0) & (*depths.at(p) < depth ? 1 : 0);
  }

  MIPGRAD_INLINE void mark(const Pixel& p, int axis) const {
    const ThinSegments<Real>& thin = boundaries.thin;
    const std::int64_t i = boundaries.extent.index(p);
    if (fetch_or(boundaries.flags + i, kHasThinPart << axis) & kHasThinPart << axis) return;
    pixels.mark(p);
    const int slot = fetch_add(thin.count, 1);
    if (slot < thin.most_slots()) thin.segments[slot] = static_cast<int>(2 * i + axis);
  }
};

}  // namespace mipgrad::kernels
