// grid_sample's forward through boxes, where reading texels one by one would be bound by L1.
#include "grid_sample/cuda/box.cuh"
#include "grid_sample/cuda/forward.cuh"

namespace mipgrad::cuda {
namespace {

/// This caps the registers, of which nvcc takes too many.
template <class V>
constexpr int kResidentBlocks = V::kIsHeavy ? 6 : 8;

/// These leave L1 a third of the memory that it shares with them, for the points that no box holds.
template <class V>
constexpr int kSlots = (152 << 10) /
                       (kResidentBlocks<V> * kGridWarps * V::kSize * sizeof(typename V::T)) / 8 * 8;

template <class V, class T = typename V::T>
__global__ void __launch_bounds__(kGridThreads, kResidentBlocks<V>)
    boxed_grid_sample_kernel(const __grid_constant__ TiledJob<V> job,
                             const __grid_constant__ PerPoint<T> output, std::int64_t output_step,
                             const __grid_constant__ VolumeWalk blocks) {
  using Values = typename V::Values;
  __shared__ __align__(16) int memory[kGridWarps][V::kSize * kSlots<V> * sizeof(T) / sizeof(int)];
  const ThreadPoints<V> points(job, blocks);
  const WarpBox<V, kSlots<V>> box(memory[threadIdx.x / kWarpSize], job, points);
  const auto for_each_turn = [&](const auto& body) {
    const T* const image = job.input.plane(points.first.n, 0);
    T* const targets = output.at(points.first);
    points.for_each_turn(job, [&](unsigned c, int count) {
      body(shifted(image, c * job.input.channel), shifted(targets, c * output.channel), count);
    });
  };

  unsigned left = (1 << points.count) - 1;
  if (!box.is_empty()) {
    for_each_turn([&](const T* plane, T* target, int count) {
      box.fetch(plane, count);
      if (V::kHasQuads && count == 0) return;
      Values sums[kSteps];
#pragma unroll
      for (int step = 0; step < kSteps; ++step)
        sums[step] = weighted_sum<V>(boxed_stencil(points, step), box.reader(step));
#pragma unroll
      for (int step = 0; step < kSteps; ++step, target = shifted(target, output_step)) {
        if (step < points.count)
          store_group<V>(output, target, count, box.held() >> step & 1 ? sums[step] : Values{});
      }
    });
    left = points.reading() & ~box.held();
  }
  for_each_step(left, [&](int step) {
    const typename V::Stencil stencil = points.stencil(job, step);
    for_each_turn([&](const T* plane, T* target, int count) {
      if (count == 0) return;
      store_group<V>(output, shifted(target, step * output_step), count,
                     sample_group<V>(job.input, plane, count, stencil));
    });
  });
}

template <class V>
constexpr bool kGains = V::kWidth == 4
                            ? sizeof(typename V::T) < 8
                            : V::kWidth == 2 && V::kHasPlanes && sizeof(typename V::T) == 2;

/// A grid that is a list, or is much coarser than the input, is likely to fit no box. Its reads
/// then want all of L1.
bool is_like_its_input(const kernels::GridSampling& job) {
  for (int a = 0; a < job.grid.shape[kChannel]; ++a) {
    if (3 * job.grid.shape[kWidth - a] < 2 * job.input.shape[kWidth - a]) return false;
  }
  return true;
}

}  // namespace

bool grid_sample_boxed(const Context& context, const kernels::GridSampling& job,
                       const View& output) {
  if (!is_like_its_input(job)) return false;
  bool is_done = false;
  with_storage_type(job.input.dtype, [&]<class T>(T) {
    with_grid_variant<T, true>(job, grouping_of(job.input), [&]<class V>(V) {
      if constexpr (kGains<V>) {
        const TiledJob<V> work(job);
        if (!work.packs_rows) return;
        const PerPoint<T> target(output, V::kSize);
        work.launch_tiles([&](const LaunchShape& shape, const VolumeWalk& blocks) {
          launch(context, boxed_grid_sample_kernel<V>, shape, work, target,
                 work.tiles.step_in(target), blocks);
        });
        is_done = true;
      }
    });
  });
  return is_done;
}

}  // namespace mipgrad::cuda
