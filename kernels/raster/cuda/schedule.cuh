// The GPU's Schedule: see raster/schedule.h.
#pragma once

#include <algorithm>
#include <climits>

#include "raster/schedule.h"
#include "rasterize/cuda/draw.cuh"

namespace mipgrad::cuda {

using kernels::Adder;

inline constexpr int kPixelRows = 8, kRunWarps = 4;

/// A block is a warp wide. Its place in the grid is (column, row, image).
template <class Stage, bool kScatters>
__global__ void __launch_bounds__(kWarpSize* kPixelRows)
    pixel_kernel(const __grid_constant__ Stage stage, Extent extent, int first_image) {
  const Pixel p{static_cast<int>(first_image + blockIdx.z),
                static_cast<int>(blockIdx.y * kPixelRows + threadIdx.y),
                static_cast<int>(blockIdx.x * kWarpSize + threadIdx.x)};
  if (p.row >= extent.height || p.column >= extent.width) return;
  if constexpr (kScatters) {
    stage(p, 0);
  } else {
    stage(p);
  }
}

template <class Stage>
__global__ void __launch_bounds__(128) listed_kernel(const __grid_constant__ Stage stage) {
  const std::int64_t count = stage.count();
  for (std::int64_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count;
       i += std::int64_t{gridDim.x} * blockDim.x) {
    stage(i, 0);
  }
}

/// Leaves the sum of each stretch of lanes with one triangle in its first lane, and says if this
/// lane is such a first one.
template <class Real, class Sums>
__device__ __forceinline__ bool sum_stretches(int triangle, Sums& sums) {
  constexpr int kCount = sizeof(Sums) / sizeof(Real);
  const int lane = threadIdx.x;
  const bool first = __shfl_up_sync(kFullWarp, triangle, 1) != triangle || lane == 0;
  const unsigned later_firsts = __ballot_sync(kFullWarp, first || triangle < 0) >> lane >> 1;
  const int following = later_firsts != 0 ? __ffs(later_firsts) - 1 : kWarpSize - 1 - lane;
  auto values = math::bit_cast<math::Values<Real, kCount>>(sums);
#pragma unroll 1
  for (int apart = 1; __ballot_sync(kFullWarp, apart <= following) != 0; apart *= 2) {
#pragma unroll
    for (int k = 0; k < kCount; ++k) {
      const Real term = __shfl_down_sync(kFullWarp, values[k], apart);
      if (apart <= following) values[k] += term;
    }
  }
  sums = math::bit_cast<Sums>(values);
  return first;
}

/// A thread walks `rows` pixels down a column, so that its warp's loads coalesce.
template <class Stage>
__global__ void __launch_bounds__(kWarpSize* kRunWarps)
    run_kernel(const __grid_constant__ Stage stage, Extent extent, int first_image, int rows) {
  const int top = (blockIdx.y * kRunWarps + threadIdx.y) * rows;
  const int end = math::min(top + rows, extent.height);
  Pixel p{static_cast<int>(first_image + blockIdx.z), top,
          static_cast<int>(blockIdx.x * kWarpSize + threadIdx.x)};
  if (top >= end) return;
  const bool inside = p.column < extent.width;
#pragma unroll 1
  for (int part = 0; part < stage.parts(); ++part) {
    typename Stage::Sums sums{};
    p.row = top;
    int next = inside ? stage.triangle(p) : kNoTriangle;
#pragma unroll 1
    for (; p.row < end; ++p.row) {
      const int triangle = next;
      const bool last = p.row + 1 == end;
      if (inside && !last) next = stage.triangle(p.moved(1, 1));
      if (inside) stage.add(p, triangle, part, sums);
      const bool ends =
          last ? sum_stretches<typename Stage::Real>(triangle, sums) : next != triangle;
      if (ends && triangle >= 0) {
        stage.flush(p.image, triangle, part, sums, 0);
        sums = {};
      }
    }
  }
}

template <class Stage>
__global__ void __launch_bounds__(128)
    triangle_kernel(const __grid_constant__ Stage stage, int count, int first_image) {
  constexpr int kLongestAlone = 8;
  const int image = first_image + blockIdx.y, lane = threadIdx.x % kWarpSize;
  const int own = blockIdx.x * blockDim.x + threadIdx.x;
  int triangle = own;
  kernels::Share share{1, kLongestAlone, 0, 1};
  unsigned left = 0;
  for (bool alone = true;; alone = false) {
    const bool has_long = triangle < count && stage(image, triangle, share);
    if (alone) left = __ballot_sync(kFullWarp, has_long);
    if (left == 0) return;
    triangle = own - lane + __ffs(left) - 1;
    left &= left - 1;
    share = {kLongestAlone + 1, INT_MAX, lane, kWarpSize};
  }
}

struct Schedule {
  template <class Stage>
  static void pixels(const Context& context, const Extent& extent, const Stage& stage) {
    launch_pixels<false>(context, extent, stage);
  }

  template <class Stage>
  static void scatter(const Context& context, const Extent& extent, const Adder&,
                      const Stage& stage) {
    launch_pixels<true>(context, extent, stage);
  }

  template <class Stage>
  static void listed(const Context& context, std::int64_t most, const Adder*, const Stage& stage) {
    constexpr std::int64_t kMostBlocks = 2048;
    const auto blocks = static_cast<unsigned>(std::min(divide_up(most, 128), kMostBlocks));
    launch(context, listed_kernel<Stage>, {blocks, 128}, stage);
  }

  template <class Stage>
  static void runs(const Context& context, const Extent& extent, const Adder&, const Stage& stage) {
    // Long runs mean few atomics, while there are threads enough to fill the device.
    constexpr std::int64_t kEnoughThreads = 1 << 19, kLongestRun = 16;
    const auto rows = static_cast<int>(
        std::clamp<std::int64_t>(extent.pixels() / kEnoughThreads, 2, kLongestRun));
    for_image_groups(extent.images, kMostImages, [&](int first, unsigned images) {
      const dim3 blocks(blocks_for(extent.width, kWarpSize),
                        blocks_for(extent.height, rows * kRunWarps), images);
      launch(context, run_kernel<Stage>, {blocks, {kWarpSize, kRunWarps}}, stage, extent, first,
             rows);
    });
  }

  template <class Stage>
  static void triangles(const Context& context, int images, int count, const Stage& stage) {
    if (count == 0) return;
    for_image_groups(images, kMostImages, [&](int first, unsigned group) {
      launch(context, triangle_kernel<Stage>, {{blocks_for(count, 128), group}, 128}, stage, count,
             first);
    });
  }

  template <class Target>
  static void draw(const Context& context, const Drawing& drawing, const Target& target) {
    draw_triangles(context, drawing, {}, target, DrawToTarget<Target>{target});
  }

 private:
  template <bool kScatters, class Stage>
  static void launch_pixels(const Context& context, const Extent& extent, const Stage& stage) {
    for_image_groups(extent.images, kMostImages, [&](int first, unsigned images) {
      const dim3 blocks(blocks_for(extent.width, kWarpSize), blocks_for(extent.height, kPixelRows),
                        images);
      launch(context, pixel_kernel<Stage, kScatters>, {blocks, {kWarpSize, kPixelRows}}, stage,
             extent, first);
    });
  }
};

}  // namespace mipgrad::cuda
