// Hair, wires and whatever else is thinner than a pixel, and so may slip between their centres.
//
// The mesh's silhouette edges mark the segments that such a part crosses. Each of those is
// replaced by two lines, a quarter of a pixel to either side, which are cut into steps. The mesh is
// drawn again at their samples, and each step is searched for a boundary as a whole segment is.
#pragma once

#include <algorithm>

#include "antialias/boundaries.h"
#include "rasterize/drawing.h"
#include "render/render.h"
#include "render/steps.h"
#include "runtime/atomics.h"

namespace mipgrad::kernels {

template <class Real>
struct MarkThinParts {
  using Point = math::ScreenPoint<Real>;

  MeshJob mesh;
  Plane<const int> triangles;
  Plane<const Real> depths;
  Boundaries<Real> boundaries;

  MIPGRAD_INLINE bool operator()(int image, int triangle, const Share& share) const {
    // A triangle that is wider than this is thin only at its tips.
    constexpr Real kWidest = 2;
    math::Triangle<Real> corners;
    if (!MeshInImage<Real>{mesh, image}.load(triangle, corners)) return false;
    if (!(corners[0].w > 0 && corners[1].w > 0 && corners[2].w > 0)) return false;
    Projected a = projected(corners[0]), b = projected(corners[1]), c = projected(corners[2]);
    const Real area = turn(a.at, b.at, c.at);
    const auto extent = [](Real p, Real q, Real r) MIPGRAD_INLINE_LAMBDA {
      return math::max(p, math::max(q, r)) - math::min(p, math::min(q, r));
    };
    const bool narrow[2] = {math::abs(area) < kWidest * extent(a.at.y, b.at.y, c.at.y),
                            math::abs(area) < kWidest * extent(a.at.x, b.at.x, c.at.x)};
    if (area == 0 || !(narrow[0] || narrow[1])) return false;
    if (!(is_usable(corners[0]) && is_usable(corners[1]) && is_usable(corners[2]))) return false;

    bool left_some = false;
    MIPGRAD_DONT_UNROLL
    for (int half_edge = 3 * triangle; half_edge < 3 * triangle + 3; ++half_edge) {
      if (is_silhouette(image, half_edge, a.at, b.at, area)) {
        MIPGRAD_DONT_UNROLL
        for (int axis = 0; axis < 2; ++axis) {
          if (axis == 0 ? !narrow[0] : !narrow[1]) continue;
          left_some |= mark_edge(image, triangle, a, b, area, axis, share);
        }
      }
      const Projected first = a;
      a = b, b = c, c = first;
    }
    return left_some;
  }

  struct Projected {
    Point at;
    Real depth;
  };

  MIPGRAD_INLINE static Projected projected(const math::Vertex<Real>& v) {
    const Real per_w = math::reciprocal(v.w);
    return {{v.x * per_w, v.y * per_w}, v.z * per_w};
  }

  /// Twice the signed area.
  MIPGRAD_INLINE static Real turn(const Point& a, const Point& b, const Point& c) {
    return (b.x - a.x) * (c.y - a.y) - (b.y - a.y) * (c.x - a.x);
  }

  /// Of a fold's two triangles, only the later one says so.
  MIPGRAD_INLINE bool is_silhouette(int image, int half_edge, const Point& from, const Point& to,
                                    Real area) const {
    const int other = mesh.adjacency.across(half_edge);
    if (other > half_edge) return false;
    Corners corners;
    if (other < 0 || !mesh.triangles.load(image, other / 3, corners)) return true;
    const int opposite = other % 3 == 0 ? corners[2] : other % 3 == 1 ? corners[0] : corners[1];
    const math::Vertex<Real> v = mesh.viewport.vertex(mesh.position<Real>(image, opposite));
    const Real side = turn(from, to, projected(v).at) * v.w;
    return area > 0 ? side > 0 : side < 0;
  }

  /// Visits the rows or columns that the edge crosses. True if they are too many for this share.
  MIPGRAD_INLINE bool mark_edge(int image, int triangle, const Projected& from, const Projected& to,
                                Real area, int axis, const Share& share) const {
    const Extent& extent = boundaries.extent;
    const Point origin = mesh.viewport.centre<Real>(0, 0);
    const auto swapped = [axis](Real x, Real y) MIPGRAD_INLINE_LAMBDA {
      return axis == 0 ? Point{x, y} : Point{y, x};
    };
    // From here on, x is along the segments and y across them, in pixels from the first's centre.
    const Point start = swapped(from.at.x - origin.x, from.at.y - origin.y);
    const Point step = swapped(to.at.x - from.at.x, to.at.y - from.at.y);
    const Point size = swapped(Real(extent.width), Real(extent.height));
    if (!(math::Crossing<Real>::weight_of(step.x / step.y) > 0)) return false;
    // Lines are numbered in quarters of a pixel. Those halfway between two segments are not used.
    const auto line_after = [&](Real y) MIPGRAD_INLINE_LAMBDA {
      return static_cast<int>(math::ceil(math::clamp(4 * y, Real(-1), 4 * size.y - 2)));
    };
    const int first = line_after(start.y + math::min(step.y, Real(0)));
    const int end = line_after(start.y + math::max(step.y, Real(0)));
    if (!share.takes(end - first)) return end - first > share.longest;

    const Real inwards = ((area > 0) == (step.y < 0)) == (axis == 0) ? 1 : -1;
    MIPGRAD_DONT_UNROLL
    for (int line = first + share.first; line < end; line += share.step) {
      const Real y = Real(line) / 4, part = (y - start.y) / step.y, x = start.x + part * step.x;
      if (line % 4 == 2 || !(x >= 0 && x < size.x - 1)) continue;
      const Pixel p = axis == 0 ? Pixel{image, (line + 1) / 4, static_cast<int>(x)}
                                : Pixel{image, static_cast<int>(x), (line + 1) / 4};
      const Real depth = from.depth + part * (to.depth - from.depth);
      if (!(math::abs(depth) <= 1) || (hides(p, depth) && hides(p.moved(axis, 1), depth))) continue;
      const Point at = swapped(x, y);
      const math::Segment<Real> across{{at.x + origin.x, at.y + origin.y}, axis, 1};
      const auto reach =
          follow_surface(MeshInImage<Real>{mesh, image}, triangle, across, inwards, kNoTriangle);
      if (reach.end == math::Reach<Real>::End::stops) mark(p, axis);
    }
    return false;
  }

  MIPGRAD_INLINE bool hides(const Pixel& p, Real depth) const {
    return *triangles.at(p) >= 0 && *depths.at(p) < depth;
  }

  MIPGRAD_INLINE void mark(const Pixel& p, int axis) const {
    const ThinSegments<Real>& thin = boundaries.thin;
    const std::int64_t i = boundaries.extent.index(p);
    if (fetch_or(boundaries.flags + i, kHasThinPart << axis) & kHasThinPart << axis) return;
    set_flag(&thin.tile(boundaries.extent, p.image, p.row >> thin.kTileShift,
                        p.column >> thin.kTileShift));
    const int slot = fetch_add(thin.count, 1);
    if (slot < thin.most_slots()) thin.segments[slot] = static_cast<int>(2 * i + axis);
  }
};

template <class Real>
struct OpenSlots {
  MeshJob mesh;
  Boundaries<Real> boundaries;

  MIPGRAD_INLINE std::int64_t count() const { return boundaries.thin.slots(); }

  MIPGRAD_INLINE void operator()(std::int64_t slot, int) const {
    const ThinSegments<Real>& thin = boundaries.thin;
    const int segment = thin.segments[slot], axis = segment % 2;
    // A line that meets no boundary must still take the place of a part at the pixel's centre.
    Real weight = 0;
    if (boundaries.flags[segment / 2] >> axis & kHasBoundary) {
      const Pixel p = boundaries.extent.pixel(segment / 2);
      weight = math::Crossing(MeshInImage<Real>{mesh, p.image}, boundaries.records[segment],
                              segment_from<Real>(mesh.viewport, p, axis))
                   .weight();
    }
    boundaries.records[segment].first = static_cast<int>(slot);
    const Cutting cut = thin.cutting();
    for (int k = 0; k < cut.samples(); ++k)
      thin.line(cut, slot, 0)[k] = {math::kNoFragment, {}, 1, weight};
  }
};

/// A Target: see rasterize/drawing.h.
template <class Real>
struct StepSamples {
  MIPGRAD_INLINE static math::PointSpread spread() { return {1, 2}; }

  Drawing drawing;
  Boundaries<Real> boundaries;

  MIPGRAD_INLINE bool is_idle() const { return boundaries.thin.slots() == 0; }

  MIPGRAD_INLINE bool wants(int image, const math::PixelBox& pixels) const {
    constexpr int kMostTiles = 25, kShift = ThinSegments<Real>::kTileShift;
    const math::PixelBox tiles{pixels.left >> kShift, pixels.top >> kShift, pixels.right >> kShift,
                               pixels.bottom >> kShift};
    if (tiles.width() * tiles.height() > kMostTiles) return true;
    unsigned any = 0;
    for (int row = tiles.top; row <= tiles.bottom; ++row) {
      MIPGRAD_DONT_UNROLL
      for (int column = tiles.left; column <= tiles.right; ++column) {
        any |= boundaries.thin.tile(boundaries.extent, image, row, column);
      }
    }
    return any != 0;
  }

  MIPGRAD_INLINE void draw(const Pixel& p, int triangle, const math::Coverage& coverage) const {
    const std::int64_t i = boundaries.extent.index(p);
    const unsigned flags = boundaries.flags[i];
    if (flags < kHasThinPart) return;
    const Cutting cut = boundaries.thin.cutting();
    const int pixel = drawing.grid.pixel(), stride = pixel / cut.steps;
    MIPGRAD_DONT_UNROLL
    for (int choice = 0; choice < 2 * cut.lines; ++choice) {
      const int axis = choice % 2, line = choice / 2, across = cut.offset(line) * (pixel / 4);
      const int x = drawing.grid.x(p.column) + (axis == 0 ? 0 : across);
      const int y = drawing.grid.y(p.row) + (axis == 0 ? across : 0);
      const int step_x = axis == 0 ? stride : 0, step_y = stride - step_x;
      if ((flags >> axis & kHasThinPart) == 0 ||
          !coverage.may_cover(x, y, x + cut.steps * step_x, y + cut.steps * step_y)) {
        continue;
      }
      auto* const samples = boundaries.thin.line(cut, boundaries.records[2 * i + axis].first, line);
      MIPGRAD_DONT_UNROLL
      for (int k = 0; k <= cut.steps; ++k) {
        if (!coverage.covers(x + k * step_x, y + k * step_y)) continue;
        keep_nearest(&samples[k].key,
                     drawing.key(coverage, triangle, x + k * step_x, y + k * step_y));
      }
    }
  }
};

template <class Real>
struct FindSteps {
  MeshJob mesh;
  Boundaries<Real> boundaries;

  MIPGRAD_INLINE std::int64_t count() const {
    return std::int64_t{boundaries.thin.slots()} * boundaries.thin.cutting().lines;
  }

  MIPGRAD_INLINE void operator()(std::int64_t i, int) const {
    const Cutting cut = boundaries.thin.cutting();
    const CutLine<Real> line(boundaries, mesh.viewport, i / cut.lines,
                             static_cast<int>(i % cut.lines));
    const MeshInImage<Real> in_image{mesh, line.start.image};
    // The steps that need a search come first, so that a warp's threads search together.
    unsigned changes = 0;
    for (int k = 0; k < cut.steps; ++k) {
      line.samples[k].distance = (Real(k) + Real(0.5)) / Real(cut.steps);
      line.samples[k].weight = 0;
      changes |= (line.triangle(k) != line.triangle(k + 1) ? 1u : 0u) << k;
    }
    Real weights = 0, found = 0;
    MIPGRAD_DONT_UNROLL
    for (; changes != 0; changes &= changes - 1) {
      int k = 0;
      while ((changes >> k & 1) == 0) ++k;
      auto& sample = line.samples[k];
      sample.boundary =
          find_boundary(in_image, line.step(k), line.triangle(k), line.triangle(k + 1));
      if (!sample.boundary.exists()) continue;
      const math::Crossing crossing(in_image, sample.boundary, line.step(k));
      sample.distance = crossing.distance() + Real(k) / Real(cut.steps);
      weights += sample.weight = crossing.weight();
      found += 1;
    }
    if (found > 0) line.samples[cut.steps].weight = weights / found;
  }
};

template <class Schedule>
void find_thin_parts(const Context& context, const ThinPartSearch& job) {
  with_real_type(job.mesh.real, [&]<class Real>(Real) {
    const Boundaries<Real> boundaries(job.workspace);
    const ThinSegments<Real>& thin = boundaries.thin;
    const Drawing drawing(job.mesh, boundaries.extent);
    Schedule::triangles(context, boundaries.extent.images, job.mesh.triangles.count,
                        MarkThinParts<Real>{job.mesh, job.triangle, job.depth, boundaries});
    // The CPU adds gradients in the order of the slots, which must therefore repeat.
    if (!context.is_cuda()) std::sort(thin.segments, thin.segments + thin.slots());
    Schedule::listed(context, thin.most_slots(), nullptr, OpenSlots<Real>{job.mesh, boundaries});
    Schedule::draw(context, drawing, StepSamples<Real>{drawing, boundaries});
    Schedule::listed(context, thin.most_slots(), nullptr, FindSteps<Real>{job.mesh, boundaries});
  });
}

}  // namespace mipgrad::kernels
