// Chooses how to resample: streaming wherever it fits, with long windows summed beforehand.
#include <utility>

#include "common/copy.h"
#include "resample/cuda/job.cuh"

namespace mipgrad::cuda {
namespace {

using kernels::AxisGather;
using kernels::Resampling;

/// A longer window gets a pass of its own, since streaming would leave too few threads with work.
constexpr int kMostStreamedTaps = 40;
/// With more, a pass per axis beats visiting the whole box of sources.
constexpr int kMostGatheredTaps = 32;

/// One thread per target, for any strides and windows.
template <class T>
__global__ void __launch_bounds__(kBlockThreads)
    gather_kernel(const __grid_constant__ Volume<const T> source,
                  const __grid_constant__ Volume<T> target,
                  const std::array<kernels::WeightTable<RealOf<T>>, kernels::kMostTables> tables,
                  Write write, const __grid_constant__ VolumeWalk targets) {
  using Real = RealOf<T>;
  if (thread_number() >= targets.count) return;
  const Voxel at = targets[thread_number()];
  const math::Window slices = tables[0].windows[at.z], rows = tables[1].windows[at.y],
                     pixels = tables[2].windows[at.x];
  const Real* const weights = tables[2].weights_of(at.x);
  Real sum = 0;
#pragma unroll 1
  for (int k = 0; k < slices.size(); ++k) {
    const T* row = source.at({at.n, at.c, slices.first + k, rows.first, pixels.first});
    Real slice_sum = 0;
#pragma unroll 1
    for (int j = 0; j < rows.size(); ++j, row += source.stride[kHeight]) {
      const T* value = row;
      Real row_sum = 0;
#pragma unroll 4
      for (int i = 0; i < pixels.size(); ++i, value += source.stride[kWidth]) {
        row_sum += weights[i] * math::widen(*value);
      }
      slice_sum += tables[1].weights_of(at.y)[j] * row_sum;
    }
    sum += tables[0].weights_of(at.z)[k] * slice_sum;
  }
  kernels::put(target.at(at), sum, write);
}

/// Resamples one axis. A block has 2^target_bits targets, and the rest of its threads share out
/// their windows. The shares are added in a fixed order. Each element of the volumes stands for
/// `Count` adjacent ones.
template <class T, int Count>
__global__ void __launch_bounds__(kBlockThreads)
    long_axis_kernel(const __grid_constant__ Volume<const T> source,
                     const __grid_constant__ Volume<RealOf<T>> target,
                     const kernels::WeightTable<RealOf<T>> table, int axis, int target_bits,
                     const __grid_constant__ VolumeWalk targets) {
  using Real = RealOf<T>;
  __shared__ math::Values<Real, Count> shares[kBlockThreads];
  const int number = (blockIdx.x << target_bits) + (threadIdx.x & ((1 << target_bits) - 1));
  const int share = threadIdx.x >> target_bits, step = kBlockThreads >> target_bits;
  const Voxel at = targets[math::min(number, targets.count - 1)];
  const int along = axis == kDepth ? at.z : axis == kHeight ? at.y : at.x;
  const math::Window window = table.windows[along];
  const std::int64_t stride = source.stride[axis];
  const T* const values = source.at(at) + (window.first - along) * stride;
  const Real* const weights = table.weights_of(along);
  math::Values<Real, Count> sum = {};
  const auto add = [&](Real factor, const math::Values<Real, Count>& terms) {
#pragma unroll
    for (int k = 0; k < Count; ++k) sum[k] += factor * terms[k];
  };
  const TapOrder taps(window);
  int turn = share;
#pragma unroll 8
  for (int left = (window.size() - share + step - 1) >> (kBlockBits - target_bits); left > 0;
       --left, turn += step) {
    add(weights[taps[turn]], kernels::load_packed<Count>(values + taps[turn] * stride));
  }
  for (int half = step / 2; half > 0; half /= 2) {
    if (share >= half && share < 2 * half) shares[threadIdx.x] = sum;
    __syncthreads();
    if (share < half) add(1, shares[threadIdx.x + (half << target_bits)]);
  }
  if (share == 0 && number < targets.count) kernels::store_packed(target.at(at), sum);
}

/// Returns false, having done nothing, if neither streaming kernel suits the job.
bool try_streaming(const Context& context, const Resampling& job) {
  // Streaming reads every source, even where the windows skip most of them.
  const bool sparse = std::ranges::any_of(job.axes, [](const AxisGather& axis) {
    return axis.sources() > 2.0 * axis.taps() * axis.targets();
  });
  const bool long_axis = std::ranges::any_of(
      job.axes, [](const AxisGather& axis) { return axis.taps() > kMostStreamedTaps; });
  const bool grows = job.target.elements() >= job.source.elements();
  return !sparse && !long_axis &&
         ((grows && resample_growing(context, job)) || resample_shrinking(context, job));
}

void gather(const Context& context, const Resampling& job) {
  with_storage_type(job.source.dtype, [&]<class T>(T) {
    const auto tables = kernels::make_weight_tables<RealOf<T>>(context, job.axes);
    launch_walks(kernels::size_of_volume(job.target), kernels::has_channels_last(job.target),
                 [&](const VolumeWalk& walk) {
                   launch(context, gather_kernel<T>, walk.thread_each(), job.source, job.target,
                          tables.axes, job.write, walk);
                 });
  });
}

/// The first element of each quad: of a pixel's channels, or else of a row that lies in one piece.
template <class Void>
BasicView<Void> quads_of(BasicView<Void> volume, bool of_channels) {
  if (!of_channels && kernels::has_channels_last(volume)) {
    volume.shape[kWidth] *= std::exchange(volume.shape[kChannel], 1);
  }
  const int inner = of_channels ? kChannel : kWidth;
  volume.shape[inner] /= 4;
  volume.strides[inner] = 4;
  return volume;
}

/// `target` is dense, of the arithmetic type, and differs from `source` along one axis.
template <class T>
void resample_long_axis(const Context& context, ConstView source, View target, int axis,
                        const AxisGather& along) {
  const auto tables = kernels::make_weight_tables<RealOf<T>>(context, {&along, 1});
  const int channels = kernels::has_channels_last(source) ? source.shape[kChannel] : 1;
  const bool of_channels = channels > 1 && packs_channels(source);
  const bool in_quads = of_channels || (axis != kWidth && packs_rows(source, channels) &&
                                        has_short_rows(source, channels));
  if (in_quads) source = quads_of(source, of_channels), target = quads_of(target, of_channels);
  const auto kernel = in_quads ? long_axis_kernel<T, 4> : long_axis_kernel<T, 1>;
  // A warp reads neighbours along the axes inside this one, and where those run out, along the
  // window. Windows are shared out further until the GPU has enough threads.
  const int least_bits = std::min(5, bits_for(target.strides[axis] / (in_quads ? 4 : 1)));
  const int wanted_share_bits = 18 - bits_for(target.elements());
  const int most_share_bits = bits_for(along.taps()) - 3;
  const int share_bits =
      std::clamp(std::max(std::min(wanted_share_bits, most_share_bits), 5 - least_bits), 0,
                 kBlockBits - least_bits);
  const int target_bits = kBlockBits - share_bits;
  launch_walks(kernels::size_of_volume(target), kernels::has_channels_last(target),
               [&](const VolumeWalk& walk) {
                 const auto blocks = static_cast<unsigned>(parts_of(walk.count, 1 << target_bits));
                 launch(context, kernel, {blocks, kBlockThreads}, source, target, tables.axes[0],
                        axis, target_bits, walk);
               });
}

}  // namespace

void resample(const Context& context, const Resampling& job) {
  if (try_streaming(context, job)) return;
  if (1.0 * job.axes[0].taps() * job.axes[1].taps() * job.axes[2].taps() <= kMostGatheredTaps) {
    return gather(context, job);
  }
  // Else the axis with the most taps goes first, or the outermost of those that come close.
  const int most = std::ranges::max(job.axes, {}, &AxisGather::taps).taps();
  const auto long_axis = std::ranges::find_if(
      job.axes, [&](const AxisGather& axis) { return axis.taps() > most / 2; });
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
