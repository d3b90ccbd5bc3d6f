// What lies on the segments between neighbouring pixels' centres, and so what each pixel takes of
// others' colours. Segment 2 i + axis runs from pixel i to the next in its row or column.
//
// An ordinary segment has at most one boundary. One that a thin part crosses is replaced by one
// or two lines beside it, which are cut into steps: see render/thin_parts.h.
#pragma once

#include <mipgrad/math/boundary.h>

#include "antialias/antialias.h"
#include "raster/bits.h"
#include "runtime/bytes.h"

namespace mipgrad::kernels {

/// A pixel's flags, for its segment along axis 0. Those for axis 1 are the next bits up.
inline constexpr unsigned kHasBoundary = 1, kHasThinPart = 4, kLiesInEnd = 16;

/// How a thin segment is sampled.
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
    return {1, 2};
  }
  /// Without room for the coarsest cutting, they are treated as ordinary segments.
  MIPGRAD_INLINE bool are_cut() const { return *count * std::int64_t{3} <= room; }
  MIPGRAD_INLINE int slots() const { return are_cut() ? *count : 0; }

  MIPGRAD_INLINE Sample* line(const Cutting& cut, std::int64_t slot, int index) const {
    return samples + slot * cut.samples() + index * (cut.steps + 1);
  }
};

/// Sets of a pixel's four segments. Bit `axis` is one that starts in it, and 8 up one that ends.
struct Sides {
  static constexpr int kAtEnd = 8;
  static constexpr unsigned kStarting = 3, kAll = kStarting | kStarting << kAtEnd;

  unsigned taking;  ///< They show something else in a share of the pixel.
  unsigned giving;  ///< They show the pixel in a share of its neighbour.
  unsigned cut;     ///< Those of `taking` that are cut into steps.

  MIPGRAD_INLINE static Sides of(unsigned flags_around, bool thin_are_cut) {
    const unsigned cut = thin_are_cut ? flags_around / kHasThinPart & kAll : 0;
    const unsigned whole = flags_around & kAll & ~cut;
    const unsigned within = flags_around / kLiesInEnd ^ kStarting;
    return {(whole & within) | cut, whole & ~within, cut};
  }
};

/// One of them, as that pixel sees it.
struct Side {
  Pixel neighbour;
  int axis;
  bool at_end;
  std::int64_t segment;
  bool is_cut;
};

template <class Real>
struct Boundaries {
  Extent extent;
  /// For each segment whose flags say so: its boundary, or in `first` its slot.
  math::Boundary* records;
  /// And the share of a pixel that it takes: the boundary's weight × its distance from the middle,
  /// or half the weight of the lines.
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

  /// The pixel's flags, and Sides::kAtEnd bits up those of the segments that end in it. Mostly 0.
  MIPGRAD_INLINE unsigned flags_around(const Pixel& p) const {
    constexpr unsigned kAlongRow = kHasBoundary | kHasThinPart | kLiesInEnd;
    const std::uint8_t* own = flags + extent.index(p);
    const unsigned left = p.column > 0 ? own[-1] : 0, above = p.row > 0 ? own[-extent.width] : 0;
    return *own | ((left & kAlongRow) | (above & kAlongRow << 1)) << Sides::kAtEnd;
  }

  MIPGRAD_INLINE Sides sides(const Pixel& p) const {
    const unsigned around = flags_around(p);
    return around == 0 ? Sides{} : Sides::of(around, thin.are_cut());
  }

  /// Calls visit(Side) for `chosen`, some of the pixel's `sides`.
  template <class Visit>
  MIPGRAD_INLINE void for_each_side(const Pixel& p, const Sides& sides, unsigned chosen,
                                    const Visit& visit) const {
    MIPGRAD_DONT_UNROLL
    for (; chosen != 0; chosen &= chosen - 1) {
      const int bit = lowest_bit(chosen), axis = bit % 2;
      const bool at_end = bit >= Sides::kAtEnd;
      const Pixel neighbour = p.moved(axis, at_end ? -1 : 1);
      visit(Side{neighbour, axis, at_end, 2 * extent.index(at_end ? neighbour : p) + axis,
                 (sides.cut >> bit & 1) != 0});
    }
  }

  /// The sum of what a pixel's sides take of it.
  MIPGRAD_INLINE Real taken_of(const Pixel& p, const Sides& sides) const {
    const Real* own = shares + 2 * extent.index(p);
    const auto share = [&](int bit, std::int64_t offset) MIPGRAD_INLINE_LAMBDA {
      return (sides.taking >> bit & 1) != 0 ? own[offset] : Real(0);
    };
    return share(0, 0) + share(1, 1) + share(Sides::kAtEnd, -2) +
           share(Sides::kAtEnd + 1, 1 - 2 * std::int64_t{extent.width});
  }

  /// What scales those shares so that they take no more than the whole pixel.
  MIPGRAD_INLINE static Real scale_for(Real taken) { return taken > 1 ? 1 / taken : 1; }
  MIPGRAD_INLINE Real scale_of(const Pixel& p) const {
    const Sides around = sides(p);
    const unsigned but_one = around.taking & (around.taking - 1);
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
