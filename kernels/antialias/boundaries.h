// What lies on the segments between neighbouring pixels' centres, and so what each pixel takes of
// others' colours. Segment 2 i + axis runs from pixel i to the next in its row or column.
//
// An ordinary segment has at most one boundary. One that a thin part crosses is replaced by one
// or two lines beside it, which are cut into steps: see render/thin_parts.h.
#pragma once

#include <mipgrad/math/boundary.h>

#include "antialias/antialias.h"
#include "runtime/bytes.h"

namespace mipgrad::kernels {

/// A pixel's flags, for its segment along axis 0. Those for axis 1 are the next bits up.
inline constexpr unsigned kHasBoundary = 1, kHasThinPart = 4;

/// How a thin segment is sampled. With no lines, it is treated as an ordinary one.
struct Cutting {
  int lines, steps;

  MIPGRAD_INLINE int samples() const { return lines * (steps + 1); }
  /// In quarters of a pixel, across the segment.
  MIPGRAD_INLINE int offset(int line) const { return lines == 1 ? 0 : 2 * line - 1; }
};

template <class Real>
struct ThinSegments {
  /// A sample, and the step to the next. A line's last has a distance of 1, and the line's weight.
  struct Sample {
    math::FragmentKey key;
    math::Boundary boundary;
    /// From the line's start to the boundary, or without one to the step's middle.
    Real distance;
    Real weight;
  };

  int* count = nullptr;
  std::int64_t room = 0;    ///< For so many samples.
  int* segments = nullptr;  ///< Of each slot.
  Sample* samples = nullptr;

  MIPGRAD_INLINE std::int64_t most_slots() const { return room / 3; }

  /// The finest for which there is room. The second line gains little, and so is the first to go.
  MIPGRAD_INLINE Cutting cutting() const {
    const std::int64_t wanted = *count;
    if (wanted * 18 <= math::min(room, Workspace::kSpareSamples + room / 8)) return {2, 8};
    if (wanted * 9 <= room) return {1, 8};
    if (wanted * 5 <= room) return {1, 4};
    return {wanted * 3 <= room ? 1 : 0, 2};
  }
  MIPGRAD_INLINE int slots() const { return cutting().lines > 0 ? *count : 0; }

  MIPGRAD_INLINE Sample* line(const Cutting& cut, std::int64_t slot, int index) const {
    return samples + slot * cut.samples() + index * (cut.steps + 1);
  }

  /// The mean of its lines'.
  MIPGRAD_INLINE Real weight(int slot) const {
    const Cutting cut = cutting();
    return (line(cut, slot, 0)[cut.steps].weight +
            line(cut, slot, cut.lines - 1)[cut.steps].weight) /
           2;
  }
};

/// One of a pixel's four segments, as that pixel sees it.
template <class Real>
struct Side {
  Pixel neighbour;
  int axis;
  bool at_end;  ///< Whether the pixel is at the segment's end.
  std::int64_t segment;
  /// The share of the pixel that shows something else, and of the neighbour that shows this pixel.
  Real taken, given;
  int slot;  ///< Negative unless the segment is cut into steps.
};

template <class Real>
struct Boundaries {
  Extent extent;
  /// For each segment whose flags say so: its boundary, or in `first` its slot.
  math::Boundary* records;
  /// And the boundary's weight × (its distance − ½).
  Real* shares;
  std::uint8_t* flags;
  ThinSegments<Real> thin;

  Boundaries(const Workspace& workspace) : extent(workspace.extent) {
    auto* next = static_cast<char*>(workspace.memory);
    const auto take = [&]<class T>(T*& array, std::int64_t count) {
      array = reinterpret_cast<T*>(next);
      next += count * sizeof(T);
    };
    const std::int64_t pixels = extent.pixels();
    take(records, 2 * pixels);
    take(shares, 2 * pixels);
    if (workspace.has_thin_parts) {
      thin.room = Workspace::samples(pixels);
      take(thin.samples, thin.room);
      take(thin.segments, thin.most_slots());
    }
    take(thin.count, 1);
    take(flags, pixels);
  }

  void clear(const Context& context) const {
    clear_bytes(context, thin.count, sizeof(int) + extent.pixels());
  }

  /// The flags of the pixel's segments, and above them of those that end in it. Mostly 0.
  MIPGRAD_INLINE unsigned flags_around(const Pixel& p) const {
    constexpr unsigned kAlongRow = kHasBoundary | kHasThinPart;
    const std::uint8_t* own = flags + extent.index(p);
    const unsigned left = p.column > 0 ? own[-1] : 0, above = p.row > 0 ? own[-extent.width] : 0;
    return *own | ((left & kAlongRow) | (above & kAlongRow << 1)) << 4;
  }

  MIPGRAD_INLINE bool is_cut(unsigned segment_flags) const {
    return (segment_flags & kHasThinPart) != 0 && thin.cutting().lines > 0;
  }

  /// Calls visit(Side) for each of a pixel's segments that has something on it.
  template <class Visit>
  MIPGRAD_INLINE void for_each_side(const Pixel& p, unsigned around, const Visit& visit) const {
    MIPGRAD_DONT_UNROLL
    for (int k = 0; k < 4; ++k) {
      const int axis = k % 2;
      const bool at_end = k >= 2;
      const unsigned bits = around >> (4 * at_end + axis);
      const bool cut = is_cut(bits);
      if (!cut && (bits & kHasBoundary) == 0) continue;
      const Pixel neighbour = p.moved(axis, at_end ? -1 : 1);
      const std::int64_t segment = 2 * extent.index(at_end ? neighbour : p) + axis;
      const int slot = cut ? records[segment].first : -1;
      const Real share = cut ? -thin.weight(slot) / 2 : at_end ? -shares[segment] : shares[segment];
      visit(Side<Real>{neighbour, axis, at_end, segment, math::max(-share, Real(0)),
                       math::max(share, Real(0)), slot});
    }
  }

  /// The sum of what a pixel's sides take of it.
  MIPGRAD_INLINE Real taken_of(const Pixel& p, unsigned around) const {
    Real sum = 0;
    for_each_side(p, around,
                  [&](const Side<Real>& side) MIPGRAD_INLINE_LAMBDA { sum += side.taken; });
    return sum;
  }

  /// What scales those shares so that they take no more than the whole pixel.
  MIPGRAD_INLINE static Real scale_for(Real taken) { return taken > 1 ? 1 / taken : 1; }
  MIPGRAD_INLINE Real scale_of(const Pixel& p) const {
    const unsigned around = flags_around(p), but_one = around & (around - 1);
    // A side takes at most a half.
    return (but_one & (but_one - 1)) == 0 ? 1 : scale_for(taken_of(p, around));
  }
};

template <class Real>
MIPGRAD_INLINE math::Segment<Real> segment_from(const math::Viewport& viewport, const Pixel& p,
                                                int axis) {
  return {viewport.centre<Real>(p.column, p.row), axis, 1};
}

}  // namespace mipgrad::kernels
