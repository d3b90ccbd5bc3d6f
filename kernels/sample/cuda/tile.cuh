// Which sample and channels a thread of the sampler's CUDA kernels takes.
#pragma once

#include "runtime/parallel.h"
#include "sample/cuda/order.h"
#include "sample/cuda/variant.cuh"

namespace mipgrad::cuda {

/// The order of the block's image.
template <class V>
struct ImageOrder {
  const unsigned* entries = nullptr;
  Ordered kind = Ordered::nothing;

  __device__ __forceinline__ explicit ImageOrder(const Tiling& tiling) {
    if (!V::kTakesOrder || tiling.order == nullptr) return;
    entries = tiling.order + blockIdx.z * std::size_t{tiling.order_stride} + 1;
    kind = static_cast<Ordered>(__ldg(entries - 1));
  }

  /// The column and row of the tile that the block takes if its blockIdx.y is `y`.
  __device__ __forceinline__ uint2 tile(const Tiling& tiling, unsigned y) const {
    if (kind != Ordered::tiles) return {blockIdx.x, y};
    const unsigned entry = __ldg(entries + y * gridDim.x + blockIdx.x);
    return {entry & ((1 << tiling.column_bits) - 1), entry >> tiling.column_bits};
  }
};

template <class V>
struct ThreadPlace {
  std::int64_t sample;
  int image;  // In a set, locate() makes this the texture.
  int channels, lane_bits, first_channel;
  bool active;
  ImageOrder<V> order;

  __device__ __forceinline__ explicit ThreadPlace(const Tiling& tiling)
      : image(static_cast<int>(tiling.first_image + blockIdx.z)),
        channels(V::kOneGroup ? V::kGroupSize : tiling.channels),
        lane_bits(V::kSharesSamples ? tiling.lane_bits : 0),
        order(tiling) {
    const unsigned lane = threadIdx.x % kWarpSize, warp = threadIdx.x / kWarpSize;
    const unsigned slot = lane >> lane_bits, patch = patch_bits(lane_bits);
    const unsigned down = warp >> tiling.across_bits, across = warp - (down << tiling.across_bits);
    const uint2 tile = order.tile(tiling, blockIdx.y);
    const unsigned column =
        (tile.x << tiling.width_bits) + (across << patch) + (slot & ((1 << patch) - 1));
    const unsigned row =
        (tile.y << tiling.height_bits) + (down << (5 - lane_bits - patch)) + (slot >> patch);
    unsigned index = row * tiling.columns + column;
    active = (column < tiling.columns) & (index < tiling.count);
    if (order.kind == Ordered::samples) {
      const unsigned block = blockIdx.y * gridDim.x + blockIdx.x;
      const unsigned turn = block * (kSampleThreads >> lane_bits) + (threadIdx.x >> lane_bits);
      active = turn < tiling.count;
      index = __ldg(order.entries + (active ? turn : 0));
    }
    sample = tiling.first_sample + blockIdx.z * tiling.per_image + index;
    first_channel = 4 * (lane & ((1 << lane_bits) - 1));
  }
};

inline constexpr std::int64_t kGridLimit = 65535;

/// Calls launch_part(tiling, shape) until all tiles are covered: a grid's sides are limited, and so
/// are 32-bit indices.
template <class V, class LaunchPart>
void launch_tiles(const Context& context, const kernels::SampleJob& job, Pass pass,
                  const LaunchPart& launch_part) {
  Tiling tiling(job, V::kSharesSamples);
  const std::int64_t band = std::int64_t{tiling.columns} << tiling.height_bits;
  const std::int64_t most = band * std::min(kGridLimit, INT_MAX / band);
  for (std::int64_t image = 0; image < job.images; image += kGridLimit) {
    for (std::int64_t first = 0; first < tiling.per_image; first += most) {
      tiling.first_image = static_cast<int>(image);
      tiling.first_sample = image * tiling.per_image + first;
      tiling.count = std::min(tiling.per_image - first, most);
      const dim3 blocks(divide_up(tiling.columns, 1 << tiling.width_bits),
                        divide_up(tiling.count, band), std::min(job.images - image, kGridLimit));
      const std::shared_ptr<void> order =
          V::kTakesOrder ? find_order(context, job, pass, blocks, tiling) : nullptr;
      launch_part(tiling, LaunchShape{blocks, kSampleThreads});
    }
  }
}

}  // namespace mipgrad::cuda
