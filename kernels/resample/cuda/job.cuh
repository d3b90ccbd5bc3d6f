// What the two streaming resampling kernels share.
//
// Both treat a row as a run of pixels with their channels, flattened into columns. A thread keeps
// to four columns of the larger tensor and walks down its rows, moving each element once, with the
// few rows of the smaller tensor that overlap it in registers.
#pragma once

#include "common/cuda/volume_walk.cuh"
#include "common/dispatch.h"
#include "resample/resample.h"

namespace mipgrad::cuda {

/// The most rows of the smaller tensor that a row of the larger may overlap.
inline constexpr int kMostOverlap = 5;

/// Each returns false, having done nothing, if the job doesn't suit it.
bool resample_growing(const Context& context, const kernels::Resampling& job);
bool resample_shrinking(const Context& context, const kernels::Resampling& job);

template <class T>
struct ResampleJob {
  Strided<const T> source;
  Strided<T> target;
  kernels::WeightTable<RealOf<T>> depth, height, width;
  Write write;

  ResampleJob(const kernels::Resampling& job, const kernels::WeightTables<RealOf<T>>& tables)
      : source(job.source),
        target(job.target),
        depth(tables.axes[0]),
        height(tables.axes[1]),
        width(tables.axes[2]),
        write(job.write) {}
};

template <class Real>
using Quad = math::Values<Real, 4>;

/// A weight of 0 stands for a row outside the window, which must not count even as 0 × infinity.
template <class Real>
__device__ __forceinline__ void add_row(Quad<Real>& sums, Real weight, const Quad<Real>& row) {
#pragma unroll
  for (int k = 0; k < 4; ++k) {
    if (weight != 0) sums[k] += weight * row[k];
  }
}

template <int Taps, class Real>
__device__ __forceinline__ math::Values<Real, Taps> load_weights(
    const kernels::WeightTable<Real>& table, int target) {
  const Real* const first = table.weights_of(target);
  const auto head = kernels::load_packed<std::min(Taps, 4)>(first);
  math::Values<Real, Taps> weights;
#pragma unroll
  for (int k = 0; k < Taps; ++k) weights[k] = k < 4 ? head[k % 4] : k < table.pitch ? first[k] : 0;
  return weights;
}

/// Walks a window from a source that is a multiple of its size, and round to its first. Windows
/// that overlap then read a source at the same time, and only one of them from memory.
class TapOrder {
 public:
  __device__ __forceinline__ explicit TapOrder(math::Window window)
      : size_(math::max(window.size(), 1)), behind_(unsigned(window.first) % size_) {}

  /// For turns from 0 to the window's size.
  __device__ __forceinline__ int operator[](int turn) const {
    return turn - behind_ + (turn < behind_ ? size_ : 0);
  }

 private:
  int size_, behind_;
};

/// Calls body(Int<Taps>{}) for the least unrolled number of taps that is enough. Doubles have one
/// kernel for all.
template <class T, class Body>
void with_taps(int taps, const Body& body) {
  if constexpr (sizeof(T) < 8) {
    if (taps <= 1) return body(Int<1>{});
    if (taps == 2) return body(Int<2>{});
    if (taps <= 4) return body(Int<4>{});
  }
  body(Int<kMostOverlap>{});
}

/// Whether the bytes between any two elements of a row fit in 32 bits, if pixels have this many
/// channels, and so do those between rows.
inline bool has_short_rows(const ConstView& volume, std::int64_t channels) {
  const std::int64_t extent = (channels - 1) * std::abs(volume.strides[kChannel]) +
                              volume.shape[kWidth] * std::abs(volume.strides[kWidth]);
  return extent * size_of(volume.dtype) < 1u << 31 && kernels::has_short_strides(volume);
}

}  // namespace mipgrad::cuda
