// Separable resampling of one tile per block, with the half-done result in shared memory.
//
// A tile's row is a run of pixels with a few channels each, flattened into columns. Blending rows
// moves four columns at a time, while filtering along a row has to gather. So the larger tensor is
// only ever touched by the blend, and there is one kernel for each order of the two steps.
#pragma once

#include "common/weight_table.h"
#include "cuda/volume_walk.cuh"

namespace mipgrad::cuda {

template <class T>
struct ResampleJob {
  Volume<const T> source;
  Volume<T> target;
  kernels::WeightTable<RealOf<T>> depth, height, width;
  Write write;
};

struct ResampleTiles {
  Divisor channels;  ///< In a tile's pixel.
  int rows, pixels;  ///< Of targets in a tile.
  int lane_bits;     ///< log2 of the threads along a row in the blend.
  int group_span;    ///< When shrinking: the most source rows that a group of target rows reads,
  int first_mask;    ///< and what rounds the first source pixel down to a whole quad.

  __device__ __forceinline__ Voxel first_of(Voxel tile) const {
    return {tile.n, tile.c * channels.value, tile.z, tile.y * rows, tile.x * pixels};
  }

  /// The element in a column of the row that starts at `first`.
  __device__ __forceinline__ Voxel column_of(Voxel first, int column) const {
    first.c += channels.take(column);
    first.x += column;
    return first;
  }
};

template <class Real>
using Quad = math::Values<Real, 4>;

template <class Real>
__device__ __forceinline__ void add_scaled(Quad<Real>& sums, Real weight, const Quad<Real>& quad) {
#pragma unroll
  for (int k = 0; k < 4; ++k) sums[k] += weight * quad[k];
}

/// The four columns that one thread moves in a blend. Unless they are `Packed`, they lie a row of
/// threads apart, so that a warp still reads and writes whole lines.
template <class T, bool Packed>
struct QuadColumns {
  static constexpr int kPointers = Packed ? 1 : 4;
  T* pointer[kPointers];  ///< In row 0 of slice first.z, or null past `end_x` or the channels.

  __device__ __forceinline__ static int column(int quad, int k, int quads) {
    return Packed ? 4 * quad + k : quad + k * quads;
  }

  __device__ __forceinline__ void locate(const Volume<T>& volume, const ResampleTiles& tiles,
                                         Voxel first, int end_x, int quad, int quads) {
    first.y = 0;
#pragma unroll
    for (int k = 0; k < kPointers; ++k) {
      const Voxel at = tiles.column_of(first, column(quad, k, quads));
      pointer[k] = at.x < end_x && at.c < volume.size.c ? volume.at(at) : nullptr;
    }
  }

  __device__ __forceinline__ bool any() const {
    if constexpr (Packed) return pointer[0];
    return pointer[0] || pointer[1 % kPointers] || pointer[2 % kPointers] || pointer[3 % kPointers];
  }

  /// Only where any() holds.
  __device__ __forceinline__ Quad<RealOf<T>> load(std::int64_t offset) const {
    if constexpr (Packed) {
      return kernels::load_packed<4>(pointer[0] + offset);
    } else {
      Quad<RealOf<T>> quad;
#pragma unroll
      for (int k = 0; k < 4; ++k) quad[k] = math::widen(pointer[k] ? pointer[k][offset] : T{});
      return quad;
    }
  }

  __device__ __forceinline__ void put(std::int64_t offset, const Quad<RealOf<T>>& quad,
                                      Write write) const {
#pragma unroll
    for (int k = 0; k < kPointers; ++k) {
      if (pointer[k] == nullptr) continue;
      if constexpr (Packed) {
        put_packed(pointer[k] + offset, quad, write);
      } else {
        kernels::put(pointer[k] + offset, quad[k], write);
      }
    }
  }
};

/// Filtered source rows that a growing tile holds, in elements.
inline constexpr int kGrowCapacity = 6144;
/// Quads per thread in its blend, which share the loads of their weights.
inline constexpr int kGrowQuads = 2;

/// Resamples the source rows of a tile in depth and width. A thread keeps to one column and takes
/// several rows at once, for loads in flight and fewer loads of weights.
template <class T>
__device__ __forceinline__ void filter_source_rows(const ResampleJob<T>& job,
                                                   const ResampleTiles& tiles, Voxel first,
                                                   int end_x, math::Window rows,
                                                   RealOf<T>* filtered) {
  using Real = RealOf<T>;
  constexpr int kRows = 6;
  const int column_bits = tiles.lane_bits + 3;
  const int column = threadIdx.x & ((1 << column_bits) - 1);
  const Voxel at = tiles.column_of(first, column);
  if (at.x >= end_x || at.c >= job.target.size.c) return;
  const math::Window slices = job.depth.windows[at.z], taps = job.width.windows[at.x];
  const T* const corner = job.source.at({at.n, at.c, slices.first, rows.first, taps.first});
  for (int top = (threadIdx.x >> column_bits) * kRows; top < rows.size();
       top += kRows << (kBlockBits - column_bits)) {
    Real sums[kRows] = {};
#pragma unroll 1
    for (int z = 0; z < slices.size(); ++z) {
      const Real slice_weight = job.depth.weight(at.z, z);
      const T* pixel = corner + z * job.source.stride[kDepth];
      const Real* weights = job.width.weights_of(at.x);
#pragma unroll 1
      for (int left = taps.size(); left > 0; --left) {
        const Real weight = slice_weight * *weights;
#pragma unroll
        for (int r = 0; r < kRows; ++r) {
          const int row = math::min(top + r, rows.size() - 1);
          sums[r] += weight * math::widen(*stepped(pixel, row, job.source.stride[kHeight]));
        }
        pixel += job.source.stride[kWidth];
        weights += job.width.tap_stride;
      }
    }
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
      if (top + r < rows.size()) filtered[((top + r) << column_bits) + column] = sums[r];
    }
  }
}

/// For targets with more rows than their source: filters source rows, then blends them.
template <class T, bool Packed>
__global__ void __launch_bounds__(kBlockThreads)
    grow_kernel(const __grid_constant__ ResampleJob<T> job,
                const __grid_constant__ ResampleTiles tiles,
                const __grid_constant__ VolumeWalk blocks) {
  using Real = RealOf<T>;
  using Columns = QuadColumns<T, Packed>;
  __shared__ kernels::Packed<Real, kGrowCapacity> filtered;
  const Voxel first = tiles.first_of(blocks[blockIdx.x]);
  const int end_y = math::min(first.y + tiles.rows, job.target.size.y);
  const int end_x = math::min(first.x + tiles.pixels, job.target.size.x);
  const math::Window rows = job.height.span(first.y, end_y);
  filter_source_rows(job, tiles, first, end_x, rows, filtered.items);

  const int lanes = 1 << tiles.lane_bits, lane = threadIdx.x & (lanes - 1);
  const int quads = kGrowQuads * lanes;
  Columns columns[kGrowQuads];
#pragma unroll
  for (int q = 0; q < kGrowQuads; ++q) {
    columns[q].locate(job.target, tiles, first, end_x, lane + q * lanes, quads);
  }
  __syncthreads();
  if (!columns[0].any()) return;
  for (int y = first.y + (threadIdx.x >> tiles.lane_bits); y < end_y;
       y += kBlockThreads >> tiles.lane_bits) {
    const math::Window taps = job.height.windows[y];
    const Real* weights = job.height.weights_of(y);
    const Real* row = filtered.items + (taps.first - rows.first) * 4 * quads;
    Quad<Real> sums[kGrowQuads] = {};
#pragma unroll 1
    for (int left = taps.size(); left > 0; --left) {
#pragma unroll
      for (int q = 0; q < kGrowQuads; ++q) {
        Quad<Real> quad;
        if constexpr (Packed) {
          quad = kernels::load_packed<4>(row + 4 * (lane + q * lanes));
        } else {
#pragma unroll
          for (int k = 0; k < 4; ++k) quad[k] = row[Columns::column(lane + q * lanes, k, quads)];
        }
        add_scaled(sums[q], *weights, quad);
      }
      row += 4 * quads;
      weights += job.height.tap_stride;
    }
#pragma unroll
    for (int q = 0; q < kGrowQuads; ++q) {
      columns[q].put(y * job.target.stride[kHeight], sums[q], job.write);
    }
  }
}

/// Target rows that one thread of a shrinking tile blends at once, loading each source row once.
inline constexpr int kShrinkGroup = 4;
/// Source rows, summed over its groups, that a shrinking tile holds weights for.
inline constexpr int kShrinkSpan = 256;

/// Where a column of a group of rows is kept. The skew keeps strides of 2 and 4 off each other's
/// banks.
__device__ __forceinline__ int skewed(int column) { return column + (column >> 3); }

/// Blends `rows` of each slice into a group of target rows, given each row's four weights.
template <class T, bool Packed>
__device__ __forceinline__ void blend_source_rows(const ResampleJob<T>& job,
                                                  const QuadColumns<const T, Packed>& columns,
                                                  int z, int slices, math::Window rows,
                                                  const RealOf<T>* weights,
                                                  Quad<RealOf<T>> (&sums)[kShrinkGroup]) {
  using Real = RealOf<T>;
  constexpr int kInFlight = Packed && sizeof(T) < 8 ? 5 : 2;
  const std::int64_t row_stride = job.source.stride[kHeight];
#pragma unroll 1
  for (int slice = 0; slice < slices; ++slice) {
    const Real slice_weight = job.depth.weight(z, slice);
    const std::int64_t origin = slice * job.source.stride[kDepth] + rows.first * row_stride;
#pragma unroll 1
    for (int top = 0; top < rows.size(); top += kInFlight) {
      Quad<Real> quads[kInFlight];
#pragma unroll
      for (int r = 0; r < kInFlight; ++r) {
        const int row = math::min(top + r, rows.size() - 1);
        quads[r] = columns.load(origin + std::int64_t{row} * static_cast<int>(row_stride));
      }
#pragma unroll
      for (int r = 0; r < kInFlight; ++r) {
        if (top + r >= rows.size()) break;
        const Quad<Real> row_weights = kernels::load_packed<4>(weights + 4 * (top + r));
#pragma unroll
        for (int g = 0; g < kShrinkGroup; ++g) {
          // A row outside the window must not count even as 0 × infinity.
          if (row_weights[g] != 0) add_scaled(sums[g], slice_weight * row_weights[g], quads[r]);
        }
      }
    }
  }
}

/// For targets with fewer rows than their source: blends source rows, then filters the result.
/// Between the steps, a column's four rows lie together, so that each tap is one wide load.
template <class T, bool Packed>
__global__ void __launch_bounds__(kBlockThreads)
    shrink_kernel(const __grid_constant__ ResampleJob<T> job,
                  const __grid_constant__ ResampleTiles tiles,
                  const __grid_constant__ VolumeWalk blocks) {
  using Real = RealOf<T>;
  using Columns = QuadColumns<const T, Packed>;
  __shared__ kernels::Packed<Real, 4> all_weights[kShrinkSpan], blended[4 * kBlockThreads / 8 * 9];
  const int lanes = 1 << tiles.lane_bits, lane = threadIdx.x & (lanes - 1);
  const int group = threadIdx.x >> tiles.lane_bits, group_column = 4 * lanes * group;
  Voxel first = tiles.first_of(blocks[blockIdx.x]);
  first.y += kShrinkGroup * group;
  const int count = math::min(kShrinkGroup, job.target.size.y - first.y);
  const int end_x = math::min(first.x + tiles.pixels, job.target.size.x);
  const math::Window slices = job.depth.windows[first.z];
  const math::Window rows = count > 0 ? job.height.span(first.y, first.y + count) : math::Window{};
  math::Window pixels = job.width.span(first.x, end_x);
  pixels.first &= tiles.first_mask;

  Real* const weights = reinterpret_cast<Real*>(all_weights + group * tiles.group_span);
  const int g = lane % kShrinkGroup;
  const math::Window taps = g < count ? job.height.windows[first.y + g] : math::Window{};
  for (int i = lane; i < kShrinkGroup * rows.size(); i += lanes) {
    const int row = rows.first + i / kShrinkGroup;
    weights[i] = taps.holds(row) ? job.height.weight(first.y + g, row - taps.first) : 0;
  }
  Columns columns;
  columns.locate(job.source, tiles, {first.n, first.c, slices.first, 0, pixels.first}, pixels.end,
                 lane, lanes);
  __syncthreads();

  if (columns.any()) {
    Quad<Real> sums[kShrinkGroup] = {};
    blend_source_rows(job, columns, first.z, slices.size(), rows, weights, sums);
#pragma unroll
    for (int k = 0; k < 4; ++k) {
      blended[skewed(group_column + Columns::column(lane, k, lanes))] = {
          {sums[0][k], sums[1][k], sums[2][k], sums[3][k]}};
    }
  }
  __syncthreads();

  const int channels = tiles.channels.value;
  for (int column = lane; count > 0 && column < (end_x - first.x) * channels; column += lanes) {
    const Voxel at = tiles.column_of(first, column);
    if (at.c >= job.target.size.c) continue;
    const math::Window window = job.width.windows[at.x];
    const Real* weight = job.width.weights_of(at.x);
    int from = group_column + (window.first - pixels.first) * channels + at.c - first.c;
    Quad<Real> sums = {};
#pragma unroll 2
    for (int left = window.size(); left > 0; --left) {
      add_scaled(sums, *weight, kernels::load_packed<4>(blended[skewed(from)].items));
      from += channels;
      weight += job.width.tap_stride;
    }
    T* const target = job.target.at(at);
#pragma unroll
    for (int r = 0; r < kShrinkGroup; ++r) {
      if (r < count)
        kernels::put(stepped(target, r, job.target.stride[kHeight]), sums[r], job.write);
    }
  }
}

}  // namespace mipgrad::cuda
