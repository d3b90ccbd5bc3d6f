// A counting sort in three launches: survey, count and place.
#include "sample/cuda/order.h"

#include <bit>
#include <climits>

#include "common/cuda/device.cuh"
#include "runtime/parallel.h"
#include "sample/bins.h"

namespace mipgrad::cuda {
namespace {

using kernels::SampleBins;

constexpr int kThreads = SampleBins::kSurveyed;
constexpr int kCellBits = 6, kCells = 1 << 2 * kCellBits;

/// blockIdx.y is the image.
struct Sort {
  SampleBins bins;
  Tiling tiling;
  uint2 tiles;  // Across and down.
  const float2* uv;
  // An order pays if the survey's means pass these.
  int least_far_probes;
  float least_texels;
  unsigned* counts;  // For each image: the bins', and then that of the blocks which have counted.
  unsigned counts_per_image;

  __device__ __forceinline__ std::int64_t first() const {
    return tiling.first_sample + blockIdx.y * tiling.per_image;
  }
  __device__ __forceinline__ unsigned* entries() const {
    return tiling.order + std::int64_t{blockIdx.y} * tiling.order_stride;
  }
  __device__ __forceinline__ Ordered kind() const { return static_cast<Ordered>(*entries()); }
  __device__ __forceinline__ unsigned* own_counts() const {
    return counts + std::int64_t{blockIdx.y} * counts_per_image;
  }
  __device__ __forceinline__ unsigned items(Ordered kind) const {
    return kind == Ordered::samples ? tiling.count : kind == Ordered::tiles ? tiles.x * tiles.y : 0;
  }

  /// The cell of the texture that a tile's middle sample reads, numbered along a Z curve.
  __device__ __forceinline__ int cell_of(unsigned column, unsigned row) const {
    const unsigned x = math::min((2 * column + 1) << (tiling.width_bits - 1), tiling.columns - 1);
    const unsigned y = (2 * row + 1) << (tiling.height_bits - 1);
    const float2 at = uv[first() + math::min(y * tiling.columns + x, tiling.count - 1)];
    const int u = SampleBins::cell(at.x, 1 << kCellBits),
              v = SampleBins::cell(at.y, 1 << kCellBits);
    int cell = 0;
#pragma unroll
    for (int bit = 0; bit < kCellBits; ++bit)
      cell |= (u & 1 << bit) << bit | (v & 1 << bit) << (bit + 1);
    return cell;
  }

  /// Calls visit(entry, its bin's count, the lanes that count with it as one, or 0). A warp has one
  /// bin where the image is empty, and so many atomics on it would queue.
  template <class Visit>
  __device__ __forceinline__ void for_each_item(Ordered kind, const Visit& visit) const {
    const unsigned count = items(kind);
#pragma unroll 1
    for (unsigned i = blockIdx.x * kThreads + threadIdx.x; i / kWarpSize * kWarpSize < count;
         i += gridDim.x * kThreads) {
      unsigned entry = i;
      int bin = -1;
      if (i < count && kind == Ordered::samples) {
        bin = bins.bin(first() + i);
      } else if (i < count) {
        const unsigned row = i / tiles.x, column = i - row * tiles.x;
        entry = row << tiling.column_bits | column;
        bin = cell_of(column, row);
      }
      const bool is_like_first = bin == __shfl_sync(kFullWarp, bin, 0);
      const unsigned like_first = __ballot_sync(kFullWarp, is_like_first);
      if (bin >= 0) visit(entry, own_counts() + bin, is_like_first ? like_first : 0);
    }
  }
};

__device__ __forceinline__ int sum_up_to_lane(int value) {
#pragma unroll
  for (unsigned apart = 1; apart < kWarpSize; apart *= 2) {
    const int below = __shfl_up_sync(kFullWarp, value, apart);
    if (threadIdx.x % kWarpSize >= apart) value += below;
  }
  return value;
}

/// The sums of `value` over the block's earlier threads, and over all of them.
__device__ __forceinline__ int2 sums_in_block(int value) {
  __shared__ int warp_totals[kThreads / kWarpSize];
  const unsigned lane = threadIdx.x % kWarpSize, warp = threadIdx.x / kWarpSize;
  const int in_warp = sum_up_to_lane(value);
  __syncthreads();
  if (lane == kWarpSize - 1) warp_totals[warp] = in_warp;
  __syncthreads();
  const int warps = sum_up_to_lane(lane < kThreads / kWarpSize ? warp_totals[lane] : 0);
  return {__shfl_sync(kFullWarp, warps, warp) - warp_totals[warp] + in_warp - value,
          __shfl_sync(kFullWarp, warps, kWarpSize - 1)};
}

__device__ __forceinline__ unsigned rank_among(unsigned peers) {
  return __popc(peers & ((1u << threadIdx.x % kWarpSize) - 1));
}

__global__ void __launch_bounds__(kThreads) survey_kernel(const __grid_constant__ Sort sort) {
  const unsigned quad = blockIdx.x * kThreads + threadIdx.x;
  if (4 * quad < sort.counts_per_image) reinterpret_cast<uint4*>(sort.own_counts())[quad] = {};
  if (blockIdx.x > 0) return;
  const SampleBins::Work work = sort.bins.survey(sort.first(), sort.tiling.count, threadIdx.x);
  const int probes = sums_in_block(work.is_far_from_next ? work.probes : 0).y;
  constexpr float kSteps = 16, kMostTexels = 1024;
  const int texels =
      sums_in_block(static_cast<int>(kSteps * math::min(work.texels, kMostTexels))).y;
  const Ordered kind = probes / kThreads >= sort.least_far_probes ? Ordered::samples
                       : static_cast<float>(texels) >= sort.least_texels * kSteps * kThreads
                           ? Ordered::tiles
                           : Ordered::nothing;
  if (threadIdx.x == 0) *sort.entries() = static_cast<unsigned>(kind);
}

/// The block that ends last turns the counts into the bins' starts.
__global__ void __launch_bounds__(kThreads) count_kernel(const __grid_constant__ Sort sort) {
  const Ordered kind = sort.kind();
  const unsigned blocks = math::min(gridDim.x, (sort.items(kind) + kThreads - 1) / kThreads);
  if (blockIdx.x >= blocks) return;
  sort.for_each_item(kind, [](unsigned, unsigned* count, unsigned peers) {
    if (rank_among(peers) == 0) atomicAdd(count, math::max(__popc(peers), 1));
  });
  __threadfence();
  __syncthreads();
  unsigned* const counted = sort.own_counts() + sort.counts_per_image - 1;
  if (!__syncthreads_or(threadIdx.x == 0 && atomicAdd(counted, 1u) == blocks - 1)) return;
  __threadfence();

  constexpr int kQuads = kCells / kThreads / 4;
  auto* quads = reinterpret_cast<int4*>(sort.own_counts()) + kQuads * threadIdx.x;
  int start = 0;
  for (int left = kind == Ordered::samples ? sort.bins.count() : kCells; left > 0; left -= kCells) {
    int4 counts[kQuads];
    int own = 0;
#pragma unroll
    for (int k = 0; k < kQuads; ++k) {
      counts[k] = __ldcg(quads + k);
      own += counts[k].x + counts[k].y + counts[k].z + counts[k].w;
    }
    const int2 sums = sums_in_block(own);
    int next = start + sums.x;
#pragma unroll
    for (int k = 0; k < kQuads; ++k) {
      const auto [x, y, z, w] = counts[k];
      quads[k] = {next, next + x, next + x + y, next + x + y + z};
      next += x + y + z + w;
    }
    start += sums.y;
    quads += kCells / 4;
  }
}

__global__ void __launch_bounds__(kThreads) place_kernel(const __grid_constant__ Sort sort) {
  sort.for_each_item(sort.kind(), [&](unsigned entry, unsigned* start, unsigned peers) {
    const unsigned rank = rank_among(peers);
    unsigned first = rank == 0 ? atomicAdd(start, math::max(__popc(peers), 1)) : 0;
    if (peers != 0) first = __shfl_sync(peers, first, 0);
    sort.entries()[1 + first + rank] = entry;
  });
}

}  // namespace

std::shared_ptr<void> find_order(const Context& context, const kernels::SampleJob& job, Pass pass,
                                 dim3 tiles, Tiling& tiling) {
  constexpr std::int64_t kLeastTextureBytes = 20 << 20, kLeastThreads = 1 << 19, kMostBlocks = 512;
  const std::int64_t texel_bytes = job.channels * size_of(job.levels[0].dtype);
  const std::int64_t bytes = job.levels[0].elements() / job.images * size_of(job.levels[0].dtype);
  tiling.order = nullptr;
  if (!SampleBins::suit(job) || bytes < kLeastTextureBytes ||
      std::int64_t{tiling.count} << tiling.lane_bits < kLeastThreads) {
    return nullptr;
  }
  // Samples of one bin fall in any order, and a block's sums round by the company that they keep.
  const bool may_sort_samples = pass == Pass::forward || !context.deterministic();
  // Sorting samples costs as much as so many scattered probes of each. Sorting tiles pays once a
  // sample's texels outweigh its own data, and the backward moves them three times.
  const int least_far_probes = !may_sort_samples ? INT_MAX : pass == Pass::forward ? 6 : 3;
  const float least_bytes = pass == Pass::forward ? 64 : 32;
  // A cell and its margin fit a block's windows.
  const SampleBins bins(job, tiling.count, {.samples_per_cell = 128, .classes_per_octave = 1});
  const unsigned images = tiles.z, items = may_sort_samples ? tiling.count : tiles.x * tiles.y;
  const auto counts =
      static_cast<unsigned>(divide_up(may_sort_samples ? bins.count() : 1, kCells) * kCells + 4);
  std::shared_ptr<void> memory =
      context.allocate(std::size_t{images} * (counts + 1 + items) * sizeof(unsigned));
  auto* const words = static_cast<unsigned*>(memory.get());
  tiling.order = words + std::size_t{images} * counts;
  tiling.order_stride = 1 + items;
  tiling.column_bits = static_cast<int>(std::bit_width(tiles.x));
  const Sort sort{bins,
                  tiling,
                  {tiles.x, tiles.y},
                  static_cast<const float2*>(job.uv),
                  least_far_probes,
                  least_bytes / static_cast<float>(texel_bytes),
                  words,
                  counts};
  const auto blocks = static_cast<unsigned>(std::min(divide_up(items, kThreads), kMostBlocks));
  launch(context, survey_kernel, {dim3(divide_up(counts, 4 * kThreads), images), kThreads}, sort);
  launch(context, count_kernel, {dim3(blocks, images), kThreads}, sort);
  launch(context, place_kernel, {dim3(blocks, images), kThreads}, sort);
  return memory;
}

}  // namespace mipgrad::cuda
