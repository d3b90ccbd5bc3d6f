// A line that is cut into steps, and the stages that shade its samples.
//
// Sample k lies at the start of step k, and stands for the stretch from the boundary before it to
// the one after. A Shader has Real and kChunk, and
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

  /// How much of one of the two pixels shows sample k, before that pixel's shares are scaled.
  MIPGRAD_INLINE Real share(int k, bool at_end) const {
    const Real low = at_end ? 0.5 : 0, high = low + Real(0.5);
    const Real from = k == 0 ? 0 : samples[k - 1].distance;
    return (math::clamp(samples[k].distance, low, high) - math::clamp(from, low, high)) *
           samples[cutting.steps].weight / Real(cutting.lines);
  }

 private:
  math::Segment<Real> whole_;
};

/// A Shader's colours at the pixels' centres.
template <class Shader>
struct ShadedColours {
  using Real = typename Shader::Real;
  static constexpr int kChunk = Shader::kChunk;

  Shader shader;
  Plane<const int> triangles;
  math::Viewport viewport;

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
    const unsigned around = boundaries.flags_around(p);
    int serving = -1;
    boundaries.for_each_side(p, around, [&](const Side<Real>& side) MIPGRAD_INLINE_LAMBDA {
      if (serving < 0) serving = side.slot;
    });
    if (serving != i / 2) return;
    const Real scale = boundaries.scale_of(p);
    for (int first = 0; first < output.channels.count; first += Shader::kChunk) {
      auto sum = output.template load<Shader::kChunk>(p, first);
      boundaries.for_each_side(p, around, [&](const Side<Real>& side) MIPGRAD_INLINE_LAMBDA {
        if (side.slot < 0 || !(side.taken > 0)) return;
        MIPGRAD_DONT_UNROLL
        for (int index = 0; index < boundaries.thin.cutting().lines; ++index) {
          const CutLine<Real> line(boundaries, colours.viewport, side.slot, index);
          const int half = line.cutting.steps / 2, nearest = side.at_end ? half : 0;
          MIPGRAD_DONT_UNROLL
          for (int k = nearest; k <= nearest + half; ++k) {
            add_scaled(sum, line.share(k, side.at_end) * scale,
                       colours.shader.shade(p.image, line.triangle(k), line.step(k).start, first));
          }
        }
      });
      output.store(p, first, sum);
    }
  }
};

/// For each sample: the gradient of its colour and, given `positions`, of its step's boundary.
template <class Shader, class Sums>
struct PullBackThinParts {
  using Real = typename Shader::Real;
  static constexpr int kChunk = Shader::kChunk;

  MeshJob mesh;
  Boundaries<Real> boundaries;
  ShadedColours<Shader> colours;
  Image<const Real> grad_output;
  Sums sums;
  VertexSums<Real> positions;

  MIPGRAD_INLINE std::int64_t count() const {
    return std::int64_t{boundaries.thin.slots()} * boundaries.thin.cutting().samples();
  }

  MIPGRAD_INLINE void operator()(std::int64_t i, int copy) const {
    const Cutting cut = boundaries.thin.cutting();
    const auto in_slot = static_cast<int>(i % cut.samples()), k = in_slot % (cut.steps + 1);
    const CutLine<Real> line(boundaries, mesh.viewport, i / cut.samples(),
                             in_slot / (cut.steps + 1));
    if (line.triangle(k) >= 0) {
      for (int first = 0; first < grad_output.channels.count; first += kChunk) {
        Values<Real, kChunk> g{};
        MIPGRAD_DONT_UNROLL
        for (int end = 0; end < 2; ++end) {
          const Real share = line.share(k, end);
          if (!(share > 0)) continue;
          add_scaled(g, share * boundaries.scale_of(line.pixel(end)),
                     grad_output.template load<kChunk>(line.pixel(end), first));
        }
        colours.shader.pull_back(line.start.image, line.triangle(k), line.step(k).start, first, g,
                                 sums, copy);
      }
    }
    if (positions && k < cut.steps && line.samples[k].weight > 0) move_boundary(line, k, copy);
  }

  MIPGRAD_INLINE void move_boundary(const CutLine<Real>& line, int k, int copy) const {
    const Pixel holder = line.pixel(2 * k >= line.cutting.steps);
    Real step = 0;
    for (int first = 0; first < grad_output.channels.count; first += kChunk) {
      MIPGRAD_DONT_UNROLL
      for (int j = k; j <= k + 1; ++j) {
        step += (j == k ? 1 : -1) * dot(grad_output.template load<kChunk>(holder, first),
                                        colours.shader.shade(holder.image, line.triangle(j),
                                                             line.step(j).start, first));
      }
    }
    const MeshInImage<Real> in_image{mesh, holder.image};
    math::Crossing(in_image, line.samples[k].boundary, line.step(k))
        .pull_back(in_image, step * line.samples[k].weight / Real(line.cutting.lines), Real(0),
                   Real(0),
                   [&](int triangle, const math::Triangle<Real>& g, bool) MIPGRAD_INLINE_LAMBDA {
                     positions.add_positions(copy, mesh, holder.image, triangle, g);
                   });
  }
};

}  // namespace mipgrad::kernels
