#include "cuda/sample_tile.cuh"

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
#pragma unroll 1
    for (int side = 0; side < plan.levels(); ++side) {
      const GroupLevel<V, const T> level(in.texels.levels[plan.fine_level + side], place.image,
                                         channel);
      math::walk_probes(plan, side, [&](const math::Probe<Real>& probe) {
        level.template walk<kInterior>(
            probe, in.options.wrap, [&](const T* texel, math::TexelWeight<Real> weight) {
              const auto values = V::load(texel, count, level.channel_stride);
#pragma unroll
              for (int c = 0; c < V::kGroupSize; ++c)
                sum[c] += probe.weight * weight.value * values[c];
            });
      });
    }
    T* const result = output + place.sample * place.channels + channel;
    if constexpr (V::kLayout == Layout::any) {
#pragma unroll
      for (int c = 0; c < 4; ++c) {
        if (c < count) result[c] = math::narrow<T>(sum[c]);
      }
    } else {
      kernels::store_packed(result, sum);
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

template <class V, class T = typename V::T>
__global__ void __launch_bounds__(kSampleThreads, V::kLeanest ? 5
                                                  : V::kLean  ? 4
                                                              : 2)
    sample_kernel(const __grid_constant__ SampleInputs<T> in, const __grid_constant__ Tiling tiling,
                  T* const output) {
  const ThreadPlace<V> place(tiling);
  if (!place.active) return;
  const auto plan = V::plan(in.coordinates[place.sample], in.texels.scale, in.options);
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
    const SampleInputs<T> inputs(job);
    launch_tiles(Tiling(job, V::kSharesSamples), job.images,
                 [&](const Tiling& part, LaunchShape shape) {
                   launch(context, sample_kernel<V>, shape, inputs, part, static_cast<T*>(output));
                 });
  });
}

}  // namespace mipgrad::cuda
