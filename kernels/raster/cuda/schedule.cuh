// The GPU's Schedule: see raster/schedule.h.
#pragma once

#include <algorithm>

#include "raster/plain.h"
#include "raster/schedule.h"
#include "rasterize/cuda/draw.cuh"

namespace mipgrad::cuda {

using kernels::Adder;

inline constexpr int kPixelRows = 8, kMostStripRows = 16, kListThreads = 128;

/// For the launch bounds of one-warp blocks. Some GPUs hold only 16 blocks on a multiprocessor.
constexpr int warps_that_fit([[maybe_unused]] int warps) {
#if __CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 || __CUDA_ARCH__ == 1000
  return warps;
#else
  return 16;
#endif
}

template <bool kPlain, class Stage>
__device__ __forceinline__ decltype(auto) known(const Stage& stage) {
  if constexpr (kPlain) {
    Stage copy = stage;
    const kernels::AssumePlain assume;
    copy.layouts(assume);
    return copy;
  } else {
    return stage;
  }
}

/// Calls body(std::bool_constant<whether the stage is plain>{}).
template <class Stage, class Body>
void with_plainness(Stage stage, const Body& body) {
  if constexpr (kernels::MayBePlain<Stage>) {
    kernels::IsPlain is_plain{Stage::kChunk};
    stage.layouts(is_plain);
    if (is_plain.result) return body(std::true_type{});
  }
  body(std::false_type{});
}

/// A block is a warp wide. Its place in the grid is (column, row, image).
template <class Stage, bool kPlain>
__global__ void __launch_bounds__(kWarpSize* kPixelRows)
    pixel_kernel(const __grid_constant__ Stage given, Extent extent, int first_image) {
  const auto& stage = known<kPlain>(given);
  const Pixel p{static_cast<int>(first_image + blockIdx.z),
                static_cast<int>(blockIdx.y * kPixelRows + threadIdx.y),
                static_cast<int>(blockIdx.x * kWarpSize + threadIdx.x)};
  if (p.row < extent.height && p.column < extent.width) stage(p);
}

/// A warp's pixels: a column of `rows` for each lane, so that its loads coalesce. It is a block of
/// its own, since strips differ widely in their work.
struct Strip {
  Pixel first;
  int rows;

  __device__ Strip(const Extent& extent, int first_image, int most_rows)
      : first{static_cast<int>(first_image + blockIdx.z), static_cast<int>(blockIdx.y * most_rows),
              static_cast<int>(blockIdx.x * kWarpSize)},
        rows(math::min(most_rows, extent.height - first.row)) {}

  __device__ Pixel at(int row, int lane) const {
    return {first.image, first.row + row, first.column + lane};
  }
};

/// The sum over the lanes before this one.
__device__ __forceinline__ int sum_before(int value, int lane) {
  int sum = value;
#pragma unroll
  for (int apart = 1; apart < kWarpSize; apart *= 2) {
    const int term = __shfl_up_sync(kFullWarp, sum, apart);
    if (lane >= apart) sum += term;
  }
  return sum - value;
}

/// A warp queues its strip's work, so that all its lanes then have some.
template <class Stage, bool kPlain>
__global__ void __launch_bounds__(kWarpSize, warps_that_fit(Stage::kWarps))
    sparse_kernel(const __grid_constant__ Stage given, Extent extent, int first_image, int rows) {
  const auto& stage = known<kPlain>(given);
  __shared__ std::uint16_t queue[2 * kMostStripRows * kWarpSize];
  const Strip strip(extent, first_image, rows);
  const int lane = threadIdx.x;
  unsigned bits = 0;
  if (strip.first.column + lane < extent.width) {
#pragma unroll 8
    for (int row = 0; row < strip.rows; ++row) bits |= stage.select(strip.at(row, lane)) << 2 * row;
  }
  if (__ballot_sync(kFullWarp, bits != 0) == 0) return;
  int count = sum_before(__popc(bits), lane);
  for (; bits != 0; bits &= bits - 1) queue[count++] = (__ffs(bits) - 1) * kWarpSize + lane;
  count = __shfl_sync(kFullWarp, count, kWarpSize - 1);
  __syncwarp();

  for (int i = lane; i - lane < count; i += kWarpSize) {
    if (i < count) {
      const int item = queue[i];
      stage(strip.at(item / (2 * kWarpSize), item % kWarpSize), item / kWarpSize % 2, 0);
    }
    __syncwarp();
  }
}

/// The work that a stage has confirmed, as 2 × the pixel's index + k. Done where it is found, it
/// would leave most of a warp idle, and keep a few warps long after the others.
struct SiftedList {
  Extent extent;
  int* size;
  int* entries;
};

template <class Stage>
struct Sift {
  static constexpr int kWarps = 32;

  Stage stage;
  SiftedList list;

  __device__ __forceinline__ unsigned select(const Pixel& p) const { return stage.select(p); }
  __device__ __forceinline__ void operator()(const Pixel& p, int k, int) const {
    if (!stage.confirm(p, k)) return;
    list.entries[atomicAdd(list.size, 1)] = static_cast<int>(2 * list.extent.index(p) + k);
  }
};

template <class Stage>
struct Sifted {
  Stage stage;
  SiftedList list;

  __device__ std::int64_t count() const { return *list.size; }
  __device__ __forceinline__ void operator()(std::int64_t i, int) const {
    const int entry = list.entries[i];
    stage(list.extent.pixel(entry / 2), entry % 2);
  }
};

template <class Stage, bool kPlain>
__global__ void __launch_bounds__(kListThreads, 4)
    listed_kernel(const __grid_constant__ Stage given) {
  const auto& stage = known<kPlain>(given);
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

template <class Stage, bool kPlain>
__global__ void __launch_bounds__(kWarpSize, 16)
    run_kernel(const __grid_constant__ Stage given, Extent extent, int first_image, int rows) {
  const auto& stage = known<kPlain>(given);
  constexpr int kAhead = 3;
  __shared__ int triangles[kMostStripRows][kWarpSize];
  const Strip strip(extent, first_image, rows);
  const int lane = threadIdx.x;
  const bool inside = strip.first.column + lane < extent.width;
#pragma unroll 8
  for (int row = 0; row < strip.rows; ++row) {
    triangles[row][lane] = inside ? stage.triangle(strip.at(row, lane)) : kNoTriangle;
  }
  const auto look_ahead = [&](int row) {
    if constexpr (kernels::LooksAhead<Stage>) {
      if (row < strip.rows && triangles[row][lane] >= 0) prefetch(stage.ahead(strip.at(row, lane)));
    }
  };
  for (int row = 0; row < kAhead; ++row) look_ahead(row);
#pragma unroll 1
  for (int part = 0; part < stage.parts(); ++part) {
    typename Stage::Sums sums{};
#pragma unroll 1
    for (int row = 0; row < strip.rows; ++row) {
      look_ahead(row + kAhead);
      const int triangle = triangles[row][lane];
      if (inside) stage.add(strip.at(row, lane), triangle, part, sums);
      const bool ends = row + 1 == strip.rows ? sum_stretches<typename Stage::Real>(triangle, sums)
                                              : triangles[row + 1][lane] != triangle;
      if (ends && triangle >= 0) {
        stage.flush(strip.first.image, triangle, part, sums, 0);
        sums = {};
      }
    }
  }
}

/// The triangles that a stage has chosen: those with long loops from the back, and the rest from
/// the front.
struct ChosenList {
  struct alignas(8) Entry {
    int triangle;
    std::uint16_t image;
    std::uint8_t bits;
  };

  unsigned long long* counts;
  Entry* entries;
  std::int64_t room;

  __device__ Entry& at(bool is_long, std::int64_t i) const {
    return entries[is_long ? room - 1 - i : i];
  }
};

template <class Stage>
__global__ void __launch_bounds__(kListThreads)
    choose_kernel(const __grid_constant__ Stage stage, int count, int first_image,
                  ChosenList list) {
  // Images are the grid's first axis, so that those which share a mesh read it at the same time.
  const int lane = threadIdx.x % kWarpSize;
  for (int first = blockIdx.y * kListThreads; first < count; first += gridDim.y * kListThreads) {
    const int triangle = first + threadIdx.x;
    const kernels::Choice choice =
        triangle < count ? stage.select(first_image + blockIdx.x, triangle) : kernels::Choice{};
    if (__ballot_sync(kFullWarp, choice.bits != 0) == 0) continue;
    for (const bool is_long : {false, true}) {
      const bool own = choice.bits != 0 && choice.is_long == is_long;
      const unsigned all = __ballot_sync(kFullWarp, own);
      unsigned long long place = 0;
      if (lane == 0 && all != 0) place = atomicAdd(list.counts + is_long, __popc(all) + 0ull);
      place = __shfl_sync(kFullWarp, place, 0) + __popc(all & ((1u << lane) - 1));
      if (own) {
        list.at(is_long, place) = {triangle, static_cast<std::uint16_t>(blockIdx.x), choice.bits};
      }
    }
  }
}

template <class Stage>
__global__ void __launch_bounds__(kListThreads, 8)
    chosen_kernel(const __grid_constant__ Stage stage, int first_image, ChosenList list) {
  const int threads = gridDim.x * kListThreads;
  for (const bool is_long : {false, true}) {
    const std::int64_t count = list.counts[is_long];
    // Threads that would be idle share the loops.
    int shift = is_long ? 3 : 0;
    while (is_long && shift < 10 && count << shift < threads) ++shift;
    for (std::int64_t i = blockIdx.x * kListThreads + threadIdx.x; i < count << shift;
         i += threads) {
      const ChosenList::Entry entry = list.at(is_long, i >> shift);
      stage(first_image + entry.image, entry.triangle, entry.bits,
            {static_cast<int>(i & ((1 << shift) - 1)), 1 << shift});
    }
  }
}

struct Schedule {
  template <class Stage>
  static void pixels(const Context& context, const Extent& extent, const Stage& stage) {
    for_image_groups(extent.images, kMostImages, [&](int first, unsigned images) {
      const dim3 blocks(blocks_for(extent.width, kWarpSize), blocks_for(extent.height, kPixelRows),
                        images);
      with_plainness(stage, [&](auto plain) {
        launch(context, pixel_kernel<Stage, plain>, {blocks, {kWarpSize, kPixelRows}}, stage,
               extent, first);
      });
    });
  }

  template <class Stage>
  static void sparse(const Context& context, const Extent& extent, const Adder*,
                     const Stage& stage) {
    with_plainness(stage, [&](auto plain) {
      launch_strips(context, sparse_kernel<Stage, plain>, extent, kMostStripRows, stage);
    });
  }

  template <class Stage>
  static void sifted(const Context& context, const Extent& extent, const Stage& stage) {
    const std::int64_t room = 2 * extent.pixels();
    const std::shared_ptr<void> memory = context.allocate((1 + room) * sizeof(int));
    auto* const size = static_cast<int*>(memory.get());
    const SiftedList list{extent, size, size + 1};
    fill_bytes(context, size, 0, sizeof(int));
    launch_strips(context, sparse_kernel<Sift<Stage>, false>, extent, kMostStripRows / 2,
                  Sift<Stage>{stage, list});
    listed(context, room, nullptr, Sifted<Stage>{stage, list});
  }

  template <class Stage>
  static void listed(const Context& context, std::int64_t most, const Adder*, const Stage& stage) {
    with_plainness(stage, [&](auto plain) {
      launch(context, listed_kernel<Stage, plain>, list_shape(most), stage);
    });
  }

  template <class Stage>
  static void runs(const Context& context, const Extent& extent, const Adder&, const Stage& stage) {
    with_plainness(stage, [&](auto plain) {
      launch_strips(context, run_kernel<Stage, plain>, extent, kMostStripRows, stage);
    });
  }

  template <class Stage>
  static void triangles(const Context& context, int images, int count, const Stage& stage) {
    if (count == 0) return;
    const std::int64_t room = std::int64_t{count} * std::min(images, kMostImages);
    const std::shared_ptr<void> memory = context.allocate((2 + room) * sizeof(ChosenList::Entry));
    auto* const counts = static_cast<unsigned long long*>(memory.get());
    const ChosenList list{counts, reinterpret_cast<ChosenList::Entry*>(counts + 2), room};
    const unsigned blocks = std::min<unsigned>(blocks_for(count, kListThreads), kMostImages);
    for_image_groups(images, kMostImages, [&](int first, unsigned group) {
      fill_bytes(context, counts, 0, 2 * sizeof(*counts));
      launch(context, choose_kernel<Stage>, {{group, blocks}, kListThreads}, stage, count, first,
             list);
      launch(context, chosen_kernel<Stage>, list_shape(room << 10), stage, first, list);
    });
  }

  template <class Target>
  static void draw(const Context& context, const Target& target) {
    draw_triangles(context, {}, Painter<Target>{target});
  }

 private:
  static LaunchShape list_shape(std::int64_t most) {
    constexpr std::int64_t kMostBlocks = 2048;
    return {static_cast<unsigned>(std::min(divide_up(most, kListThreads), kMostBlocks)),
            kListThreads};
  }

  /// Tall strips mean few atomics and full queues, while there are threads enough for the device.
  template <class Stage>
  static void launch_strips(const Context& context, void (*kernel)(Stage, Extent, int, int),
                            const Extent& extent, int most_rows, const Stage& stage) {
    constexpr std::int64_t kEnoughThreads = 1 << 19;
    const int least_rows = std::max(2, extent.height / kMostImages + 1);
    const auto rows = static_cast<int>(
        std::clamp<std::int64_t>(extent.pixels() / kEnoughThreads, least_rows, most_rows));
    for_image_groups(extent.images, kMostImages, [&](int first, unsigned images) {
      const dim3 blocks(blocks_for(extent.width, kWarpSize), blocks_for(extent.height, rows),
                        images);
      launch(context, kernel, {blocks, kWarpSize}, stage, extent, first, rows);
    });
  }
};

}  // namespace mipgrad::cuda
