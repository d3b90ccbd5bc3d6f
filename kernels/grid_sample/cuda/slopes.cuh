// grid_sample's backward: the gradient of the grid.
#pragma once

#include "grid_sample/cuda/tile.cuh"

namespace mipgrad::cuda {

/// A group of channels' share of the gradient of a point's position.
template <class V, class Stencil, class Read, class Real = typename V::Real>
__device__ __forceinline__ math::Values<Real, 3> slopes_at(const Stencil& stencil, const Read& read,
                                                           const typename V::Values& gradient) {
  math::Values<Real, 3> slopes = {};
  const auto add_row = [&](int number, const auto& texels, const math::TexelWeight<Real>& weight) {
    Real row_value = 0, row_slope = 0;
#pragma unroll
    for (int i = 0; i < V::kWidth; ++i) {
      Real dot = gradient[0] * texels[i][0];
#pragma unroll
      for (int k = 1; k < V::kSize; ++k) dot += gradient[k] * texels[i][k];
      add_term(row_value, i, stencil.axes[0].weight[i] * dot);
      add_term(row_slope, i, stencil.axes[0].slope[i] * dot);
    }
    add_term(slopes[0], number, weight.value * row_slope);
    add_term(slopes[1], number, weight.slope_x * row_value);
    add_term(slopes[2], number, weight.slope_y * row_value);
  };
  stencil.read_rows(read, add_row);
  return slopes;
}

/// The gradients of a thread's positions, from the channels that it has taken.
template <class V>
struct PointSlopes {
  using Real = typename V::Real;
  static constexpr int kDimensions = V::kDimensions, kCount = kSteps * kDimensions;

  Real sums[kCount] = {};

  __device__ __forceinline__ void add(int step, const math::Values<Real, 3>& slopes) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      if (i / kDimensions == step) sums[i] += slopes[i % kDimensions];
    }
  }

  /// Leaves the totals with the first lane and warp of those that share a point. The whole block
  /// calls this, once each warp is done with its `own` shared memory, of `pitch` elements.
  __device__ __forceinline__ void total(const TiledJob<V>& job, Real* own, int pitch) {
    const PointTiles& tiles = job.tiles;
#pragma unroll 1
    for (int apart = 1; apart < 1 << job.lane_bits(); apart *= 2) {
#pragma unroll
      for (int i = 0; i < kCount; ++i) sums[i] += __shfl_xor_sync(kFullWarp, sums[i], apart);
    }
    if (V::kHasTriples || tiles.share_bits == 0) return;
    __syncwarp();
    own += threadIdx.x % kWarpSize;
#pragma unroll
    for (int i = 0; i < kCount; ++i) own[i * kWarpSize] = sums[i];
    __syncthreads();
#pragma unroll 1
    for (int other = 1; tiles.share() == 0 && other < 1 << tiles.share_bits; ++other) {
#pragma unroll
      for (int i = 0; i < kCount; ++i) sums[i] += own[other * pitch + i * kWarpSize];
    }
  }

  template <class T>
  __device__ __forceinline__ void store(const TiledJob<V>& job, const GridVolume<T, void>& grid,
                                        std::int64_t step_bytes, Write write,
                                        const ThreadPoints<V>& points) const {
    math::Values<Real, kDimensions> values[kSteps];
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      const int step = i / kDimensions, a = i % kDimensions;
      values[step][a] = sums[i] * math::grid_scale<Real>(job.axes[a]);
    }
    grid.with_point(grid.at(points.first), [&](auto* point) {
      const auto put_all = [&](const auto& put) {
#pragma unroll
        for (int step = 0; step < kSteps; ++step, point = shifted(point, step_bytes)) {
          if (step < points.count) put(values[step]);
        }
      };
      if (kDimensions == 2 && grid.packed && write == Write::overwrite)
        return put_all([&](const auto& slopes) { kernels::store_packed(point, slopes); });
      put_all([&](const auto& slopes) {
#pragma unroll
        for (int a = 0; a < kDimensions; ++a)
          kernels::put(shifted(point, a * grid.channel), slopes[a], write);
      });
    });
  }
};

}  // namespace mipgrad::cuda
