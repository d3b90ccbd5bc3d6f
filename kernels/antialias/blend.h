// Blending across boundaries, and its gradients, for colours from anywhere.
//
// Colours has the types and constants Real and kChunk, and load(pixel, first channel).
#pragma once

#include "antialias/boundaries.h"

namespace mipgrad::kernels {

/// Sets channel `alpha`, if it is in this chunk.
template <class Real, int Chunk>
MIPGRAD_INLINE Values<Real, Chunk> with_alpha(Values<Real, Chunk> values, int first, int alpha) {
  if (first + Chunk <= alpha) return values;
  MIPGRAD_UNROLL
  for (int c = 0; c < Chunk; ++c) values[c] = first + c == alpha ? 1 : values[c];
  return values;
}

template <class RealType, int Chunk>
struct ImageColours {
  static constexpr bool kMayBePlain = true;
  using Real = RealType;
  static constexpr int kChunk = Chunk;

  Image<const Real> image;
  Plane<const int> triangles = {};  ///< See Blending.

  template <class Visit>
  MIPGRAD_INLINE void layouts(Visit& visit) {
    visit(image.channels);
  }

  MIPGRAD_INLINE Values<Real, Chunk> load(const Pixel& p, int first) const {
    if (!triangles) return image.template load<Chunk>(p, first);
    if (*triangles.at(p) < 0) return {};
    return with_alpha(image.template load<Chunk>(p, first), first, image.channels.count);
  }
};

/// What a thin part takes of a pixel is left black, for AddThinParts to fill.
template <class Colours>
struct Blend {
  using Real = typename Colours::Real;
  using Chunk = Values<Real, Colours::kChunk>;

  Boundaries<Real> boundaries;
  Colours colours;
  Image<Real> output;

  MIPGRAD_INLINE void operator()(const Pixel& p) const {
    const Sides sides = boundaries.sides(p);
    for (int first = 0; first < output.channels.count; first += Colours::kChunk) {
      const Chunk own = colours.load(p, first);
      output.store(p, first, sides.taking == 0 ? own : blended(p, sides, first, own));
    }
  }

  MIPGRAD_INLINE Chunk blended(const Pixel& p, const Sides& sides, int first,
                               const Chunk& own) const {
    Chunk change{}, least = own, most = own;
    Real taken = 0;
    boundaries.for_each_side(p, sides, sides.taking, [&](const Side& side) MIPGRAD_INLINE_LAMBDA {
      const Real share = boundaries.shares[side.segment];
      const Chunk other = side.is_cut ? Chunk{} : colours.load(side.neighbour, first);
      if (!(share > 0)) return;
      taken += share;
      add_scaled(change, share, other - own);
      MIPGRAD_UNROLL
      for (int c = 0; c < Colours::kChunk; ++c) {
        least[c] = math::min(other[c], least[c]);
        most[c] = math::max(other[c], most[c]);
      }
    });
    Chunk result = own;
    add_scaled(result, boundaries.scale_for(taken), change);
    MIPGRAD_UNROLL
    for (int c = 0; c < Colours::kChunk; ++c) {  // Against rounding. NaN stays.
      result[c] = math::max(least[c], math::min(most[c], result[c]));
    }
    return result;
  }
};

/// The gradient of a pixel's colour before blending.
template <int Chunk, class Real>
MIPGRAD_INLINE Values<Real, Chunk> unblended_gradient(const Boundaries<Real>& boundaries,
                                                      const Image<const Real>& grad_output,
                                                      const Pixel& p, int first) {
  const Values<Real, Chunk> own = grad_output.template load<Chunk>(p, first);
  const Sides sides = boundaries.sides(p);
  if ((sides.taking | sides.giving) == 0) return own;
  Values<Real, Chunk> sum{};
  add_scaled(sum, math::max(1 - boundaries.taken_of(p, sides), Real(0)), own);
  boundaries.for_each_side(p, sides, sides.giving, [&](const Side& side) MIPGRAD_INLINE_LAMBDA {
    const Real share = boundaries.shares[side.segment];
    const Values<Real, Chunk> other = grad_output.template load<Chunk>(side.neighbour, first);
    if (share > 0) add_scaled(sum, share * boundaries.scale_of(side.neighbour), other);
  });
  return sum;
}

/// How the image changes as its boundaries move.
template <class Colours>
struct BoundaryGradient {
  using Real = typename Colours::Real;

  MeshJob mesh;
  Boundaries<Real> boundaries;
  Colours colours;
  Image<const Real> grad_output;
  Real boost = 1, most_leverage = 0;

  /// Calls `add` as math::Crossing::pull_back() does, for the segment that starts at `p`.
  template <class Add>
  MIPGRAD_INLINE void pull_back(const Pixel& p, int axis, const Add& add) const {
    const std::int64_t segment = 2 * boundaries.extent.index(p) + axis;
    const Pixel next = p.moved(axis, 1);
    const Pixel holder = boundaries.flags[segment / 2] >> axis & kLiesInEnd ? next : p;
    Real step = 0;
    for (int first = 0; first < grad_output.channels.count; first += Colours::kChunk) {
      step += dot(grad_output.template load<Colours::kChunk>(holder, first),
                  colours.load(p, first) - colours.load(next, first));
    }
    if (step == 0) return;
    const MeshInImage<Real> triangles{mesh, p.image};
    const math::Crossing crossing(triangles, boundaries.records[segment],
                                  segment_from<Real>(mesh.viewport, p, axis));
    // Where a pixel's shares had to be scaled down, the true gradient is still the whole one.
    crossing.pull_back(triangles, boost * step * crossing.weight(),
                       boost * step * (crossing.distance() - Real(0.5)), most_leverage, add);
  }
};

template <class Colours>
struct ScatterBoundaryGradient {
  static constexpr bool kMayBePlain = Colours::kMayBePlain;
  static constexpr int kChunk = Colours::kChunk;
  static constexpr int kWarps = 16;
  using Real = typename Colours::Real;

  BoundaryGradient<Colours> gradient;
  VertexSums<Real> positions;

  template <class Visit>
  MIPGRAD_INLINE void layouts(Visit& visit) {
    visit(gradient.mesh);
    gradient.colours.layouts(visit);
    visit(gradient.grad_output.channels);
    visit(positions);
  }

  MIPGRAD_INLINE unsigned select(const Pixel& p) const {
    const unsigned flags = gradient.boundaries.flags[gradient.boundaries.extent.index(p)];
    return flags & ~(gradient.boundaries.thin.are_cut() ? flags / kHasThinPart : 0) &
           Sides::kStarting;
  }

  MIPGRAD_INLINE void operator()(const Pixel& p, int axis, int copy) const {
    gradient.pull_back(
        p, axis, [&](int triangle, const math::Triangle<Real>& g, bool) MIPGRAD_INLINE_LAMBDA {
          positions.add_positions(copy, gradient.mesh, p.image, triangle, g);
        });
  }
};

}  // namespace mipgrad::kernels
