// The sampler's backward on CUDA: one walk for the coordinates' gradients, and one that scatters.
// Fusing them would save instructions, but not fit in the registers.
#pragma once

#include "sample/cuda/backward.h"
#include "sample/cuda/windows.cuh"

namespace mipgrad::cuda {

template <class T>
struct BackwardArguments : SampleInputs<T> {
  LevelSums<RealOf<T>> sums;
  const T* grad_output;
  RealOf<T>*grad_uv, *grad_jacobian, *grad_lod_bias;
  bool scatters, has_slopes;
};

/// float64 is for checking, and fixed point would spoil that.
template <class V>
constexpr bool kUsesWindows = std::is_same_v<typename V::Real, float>;

template <class V, math::Slopes kSlopes, bool kInterior, class T, class Real>
__device__ __forceinline__ void add_slopes(const BackwardArguments<T>& in,
                                           const math::Plan<Real>& plan, const Share<V>& share,
                                           bool free_lod, math::PlanGradient<Real>& sum) {
  V::for_each_side(free_lod ? 2 : plan.levels(), [&](int side) {
    const GroupLevel<V, const T> level(in.texels.levels[plan.fine_level + side], share.image,
                                       share.channel);
    math::walk_probes(plan, side, [&](const math::Probe<Real>& probe) {
      math::ProbeReading<Real> reading{};
      level.template read<kInterior>(
          probe, in.options.wrap, share.count,
          [&](const typename V::Group& values, math::TexelWeight<Real> weight) {
            Real dot = share.gradient[0] * values[0];
#pragma unroll
            for (int c = 1; c < V::kGroupSize; ++c) dot += share.gradient[c] * values[c];
            reading.value += weight.value * dot;
            reading.slope_u += weight.slope_x * dot;
            reading.slope_v += weight.slope_y * dot;
          });
      reading.slope_u *= Real(level.width);
      reading.slope_v *= Real(level.height);
      sum.template add<kSlopes>(plan, probe, reading, free_lod);
    });
  });
}

/// Lanes that share a sample each hold the part that came from their channels.
template <class Real>
__device__ __forceinline__ Real sum_over_lanes(Real value, int lane_bits) {
  const unsigned lanes = 1 << lane_bits;
  const unsigned mask = ((1 << lanes) - 1) << (threadIdx.x % kWarpSize & -lanes);
#pragma unroll 1
  for (unsigned apart = 1; apart < lanes; apart *= 2) value += __shfl_xor_sync(mask, value, apart);
  return value;
}

template <math::Slopes kSlopes, class V, class T>
__device__ __forceinline__ void store_slopes(const BackwardArguments<T>& in,
                                             const ThreadPlace<V>& place,
                                             const math::PlanGradient<RealOf<T>>& gradient) {
  using Real = RealOf<T>;
  const bool writes = place.first_channel == 0;
  const auto total = [&](Real value) { return sum_over_lanes(value, place.lane_bits); };
  if (in.grad_uv) {
    const math::Values<Real, 2> uv{{total(gradient.u), total(gradient.v)}};
    if (writes) store_once(in.grad_uv + 2 * place.sample, uv);
  }
  if constexpr (kSlopes == math::Slopes::all) {
    if (in.grad_lod_bias) {
      const Real bias = total(gradient.line.lod);
      if (writes) in.grad_lod_bias[place.sample] = bias;
    }
    if (in.grad_jacobian) {
      math::Jacobian<Real> j{};
      const math::TapLine<Real>& line = gradient.line;
      const bool is_box = V::kTaps == Taps::any && in.options.footprint == Footprint::box;
      // Under magnification nothing depends on the Jacobian.
      if (is_box || line.step_u != 0 || line.step_v != 0 || line.span != 0 || line.lod != 0) {
        // Read again: that is cheaper than four registers held through the walk.
        j = math::jacobian_gradient(in.coordinates[place.sample].jacobian, gradient,
                                    in.texels.scale, V::narrowed(in.options));
      }
      const math::Values<Real, 4> sum{
          {total(j.du_dx), total(j.dv_dx), total(j.du_dy), total(j.dv_dy)}};
      if (writes) store_once(in.grad_jacobian + 4 * place.sample, sum);
    }
  }
}

template <math::Slopes kSlopes, class T, class Real>
__device__ __forceinline__ bool has_free_lod(const BackwardArguments<T>& in,
                                             const math::Plan<Real>& plan) {
  return kSlopes == math::Slopes::all &&
         plan.lod_is_free(in.texels.scale, in.grad_lod_bias != nullptr);
}

/// A block starts with a wait for its samples. So one warp of an earlier block brings them to L2.
template <class V, class T>
__device__ __forceinline__ void prefetch_later_tile(const BackwardArguments<T>& in,
                                                    const Tiling& tiling,
                                                    const ThreadPlace<V>& place) {
  constexpr float kBlocksAhead = 300;
  const unsigned y =
      blockIdx.y + 1 +
      static_cast<unsigned>(kBlocksAhead * math::reciprocal(static_cast<float>(gridDim.x)));
  if (y >= gridDim.y) return;
  const uint2 tile = tile_of<V>(tiling, y);
  const unsigned slot = threadIdx.x % kWarpSize * (kSampleThreads / kWarpSize >> place.lane_bits);
  const unsigned column = (tile.x << tiling.width_bits) + (slot & ((1 << tiling.width_bits) - 1));
  const unsigned row = (tile.y << tiling.height_bits) + (slot >> tiling.width_bits);
  const unsigned index = row * tiling.columns + column;
  if (column >= tiling.columns || index >= tiling.count) return;
  const std::int64_t sample = tiling.first_sample + blockIdx.z * tiling.per_image + index;
  in.coordinates.fetch(sample);
  prefetch(in.grad_output + sample * place.channels);
}

/// A sample that a wrap rule has a say in. Out of line and from scratch, so that interior samples
/// keep all the registers.
template <class V, math::Slopes kSlopes, class T>
__device__ __noinline__ void backward_at_edge(const BackwardArguments<T>& in,
                                              const Tiling& tiling) {
  using Real = RealOf<T>;
  const ThreadPlace<V> place(tiling);
  const auto plan = V::plan(in.coordinates[place.sample], in.texels.scale, in.options);
  math::PlanGradient<Real> plan_gradient;
#pragma unroll 1
  for (int channel = place.first_channel; channel < place.channels;
       channel += 4 << place.lane_bits) {
    const Share<V> share(in.grad_output, place, channel);
    if (in.has_slopes) {
      add_slopes<V, kSlopes, false>(in, plan, share, has_free_lod<kSlopes>(in, plan),
                                    plan_gradient);
    }
    if (in.scatters && !share.is_zero()) scatter_at_edge(in.sums, plan, in.options.wrap, share);
  }
  if (in.has_slopes) store_slopes<kSlopes>(in, place, plan_gradient);
}

template <class V, math::Slopes kSlopes>
__global__ void __launch_bounds__(kSampleThreads, !V::kLean      ? 2
                                                  : V::kOneRound ? 4
                                                                 : 3)
    sample_backward_kernel(const __grid_constant__ BackwardArguments<typename V::T> in,
                           const __grid_constant__ Tiling tiling) {
  __shared__ std::conditional_t<kUsesWindows<V>, Windows<V>, NoWindows> windows;
  using Real = typename V::Real;
  const ThreadPlace<V> place(tiling);
  const auto at = place.active ? in.coordinates[place.sample] : math::Lookup<Real>{};
  Share<V> share(in.grad_output, place, place.first_channel);
  if (threadIdx.x >= kSampleThreads - kWarpSize) prefetch_later_tile(in, tiling, place);
  math::Plan<Real> plan = V::plan(at, in.texels.scale, in.options);
  if (!place.active) plan.parts = 0;  // The thread must still reach every barrier.
  const bool free_lod = has_free_lod<kSlopes>(in, plan);
  const bool at_edge = plan.parts > 0 && !in.interior.holds(plan, free_lod ? 2 : plan.levels());
  const bool interior = plan.parts > 0 && !at_edge;

  math::PlanGradient<Real> plan_gradient;
#pragma unroll 1
  for (;;) {
    const int step = 4 << place.lane_bits, block_channel = share.channel - place.first_channel;
    const bool is_last = V::kOneRound || block_channel + step >= place.channels;
    const bool adds = interior && !share.is_zero();
    if (in.scatters) windows.open(plan, adds, share.gradient, in.sums, place.lane_bits);
    if (in.has_slopes && place.active && !at_edge) {
      if (V::kOneRound || share.count > 0)
        add_slopes<V, kSlopes, true>(in, plan, share, free_lod, plan_gradient);
      if (is_last) store_slopes<kSlopes>(in, place, plan_gradient);
    }
    if (in.scatters) {
      __syncthreads();
      scatter(in.sums, plan, adds ? windows.add(plan, share.gradient, in.sums, place.lane_bits) : 0,
              share);
      windows.flush(in.sums, share.image, block_channel, place.channels, place.lane_bits);
    }
    if (is_last) break;
    share = {in.grad_output, place, share.channel + step};
  }
  if (at_edge) backward_at_edge<V, kSlopes>(in, tiling);
}

template <class V>
void SampleBackward<V>::run(const Context& context, const kernels::SampleJob& job,
                            const kernels::SampleGradientJob& wanted) {
  using T = typename V::T;
  using Real = RealOf<T>;
  using math::Slopes;
  const bool scatters = !wanted.levels.empty();
  const BackwardArguments<T> arguments{
      SampleInputs<T>(job, V::kReadsWide && wanted.slopes() != Slopes::none),
      {scatters ? math::pyramid_view<Real>(wanted.levels) : math::PyramidView<Real>{},
       wanted.exact},
      static_cast<const T*>(wanted.grad_output),
      static_cast<Real*>(wanted.uv),
      static_cast<Real*>(wanted.jacobian),
      static_cast<Real*>(wanted.lod_bias),
      scatters,
      wanted.slopes() != Slopes::none && wanted.exact.pass != SumPass::survey};
  // Outside the tuned layouts, uv alone saves too little to earn a kernel of its own. Both passes
  // of exact sums take the same kernel, so that they agree on every texel.
  constexpr Slopes kUv = V::kLayout == Layout::any ? Slopes::all : Slopes::uv;
  const auto kernel = wanted.slopes() == Slopes::all ? sample_backward_kernel<V, Slopes::all>
                                                     : sample_backward_kernel<V, kUv>;
  launch_tiles<V>(context, job, scatters, [&](const Tiling& part, LaunchShape shape) {
    launch(context, kernel, shape, arguments, part);
  });
}

}  // namespace mipgrad::cuda
