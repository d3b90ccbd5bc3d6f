// Chooses how to resample: in tiles wherever they fit, with long windows summed beforehand.
#include "common/dispatch.h"
#include "common/operators.h"
#include "cuda/resample_tiles.cuh"

namespace mipgrad::cuda {
namespace {

using kernels::AxisGather;
using kernels::Resampling;

/// A longer window gets a pass of its own, since a tile would leave too few threads with work.
constexpr int kMostTiledTaps = 40;
constexpr int kMostTiledChannels = 32;
/// Tiles of fewer elements would leave most of a block idle.
constexpr int kLeastTile = 512;

/// One thread per target: for small planes, and where the windows skip most of the source.
template <class T>
__global__ void __launch_bounds__(kBlockThreads)
    gather_kernel(const __grid_constant__ ResampleJob<T> job,
                  const __grid_constant__ VolumeWalk targets) {
  using Real = RealOf<T>;
  if (thread_number() >= targets.count) return;
  const Voxel at = targets[thread_number()];
  const math::Window slices = job.depth.windows[at.z], rows = job.height.windows[at.y],
                     pixels = job.width.windows[at.x];
  Real sum = 0;
#pragma unroll 1
  for (int k = 0; k < slices.size(); ++k) {
#pragma unroll 1
    for (int j = 0; j < rows.size(); ++j) {
      const T* row = job.source.at({at.n, at.c, slices.first + k, rows.first + j, pixels.first});
      Real row_sum = 0;
#pragma unroll 2
      for (int i = 0; i < pixels.size(); ++i) {
        row_sum += job.width.weight(at.x, i) * math::widen(row[i * job.source.stride[kWidth]]);
      }
      sum += job.depth.weight(at.z, k) * job.height.weight(at.y, j) * row_sum;
    }
  }
  kernels::put(job.target.at(at), sum, job.write);
}

/// Resamples one axis. A block has 2^target_bits targets, and the rest of its threads share out
/// their windows. The shares are added in a fixed order.
template <class T>
__global__ void __launch_bounds__(kBlockThreads)
    long_axis_kernel(const __grid_constant__ Volume<const T> source,
                     const __grid_constant__ Volume<RealOf<T>> target,
                     const kernels::WeightTable<RealOf<T>> table, int axis, int target_bits,
                     const __grid_constant__ VolumeWalk targets) {
  using Real = RealOf<T>;
  __shared__ Real shares[kBlockThreads];
  const int number = (blockIdx.x << target_bits) + (threadIdx.x & ((1 << target_bits) - 1));
  const int share = threadIdx.x >> target_bits, step = kBlockThreads >> target_bits;
  const Voxel at = targets[math::min(number, targets.count - 1)];
  const int along = axis == kDepth ? at.z : axis == kHeight ? at.y : at.x;
  const math::Window window = table.windows[along];
  const std::int64_t stride = source.stride[axis];
  const T* value = source.at(at) + (window.first + share - along) * stride;
  const Real* weight = table.weights_of(along) + std::int64_t{share} * table.tap_stride;
  Real sum = 0;
#pragma unroll 8
  for (int left = (window.size() - share + step - 1) >> (kBlockBits - target_bits); left > 0;
       --left) {
    sum += *weight * math::widen(*value);
    value += step * stride;
    weight += std::int64_t{step} * table.tap_stride;
  }
  for (int half = step / 2; half > 0; half /= 2) {
    if (share >= half && share < 2 * half) shares[threadIdx.x] = sum;
    __syncthreads();
    if (share < half) sum += shares[threadIdx.x + (half << target_bits)];
  }
  if (share == 0 && number < targets.count) *target.at(at) = sum;
}

/// Whether rows of pixels with `channels` channels each are aligned quads from end to end.
bool packs_rows(const ConstView& volume, int channels) {
  if (channels == 1) return kernels::packs_in_quads(volume);
  if (channels != volume.shape[kChannel] || volume.strides[kWidth] != channels) return false;
  ConstView rows = volume.permuted({kBatch, kDepth, kHeight, kChannel});
  rows.shape[-1] *= volume.shape[kWidth];
  return kernels::packs_in_quads(rows);
}

/// The largest n, from 0 to `most`, whose targets span no more than `room` sources.
int targets_within(const AxisGather& axis, int room, int most) {
  int low = 0;
  while (low < most) {
    const int middle = (low + most + 1) / 2;
    axis.sources_for(middle) <= room ? low = middle : most = middle - 1;
  }
  return low;
}

/// Equal parts of at most `most`, in whole multiples of `unit` where there is room for that.
int even_part(int size, int most, int unit) {
  if (size <= most) return size;
  if (most < unit) unit = 1;
  return parts_of(parts_of(size, parts_of(size, most / unit * unit)), unit) * unit;
}

struct TilePlan {
  ResampleTiles tiles;
  bool packed;
};

int channels_per_tile(const ConstView& larger) {
  if (!kernels::has_channels_last(larger)) return 1;
  const int channels = static_cast<int>(std::min<std::int64_t>(larger.shape[kChannel], 1 << 30));
  return even_part(channels, kMostTiledChannels, 8);
}

std::optional<TilePlan> plan_growing(const Resampling& job) {
  const Voxel size = kernels::size_of_volume(job.target);
  const int channels = channels_per_tile(job.target);
  const int column_bits = std::clamp(bits_for(std::int64_t{size.x} * channels), 3, kBlockBits);
  const int most_rows = std::min(size.y, 64 << (kBlockBits - column_bits));
  const int rows = targets_within(job.axes[1], kGrowCapacity >> column_bits, most_rows);
  if (rows == 0) return {};
  const int pixels = even_part(size.x, (1 << column_bits) / channels, channels % 8 == 0 ? 1 : 8);
  const bool packed_pixels = channels % 4 == 0 && packs_channels(job.target);
  const bool packed_rows = pixels * channels % 4 == 0 && packs_rows(job.target, channels);
  return TilePlan{{channels, even_part(size.y, rows, 8), pixels, column_bits - 3, 0, 0},
                  packed_pixels || packed_rows};
}

std::optional<TilePlan> plan_shrinking(const Resampling& job) {
  const AxisGather& across = job.axes[2];
  int channels = channels_per_tile(job.source);
  while (channels > 1 && channels * across.sources_for(4) > 4 * kBlockThreads) {
    channels = channels > 8 ? 8 : channels / 2;
  }
  const bool packed_pixels = channels % 4 == 0 && packs_channels(job.source);
  const bool packed_rows = !packed_pixels && packs_rows(job.source, channels);
  const int span = job.axes[1].sources_for(kShrinkGroup);
  if (span > kShrinkSpan) return {};

  // Two groups of rows share their halo in L1, but wide pixels need the width more.
  const int widest = channels * across.sources_for(1) > 64 ? kBlockBits : kBlockBits - 1;
  int lane_bits = std::clamp(bits_for(std::int64_t{across.sources()} * channels) - 2, 2, widest);
  while ((span << (kBlockBits - lane_bits)) > kShrinkSpan) ++lane_bits;
  const int room = (4 << lane_bits) / channels;
  const int slack = packed_rows && room < across.sources() ? 3 : 0;
  const int pixels = targets_within(across, room - slack, std::min(across.targets(), 4 * room));
  if (pixels == 0) return {};
  return TilePlan{{channels, kShrinkGroup << (kBlockBits - lane_bits),
                   even_part(across.targets(), pixels, channels % 8 == 0 || pixels < 64 ? 1 : 8),
                   lane_bits, span, packed_rows ? ~3 : ~0},
                  packed_pixels || packed_rows};
}

bool suits_tiles(const Resampling& job, bool grows) {
  const ConstView larger = grows ? ConstView(job.target) : job.source;
  const bool sparse = std::ranges::any_of(job.axes, [](const AxisGather& axis) {
    return !axis.transposed && axis.rule.ratio > 2 * axis.rule.reach();
  });
  return !sparse && has_short_stride(job.source, kHeight) &&
         has_short_stride(job.target, kHeight) &&
         larger.shape[kHeight] * larger.shape[kWidth] * channels_per_tile(larger) >= kLeastTile;
}

template <class T>
void resample_short_axes(const Context& context, const Resampling& job) {
  const auto tables = kernels::make_weight_tables<RealOf<T>>(context, job.axes);
  const ResampleJob<T> work{job.source,     job.target,     tables.axes[0],
                            tables.axes[1], tables.axes[2], job.write};
  const Voxel from = work.source.size, to = work.target.size;
  const bool grows = to.y == from.y ? to.x >= from.x : to.y > from.y;
  std::optional<TilePlan> plan;
  if (suits_tiles(job, grows)) plan = grows ? plan_growing(job) : plan_shrinking(job);
  if (!plan) {
    return launch_walks(to, kernels::has_channels_last(job.target), [&](const VolumeWalk& walk) {
      launch(context, gather_kernel<T>, walk.thread_each(), work, walk);
    });
  }
  const ResampleTiles tiles = plan->tiles;
  const auto kernel = grows ? (plan->packed ? grow_kernel<T, true> : grow_kernel<T, false>)
                            : (plan->packed ? shrink_kernel<T, true> : shrink_kernel<T, false>);
  const Voxel count{to.n, parts_of(to.c, tiles.channels.value), to.z, parts_of(to.y, tiles.rows),
                    parts_of(to.x, tiles.pixels)};
  launch_walks(count, tiles.channels.value > 1, [&](const VolumeWalk& blocks) {
    launch(context, kernel, blocks.block_each(), work, tiles, blocks);
  });
}

/// `target` is dense, of the arithmetic type, and differs from `source` along one axis.
template <class T>
void resample_long_axis(const Context& context, const ConstView& source, const View& target,
                        int axis, const AxisGather& gather) {
  const auto tables = kernels::make_weight_tables<RealOf<T>>(context, {gather, {}, {}});
  // A warp reads neighbours along the axes inside this one, and where those run out, along the
  // window. Windows are shared out further until the GPU has enough threads.
  const int least_bits = std::min(5, bits_for(target.strides[axis]));
  const int wanted_share_bits = 18 - bits_for(target.elements());
  const int most_share_bits = bits_for(gather.sources_for(1)) - 3;
  const int share_bits =
      std::clamp(std::max(std::min(wanted_share_bits, most_share_bits), 5 - least_bits), 0,
                 kBlockBits - least_bits);
  const int target_bits = kBlockBits - share_bits;
  launch_walks(kernels::size_of_volume(target), kernels::has_channels_last(target),
               [&](const VolumeWalk& walk) {
                 const auto blocks = static_cast<unsigned>(parts_of(walk.count, 1 << target_bits));
                 launch(context, long_axis_kernel<T>, {blocks, kBlockThreads}, source, target,
                        tables.axes[0], axis, target_bits, walk);
               });
}

}  // namespace

void resample(const Context& context, const Resampling& job) {
  const auto is_long = [](const AxisGather& axis) { return axis.sources_for(1) > kMostTiledTaps; };
  const auto long_axis = std::ranges::find_if(job.axes, is_long);
  if (long_axis == job.axes.end()) {
    return with_storage_type(job.source.dtype,
                             [&]<class T>(T) { resample_short_axes<T>(context, job); });
  }
  const DType real = arithmetic_dtype(job.source.dtype);
  const auto scratch = [&](const Shape& shape, std::shared_ptr<void>& memory) {
    memory = context.allocate(shape.elements() * size_of(real));
    return kernels::dense_volume(memory.get(), real, shape, kernels::has_channels_last(job.source));
  };
  const int k = static_cast<int>(long_axis - job.axes.begin());
  Shape shape = job.source.shape;
  shape[kDepth + k] = long_axis->targets();
  std::shared_ptr<void> partial_memory, result_memory;
  const View partial = scratch(shape, partial_memory);
  with_storage_type(job.source.dtype, [&]<class T>(T) {
    resample_long_axis<T>(context, job.source, partial, kDepth + k, *long_axis);
  });

  Resampling rest{partial, job.target, job.axes, job.write};
  rest.axes[k] = AxisGather::copying(long_axis->targets());
  if (std::ranges::all_of(rest.axes, &AxisGather::copies)) {
    return kernels::copy(context, partial, job.target, job.write);
  }
  if (job.target.dtype == real) return resample(context, rest);
  rest.target = scratch(job.target.shape, result_memory);
  rest.write = Write::overwrite;
  resample(context, rest);
  kernels::copy(context, rest.target, job.target, job.write);
}

}  // namespace mipgrad::cuda
