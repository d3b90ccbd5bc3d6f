// A line that is cut into steps, and the stages that shade its samples.
//
// Sample k lies at the start of step k, and stands for the stretch from the boundary before it to
// the one after. Within each pixel, a run of samples with one triangle is shaded once. A Shader has
// Real and kChunk, and
//   shade(image, triangle, point, first channel)
//   pull_back(image, triangle, point, first channel, gradient, sums, copy).
#pragma once

#include "antialias/blend.h"

namespace mipgrad::kernels {

template <class Real>
struct CutLine {
  Cutting cutting;
  int axis;
  Pixel start;
  typename ThinSegments<Real>::Sample* samples;

  MIPGRAD_INLINE CutLine(const Boundaries<Real>& boundaries, const math::Viewport& viewport,
                         std::int64_t slot, int line)
      : cutting(boundaries.thin.cutting()),
        axis(boundaries.thin.segments[slot] % 2),
        start(boundaries.extent.pixel(boundaries.thin.segments[slot] / 2)),
        samples(boundaries.thin.line(cutting, slot, line)),
        whole_{segment_from<Real>(viewport, start, 1 - axis).at(Real(cutting.offset(line)) / 4),
               axis, 1} {}

  MIPGRAD_INLINE Pixel pixel(bool at_end) const { return start.moved(axis, at_end ? 1 : 0); }
  MIPGRAD_INLINE int triangle(int k) const { return math::triangle_of(samples[k].key); }
  MIPGRAD_INLINE math::Segment<Real> step(int k) const {
    return {whole_.at(Real(k) / Real(cutting.steps)), axis, 1 / Real(cutting.steps)};
  }

  /// Calls visit(triangle, point, share) for each run in one of the two pixels. A share is how
  /// much of that pixel it fills, before the pixel's shares are scaled.
  template <class Visit>
  MIPGRAD_INLINE void for_each_run(bool at_end, const Visit& visit) const {
    const int half = cutting.steps / 2, last = at_end ? cutting.steps : half;
    const Real weight = samples[cutting.steps].weight / Real(cutting.lines);
    Real from = at_end ? 0.5 : 0;
    MIPGRAD_DONT_UNROLL
    for (int first = last - half, k = first; first <= last; first = ++k) {
      const int own = triangle(first);
      MIPGRAD_DONT_UNROLL
      while (k < last && triangle(k + 1) == own) ++k;
      const Real to = math::min(samples[k].distance, Real(at_end ? 1 : 0.5));
      if (own >= 0 && to > from) {
        visit(own, between(first, k), (to - from) * weight);
      }
      from = to;
    }
  }

  /// Where for_each_run() shades sample k.
  MIPGRAD_INLINE math::ScreenPoint<Real> middle_of_run(int k, bool at_end) const {
    const int half = cutting.steps / 2, least = at_end ? half : 0;
    int first = k, last = k;
    while (first > least && triangle(first - 1) == triangle(k)) --first;
    while (last < least + half && triangle(last + 1) == triangle(k)) ++last;
    return between(first, last);
  }

 private:
  MIPGRAD_INLINE math::ScreenPoint<Real> between(int first, int last) const {
    return whole_.at(Real(first + last) * math::reciprocal(Real(2 * cutting.steps)));
  }

  math::Segment<Real> whole_;
};

/// A Shader's colours at the pixels' centres.
template <class Shader>
struct ShadedColours {
  static constexpr bool kMayBePlain = Shader::kMayBePlain;
  using Real = typename Shader::Real;
  static constexpr int kChunk = Shader::kChunk;

  Shader shader;
  Plane<const int> triangles;
  math::Viewport viewport;

  template <class Visit>
  MIPGRAD_INLINE void layouts(Visit& visit) {
    shader.layouts(visit);
  }

  MIPGRAD_INLINE Values<Real, kChunk> load(const Pixel& p, int first) const {
    return shader.shade(p.image, *triangles.at(p), viewport.centre<Real>(p.column, p.row), first);
  }
};

/// For each slot's two pixels. A pixel with several cut segments is served by its first.
template <class Shader>
struct AddThinParts {
  using Real = typename Shader::Real;

  Boundaries<Real> boundaries;
  ShadedColours<Shader> colours;
  Image<Real> output;

  MIPGRAD_INLINE std::int64_t count() const { return 2 * std::int64_t{boundaries.thin.slots()}; }

  MIPGRAD_INLINE void operator()(std::int64_t i, int) const {
    const int segment = boundaries.thin.segments[i / 2];
    const Pixel p =
        boundaries.extent.pixel(segment / 2).moved(segment % 2, static_cast<int>(i % 2));
    const Sides sides = boundaries.sides(p);
    if (lowest_bit(sides.cut) != segment % 2 + i % 2 * Sides::kAtEnd) return;
    const Real scale = boundaries.scale_of(p);
    for (int first = 0; first < output.channels.count; first += Shader::kChunk) {
      auto sum = output.template load<Shader::kChunk>(p, first);
      boundaries.for_each_side(p, sides, sides.cut, [&](const Side& side) MIPGRAD_INLINE_LAMBDA {
        if (!(boundaries.shares[side.segment] > 0)) return;
        const int slot = boundaries.records[side.segment].first;
        MIPGRAD_DONT_UNROLL
        for (int index = 0; index < boundaries.thin.cutting().lines; ++index) {
          const CutLine<Real> line(boundaries, colours.viewport, slot, index);
          line.for_each_run(side.at_end, [&](int triangle, const math::ScreenPoint<Real>& point,
                                             Real share) MIPGRAD_INLINE_LAMBDA {
            add_scaled(sum, share * scale, colours.shader.shade(p.image, triangle, point, first));
          });
        }
      });
      output.store(p, first, sum);
    }
  }
};

/// For each half of a line: the gradients of its colours and, given `positions`, of its boundaries.
template <class Shader, class Sums>
struct PullBackThinParts {
  static constexpr bool kMayBePlain = Shader::kMayBePlain;
  using Real = typename Shader::Real;
  static constexpr int kChunk = Shader::kChunk;

  MeshJob mesh;
  Boundaries<Real> boundaries;
  ShadedColours<Shader> colours;
  Image<const Real> grad_output;
  Sums sums;
  VertexSums<Real> positions;

  template <class Visit>
  MIPGRAD_INLINE void layouts(Visit& visit) {
    colours.layouts(visit);
    visit(grad_output.channels);
    sums.layouts(visit);
    visit(positions);
  }

  MIPGRAD_INLINE std::int64_t count() const {
    return std::int64_t{boundaries.thin.slots()} * 2 * boundaries.thin.cutting().lines;
  }

  MIPGRAD_INLINE void operator()(std::int64_t item, int copy) const {
    const Cutting cut = boundaries.thin.cutting();
    const auto i = static_cast<int>(item / 2);
    const bool at_end = item % 2 == 1;
    const CutLine<Real> line(boundaries, mesh.viewport, i / cut.lines, i % cut.lines);
    const Pixel p = line.pixel(at_end);
    const Real scale = boundaries.scale_of(p);
    line.for_each_run(at_end, [&](int triangle, const math::ScreenPoint<Real>& point,
                                  Real share) MIPGRAD_INLINE_LAMBDA {
      for (int first = 0; first < grad_output.channels.count; first += kChunk) {
        Values<Real, kChunk> g{};
        add_scaled(g, share * scale, grad_output.template load<kChunk>(p, first));
        colours.shader.pull_back(p.image, triangle, point, first, g, sums, copy);
      }
    });
    if (!positions) return;
    const int end = at_end ? cut.steps : cut.steps / 2;
    MIPGRAD_DONT_UNROLL
    for (int k = end - cut.steps / 2; k < end; ++k) {
      // Passing over the others here keeps a warp's threads together for the rest.
      while (k < end && !(line.samples[k].weight > 0)) ++k;
      if (k < end) move_boundary(line, k, copy);
    }
  }

  MIPGRAD_INLINE void move_boundary(const CutLine<Real>& line, int k, int copy) const {
    const bool at_end = 2 * k >= line.cutting.steps;
    const Pixel holder = line.pixel(at_end);
    Real step = 0;
    for (int first = 0; first < grad_output.channels.count; first += kChunk) {
      MIPGRAD_DONT_UNROLL
      for (int j = k; j <= k + 1; ++j) {
        step += (j == k ? 1 : -1) * dot(grad_output.template load<kChunk>(holder, first),
                                        colours.shader.shade(holder.image, line.triangle(j),
                                                             line.middle_of_run(j, at_end), first));
      }
    }
    const MeshInImage<Real> in_image{mesh.in(VertexSpace::clip), holder.image};
    math::Crossing(in_image, line.samples[k].boundary, line.step(k))
        .pull_back(in_image, step * line.samples[k].weight / Real(line.cutting.lines), Real(0),
                   Real(0),
                   [&](int triangle, const math::Triangle<Real>& g, bool) MIPGRAD_INLINE_LAMBDA {
                     positions.add_positions(copy, in_image.mesh, holder.image, triangle, g);
                   });
  }
};

}  // namespace mipgrad::kernels
