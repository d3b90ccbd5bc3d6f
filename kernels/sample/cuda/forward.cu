#include "sample/cuda/tile.cuh"

namespace mipgrad::cuda {
namespace {

template <class V, bool kInterior, class T>
__device__ __forceinline__ void gather(const SampleInputs<T>& in, const ThreadPlace<V>& place,
                                       const math::Plan<RealOf<T>>& plan, T* output) {
  using Real = RealOf<T>;
#pragma unroll 1
  for (int channel = place.first_channel; channel < place.channels;
       channel += 4 << place.lane_bits) {
    const int count = place.channels - channel;
    typename V::Group sum{};
    V::for_each_side(plan.levels(), [&](int side) {
      const GroupLevel<V, const T> level(in.texels.levels[plan.fine_level + side], place.image,
                                         channel);
      math::walk_probes(plan, side, [&](const math::Probe<Real>& probe) {
        level.template read<kInterior>(
            probe, in.options.wrap, count,
            [&](const typename V::Group& values, math::TexelWeight<Real> weight) {
#pragma unroll
              for (int c = 0; c < V::kGroupSize; ++c)
                sum[c] += probe.weight * weight.value * values[c];
            });
      });
    });
    T* const result = output + place.sample * place.channels + channel;
    if constexpr (V::kLayout == Layout::any) {
#pragma unroll
      for (int c = 0; c < 4; ++c) {
        if (c < count) result[c] = math::narrow<T>(sum[c]);
      }
    } else {
      store_once(result, sum);
    }
    if (V::kOneRound) break;
  }
}

/// Out of line and from scratch, so that interior samples keep all the registers.
template <class V, class T>
__device__ __noinline__ void gather_at_edge(const SampleInputs<T>& in, const Tiling& tiling,
                                            T* output) {
  const ThreadPlace<V> place(tiling);
  gather<V, false>(in, place, V::plan(in.coordinates[place.sample], in.texels.scale, in.options),
                   output);
}

/// Each thread prefetches for the sample `distance` on, about a wave of blocks. It spends too
/// little of its life waiting for its own coordinates to keep memory busy.
struct Ahead {
  std::int64_t distance, end;

  Ahead(const kernels::SampleJob& job, const Tiling& tiling) {
    constexpr int kBlocks = 600;
    const std::int64_t band = std::int64_t{tiling.columns} << tiling.height_bits;
    distance = divide_up(kBlocks * kSampleThreads >> tiling.lane_bits, band) * band;
    end = tiling.order != nullptr ? 0 : job.images * tiling.per_image - distance;
  }
};

template <class V>
constexpr int kResidentBlocks = !V::kLean               ? 2
                                : V::kTaps == Taps::one ? blocks_that_fit(5, kSampleThreads)
                                                        : 4;

template <class V, class T = typename V::T>
__global__ void __launch_bounds__(kSampleThreads, kResidentBlocks<V>)
    sample_kernel(const __grid_constant__ SampleInputs<T> in, const __grid_constant__ Tiling tiling,
                  const Ahead ahead, T* const output) {
  const ThreadPlace<V> place(tiling);
  if (!place.active) return;
  const auto at = in.coordinates[place.sample];
  if (place.sample < ahead.end) in.coordinates.fetch(place.sample + ahead.distance);
  const auto plan = V::plan(at, in.texels.scale, in.options);
  if (plan.parts == 0 || in.interior.holds(plan, plan.levels())) [[likely]] {
    gather<V, true>(in, place, plan, output);
  } else {
    gather_at_edge<V>(in, tiling, output);
  }
}

}  // namespace

void sample(const Context& context, const kernels::SampleJob& job, void* output) {
  with_variant(job, layout_of(job.levels, output, job.levels[0].dtype), [&]<class V>(V) {
    using T = typename V::T;
    const SampleInputs<T> inputs(job, V::kReadsWide);
    launch_tiles<V>(context, job, job.channels * sizeof(T) >= 32,
                    [&](const Tiling& part, LaunchShape shape) {
                      launch(context, sample_kernel<V>, shape, inputs, part, Ahead(job, part),
                             static_cast<T*>(output));
                    });
  });
}

}  // namespace mipgrad::cuda
