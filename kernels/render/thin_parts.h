// Hair, wires and whatever else is thinner than a pixel, and so may slip between their centres.
//
// Each segment that such a part crosses is replaced by two lines, a quarter of a pixel to either
// side, which are cut into steps. The mesh is drawn again at their samples, and each step is
// searched for a boundary as a whole segment is.
#pragma once

#include <algorithm>

#include "rasterize/drawing.h"
#include "render/render.h"
#include "render/steps.h"
#include "render/thin_marks.h"

namespace mipgrad::kernels {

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

  Drawing job;
  Boundaries<Real> boundaries;
  ThinPixels pixels;

  MIPGRAD_INLINE Drawing drawing() const {
    return job.of(std::is_same_v<Real, float> ? DType::float32 : DType::float64, VertexSpace::clip);
  }
  MIPGRAD_INLINE bool is_idle() const { return boundaries.thin.slots() == 0; }

  MIPGRAD_INLINE std::uint64_t tile(int image, int row, int column) const {
    return pixels.tile(image, row, column);
  }

  MIPGRAD_INLINE bool may_touch(const Pixel& p, const math::Coverage& coverage) const {
    const int x = job.grid.x(p.column), y = job.grid.y(p.row), pixel = job.grid.pixel();
    return coverage.may_cover(x - pixel / 4, y - pixel / 4, x + pixel, y + pixel);
  }

  MIPGRAD_INLINE void draw(const Pixel& p, int triangle, const math::Coverage& coverage) const {
    const unsigned flags = boundaries.flags[boundaries.extent.index(p)];
    MIPGRAD_DONT_UNROLL
    for (unsigned axes = flags / kHasThinPart & Sides::kStarting; axes != 0; axes &= axes - 1) {
      draw_segment(p, axes & 1 ? 0 : 1, triangle, coverage);
    }
  }

  MIPGRAD_INLINE void draw_segment(const Pixel& p, int axis, int triangle,
                                   const math::Coverage& coverage) const {
    const Cutting cut = boundaries.thin.cutting();
    const int slot = boundaries.records[2 * boundaries.extent.index(p) + axis].first;
    const int pixel = job.grid.pixel(), stride = pixel >> lowest_bit(cut.steps);
    const int step_x = axis == 0 ? stride : 0, step_y = stride - step_x;
    MIPGRAD_DONT_UNROLL
    for (int line = 0; line < cut.lines; ++line) {
      const int across = cut.offset(line) * (pixel / 4);
      int x = job.grid.x(p.column) + (axis == 0 ? 0 : across);
      int y = job.grid.y(p.row) + (axis == 0 ? across : 0);
      auto* const samples = boundaries.thin.line(cut, slot, line);
      MIPGRAD_DONT_UNROLL
      for (int k = 0; k <= cut.steps; ++k, x += step_x, y += step_y) {
        if (!coverage.covers(x, y)) continue;
        keep_nearest(&samples[k].key, drawing().key(coverage.depth(x, y), triangle));
      }
    }
  }
};

template <class Real>
struct FindSteps {
  MeshJob mesh;
  Boundaries<Real> boundaries;

  MIPGRAD_INLINE std::int64_t count() const { return boundaries.thin.slots(); }

  MIPGRAD_INLINE void operator()(std::int64_t slot, int) const {
    const int lines = boundaries.thin.cutting().lines;
    Real weights = 0;
    MIPGRAD_DONT_UNROLL
    for (int index = 0; index < lines; ++index) {
      weights += search({boundaries, mesh.viewport, slot, index});
    }
    boundaries.shares[boundaries.thin.segments[slot]] = weights / Real(2 * lines);
  }

  /// Returns the line's weight.
  MIPGRAD_INLINE Real search(const CutLine<Real>& line) const {
    const Cutting cut = line.cutting;
    const MeshInImage<Real> in_image{mesh.in(VertexSpace::clip), line.start.image};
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
      const int k = lowest_bit(changes);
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
    return line.samples[cut.steps].weight;
  }
};

template <class Schedule>
void find_thin_parts(const Context& context, const ThinPartSearch& job) {
  with_real_type(job.mesh.real, [&]<class Real>(Real) {
    const Boundaries<Real> boundaries(job.workspace);
    const ThinSegments<Real>& thin = boundaries.thin;
    ThinPixels pixels(boundaries.extent);
    const std::int64_t bytes =
        sizeof(*pixels.tiles) * boundaries.extent.images * pixels.rows * pixels.columns;
    const std::shared_ptr<void> memory = context.allocate(bytes);
    pixels.tiles = static_cast<std::uint64_t*>(memory.get());
    clear_bytes(context, pixels.tiles, bytes);
    Schedule::triangles(context, boundaries.extent.images, job.mesh.triangles.count,
                        MarkThinParts<Real>{job.mesh, job.triangle, job.depth, boundaries, pixels});
    // The CPU adds gradients in the order of the slots, which must therefore repeat.
    if (!context.is_cuda()) std::sort(thin.segments, thin.segments + thin.slots());
    Schedule::listed(context, thin.most_slots(), nullptr, OpenSlots<Real>{job.mesh, boundaries});
    Schedule::draw(context, StepSamples<Real>{{job.mesh, boundaries.extent}, boundaries, pixels});
    Schedule::listed(context, thin.most_slots(), nullptr, FindSteps<Real>{job.mesh, boundaries});
  });
}

}  // namespace mipgrad::kernels
