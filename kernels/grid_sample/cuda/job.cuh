// What grid_sample's CUDA kernels are given, and what they are compiled for.
#pragma once

#include "common/dispatch.h"
#include "grid_sample/cuda/point.cuh"
#include "grid_sample/grid_sample.h"

namespace mipgrad::cuda {

/// A volume with one pixel for each point.
template <class T>
struct PerPoint : Strided<T> {
  bool packed = false;  ///< Whether a pixel's channels move `pack` at a time.

  PerPoint() = default;
  template <class Void>
  PerPoint(const BasicView<Void>& view, int pack) : Strided<T>(view) {
    const std::int64_t bytes = pack * size_of(view.dtype);
    const std::int64_t steps = this->image | this->slice | this->row | this->pixel;
    packed = pack % 2 == 0 && view.strides[kChannel] == 1 &&
             (reinterpret_cast<std::intptr_t>(view.data) | steps) % bytes == 0;
  }
};

/// A grid or its gradient: of the storage type T, or of the arithmetic type if it is `wide`.
template <class T, class Void>
struct GridVolume : PerPoint<Void> {
  bool wide = false;

  GridVolume() = default;
  explicit GridVolume(const BasicView<Void>& view)
      : PerPoint<Void>(view, static_cast<int>(view.shape[kChannel])),
        wide(view.dtype != dtype_of<T>()) {}

  /// Calls body(pointer to a point's first coordinate).
  template <class Body>
  __device__ __forceinline__ void with_point(Void* point, const Body& body) const {
    const auto visit = [&]<class Stored>(Stored) {
      body(static_cast<std::conditional_t<std::is_const_v<Void>, const Stored*, Stored*>>(point));
    };
    sizeof(T) == 2 && wide ? visit(RealOf<T>{}) : visit(T{});
  }
};

template <class T>
struct GridJob {
  Strided<const T> input;
  GridVolume<T, const void> grid;
  math::GridAxis axes[3];  ///< x, y, z.

  explicit GridJob(const kernels::GridSampling& job) : grid(job.grid) {
    // An axis of one element may have any stride, but a box needs aligned addresses even past it.
    ConstView volume = job.input;
    for (int axis = 0; axis < volume.rank(); ++axis) {
      if (volume.shape[axis] == 1) volume.strides[axis] = 0;
    }
    input = volume;
    for (int a = 0; a < 3; ++a) {
      axes[a] = job.options.axis(a, static_cast<int>(job.input.shape[kWidth - a]));
    }
  }
};

template <class Storage, int Dimensions, int Width, Grouping kChannels, bool kBoxed>
struct GridVariant {
  static constexpr int kDimensions = Dimensions, kWidth = Width;
  /// Whether a stencil has so many texels that its kernels need more registers.
  static constexpr bool kIsHeavy = Dimensions == 3 ? Width > 1 : Width > 2;
  static constexpr Grouping kGrouping = kChannels;
  static constexpr bool kHasPlanes = kGrouping == Grouping::planes;
  static constexpr bool kHasTriples = kGrouping == Grouping::triples;
  static constexpr bool kHasQuads = kGrouping == Grouping::quads;
  /// A volume's box is so much larger that only two of its planes fit.
  static constexpr int kSize = kHasQuads ? 4 : kBoxed && Dimensions == 3 ? 2 : 3;

  using T = Storage;
  using Real = RealOf<T>;
  using Group = ChannelGroup<T, kGrouping, kSize>;
  using Values = typename Group::Values;
  using Stencil = PointStencil<Dimensions, Width, Real>;
};

inline Grouping grouping_of(const ConstView& volume) {
  if (packs_channels(volume)) return Grouping::quads;
  const bool is_rgb =
      volume.shape[kChannel] == 3 && volume.strides[kChannel] == 1 && volume.strides[kWidth] == 3;
  return is_rgb ? Grouping::triples : Grouping::planes;
}

/// Calls body(GridVariant{}), with this grouping or else with planes.
template <class T, bool kBoxed, class Body>
void with_grid_variant(const kernels::GridSampling& job, Grouping grouping, const Body& body) {
  with_filter_width(job.options.filter, [&]<int Width>(Int<Width>) {
    const auto with_group = [&]<int Dimensions>(Int<Dimensions>) {
      if constexpr (sizeof(T) < 8) {  // Doubles are wide enough alone.
        if (grouping == Grouping::quads)
          return body(GridVariant<T, Dimensions, Width, Grouping::quads, kBoxed>{});
        if constexpr (Dimensions == 2) {
          if (grouping == Grouping::triples)
            return body(GridVariant<T, 2, Width, Grouping::triples, kBoxed>{});
        }
      }
      body(GridVariant<T, Dimensions, Width, Grouping::planes, kBoxed>{});
    };
    if constexpr (Width < 4) {
      if (job.grid.shape[kChannel] == 3) return with_group(Int<3>{});
    }
    with_group(Int<2>{});
  });
}

}  // namespace mipgrad::cuda
