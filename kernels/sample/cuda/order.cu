#include "sample/cuda/order.h"

#include "common/cuda/device.cuh"

namespace mipgrad::cuda {
namespace {

constexpr int kCellBits = 5, kCells = 1 << 2 * kCellBits;

/// The cell of the texture that a region's middle sample reads, numbered along a Z curve.
__device__ __forceinline__ int cell_of(const Regions& regions, const float2* uv, int column,
                                       int row) {
  const auto middle = [](int index, int bits, std::int64_t size) {
    return math::min((2 * std::int64_t{index} + 1) << (bits - 1), size - 1);
  };
  const float2 at = uv[middle(row, regions.height_bits, regions.rows) * regions.columns +
                       middle(column, regions.width_bits, regions.columns)];
  const auto x = static_cast<int>(math::modulo(at.x, 1.0f) * (1 << kCellBits));
  const auto y = static_cast<int>(math::modulo(at.y, 1.0f) * (1 << kCellBits));
  int cell = 0;
#pragma unroll
  for (int bit = 0; bit < kCellBits; ++bit)
    cell |= (x & 1 << bit) << bit | (y & 1 << bit) << (bit + 1);
  return cell;
}

__device__ __forceinline__ int sum_up_to_lane(int value) {
#pragma unroll
  for (unsigned apart = 1; apart < kWarpSize; apart *= 2) {
    const int below = __shfl_up_sync(kFullWarp, value, apart);
    if (threadIdx.x % kWarpSize >= apart) value += below;
  }
  return value;
}

/// A counting sort, by one block for each image and one thread for each cell.
__global__ void __launch_bounds__(kCells)
    order_kernel(const Regions regions, const float2* uv, ushort2* order) {
  __shared__ int starts[kCells], warp_totals[kWarpSize];
  const int count = regions.across * regions.down;
  uv += blockIdx.x * regions.rows * regions.columns;
  order += std::int64_t{blockIdx.x} * count;
  starts[threadIdx.x] = 0;
  __syncthreads();
#pragma unroll 2
  for (int i = threadIdx.x; i < count; i += kCells) {
    atomicAdd(&starts[cell_of(regions, uv, i % regions.across, i / regions.across)], 1);
  }
  __syncthreads();
  const int own = starts[threadIdx.x], in_warp = sum_up_to_lane(own);
  const unsigned lane = threadIdx.x % kWarpSize, warp = threadIdx.x / kWarpSize;
  if (lane == kWarpSize - 1) warp_totals[warp] = in_warp;
  __syncthreads();
  const int before_warp = sum_up_to_lane(warp_totals[lane]) - warp_totals[lane];
  starts[threadIdx.x] = __shfl_sync(kFullWarp, before_warp, warp) + in_warp - own;
  __syncthreads();
#pragma unroll 2
  for (int i = threadIdx.x; i < count; i += kCells) {
    const int column = i % regions.across, row = i / regions.across;
    order[atomicAdd(&starts[cell_of(regions, uv, column, row)], 1)] = make_ushort2(column, row);
  }
}

}  // namespace

std::shared_ptr<void> order_regions(const Context& context, const Regions& regions,
                                    std::int64_t images, const void* uv) {
  std::shared_ptr<void> order =
      context.allocate(images * regions.across * regions.down * sizeof(ushort2));
  launch(context, order_kernel, {static_cast<unsigned>(images), kCells}, regions,
         static_cast<const float2*>(uv), static_cast<ushort2*>(order.get()));
  return order;
}

}  // namespace mipgrad::cuda
