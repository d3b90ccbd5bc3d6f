// The sampler's backward on CUDA: one walk for the coordinates' gradients, and one that scatters.
// Fusing them would save instructions, but not fit in the registers.
#pragma once

#include "sample/cuda/backward.h"
#include "sample/cuda/windows.cuh"

namespace mipgrad::cuda {

template <class V>
struct BackwardArguments : SampleInputs<V> {
  using Real = typename V::Real;

  LevelSums<Real> sums;
  const typename V::Sample* grad_output;
  Real *grad_uv, *grad_jacobian, *grad_lod_bias;
  bool scatters, has_slopes;
};

/// float64 is for checking, and fixed point would spoil that.
template <class V>
constexpr bool kUsesWindows = std::is_same_v<typename V::Real, float>;

template <class V, math::Slopes kSlopes, bool kInterior, class Real>
__device__ __forceinline__ void add_slopes(const BackwardArguments<V>& in,
                                           const math::Plan<Real>& plan, const Share<V>& share,
                                           bool free_lod, math::PlanGradient<Real>& sum) {
  const Reader<V> reader = in.reader(share.image, share.channel, share.channel + share.count);
  V::for_each_side(free_lod ? 2 : plan.levels(), [&](int side) {
    const GroupLevel<V, const typename V::T> level(
        in.texels(share.image).levels[plan.fine_level + side], share.image, share.channel);
    math::walk_probes(plan, side, [&](const math::Probe<Real>& probe) {
      math::ProbeReading<Real> reading{};
      level.template read<kInterior>(
          probe, in.wrap(share.image), reader,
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

/// A direction moves the Jacobian on its face too, so a cube's kernels work out every slope.
template <class V, class Real>
__device__ __forceinline__ void store_cube_slopes(const BackwardArguments<V>& in,
                                                  const ThreadPlace<V>& place, bool wanted,
                                                  const math::PlanGradient<Real>& gradient) {
  math::CubeLookup<Real> by{};
  if (wanted) {
    const math::CubeLookup<Real> at = in.coordinates.on_cube(place.sample);
    const int face = place.image % math::kCubeFaces;
    math::Jacobian<Real> j{};
    if (in.coordinates.jacobian) {
      j = math::jacobian_gradient(math::face_lookup(at, face).jacobian, gradient, in.single.scale,
                                  V::narrowed(in.options));
    }
    by = math::face_lookup_gradient(at, face, {gradient.u, gradient.v, j, gradient.line.lod});
  }
  const auto store = [](Real* first, const math::Vector3<Real>& d) {
    first[0] = d.x, first[1] = d.y, first[2] = d.z;
  };
  if (in.grad_uv) store(in.grad_uv + 3 * place.sample, by.direction);
  if (in.grad_jacobian) {
    store(in.grad_jacobian + 6 * place.sample, by.by_x);
    store(in.grad_jacobian + 6 * place.sample + 3, by.by_y);
  }
  if (in.grad_lod_bias) in.grad_lod_bias[place.sample] = by.lod_bias;
}

template <math::Slopes kSlopes, class V, class Real>
__device__ __forceinline__ void store_slopes(const BackwardArguments<V>& in,
                                             const ThreadPlace<V>& place,
                                             const math::PlanGradient<Real>& gradient) {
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
                                    in.texels(place.image).scale, V::narrowed(in.options));
      }
      const math::Values<Real, 4> sum{
          {total(j.du_dx), total(j.dv_dx), total(j.du_dy), total(j.dv_dy)}};
      if (writes) store_once(in.grad_jacobian + 4 * place.sample, sum);
    }
  }
}

template <math::Slopes kSlopes, class V, class Real>
__device__ __forceinline__ bool has_free_lod(const BackwardArguments<V>& in,
                                             const math::Plan<Real>& plan, int image) {
  return kSlopes == math::Slopes::all &&
         plan.lod_is_free(in.texels(image).scale, in.grad_lod_bias != nullptr);
}

/// The rare work: all of a sample that is at an edge or has a NaN, and relieving sums. Out of line
/// and from scratch, so that interior samples keep all the registers.
template <class V, math::Slopes kSlopes>
__device__ __noinline__ void backward_aside(const BackwardArguments<V>& in, const Tiling& tiling,
                                            bool at_edge) {
  using Real = typename V::Real;
  at_edge &= !in.kIsCube;  // Those are leftovers.
  ThreadPlace<V> place(tiling);
  const Located<Real> at = in.locate(place);
  const math::Plan<Real> plan = in.plan(at, place.image);
  // On the last levels, all of a sample's taps may add to one texel.
  const bool relieves = !at_edge || in.sums.spills.picks(place.sample, plan.taps * plan.parts);
  math::PlanGradient<Real> plan_gradient;
  if (plan.parts == 0) plan_gradient.u = plan_gradient.v = plan_gradient.line.lod = NAN;
#pragma unroll 1
  for (int channel = place.first_channel; channel < place.channels;
       channel += 4 << place.lane_bits) {
    Share<V> share(in.grad_output, place, channel);
    if (in.has_slopes && at_edge) {
      add_slopes<V, kSlopes, false>(in, plan, share, has_free_lod<kSlopes>(in, plan, place.image),
                                    plan_gradient);
    }
    if (at_edge && in.scatters && in.sums.exact.pass == SumPass::floating)
      merge_equal_samples(at, place.lane_bits, share);
    if (!in.scatters || share.is_zero()) continue;
    if (at_edge) scatter_at_edge(in.sums, plan, in.wrap(place.image), share);
    if (kUsesWindows<V> && relieves) relieve(in.sums, plan, in.wrap(place.image), share);
  }
  if (in.has_slopes && at_edge) store_slopes<kSlopes>(in, place, plan_gradient);
}

/// As many as leave each thread the registers that it needs.
template <class V>
constexpr int kResidentBackwardBlocks =
    !V::kLean       ? 2
    : !V::kOneRound ? 3
    : V::kTaps == Taps::one && V::kLayout == Layout::rgba && V::kSource == Source::texture
        ? blocks_that_fit(5, kSampleThreads)
        : 4;

template <class V, math::Slopes kSlopes>
__global__ void __launch_bounds__(kSampleThreads, kResidentBackwardBlocks<V>)
    sample_backward_kernel(const __grid_constant__ BackwardArguments<V> in,
                           const __grid_constant__ Tiling tiling) {
  __shared__ std::conditional_t<kUsesWindows<V>, Windows<V>, NoWindows> windows;
  using Real = typename V::Real;
  ThreadPlace<V> place(tiling);
  const Located<Real> at = in.locate(place);  // Any thread must still reach every barrier.
  Share<V> share(in.grad_output, place, place.first_channel);
  constexpr unsigned kBlocksAhead = 300;
  in.fetch_later_tile(tiling, place, kBlocksAhead, [&](std::int64_t sample) {
    prefetch(in.grad_output + sample * place.channels);
  });
  // In a set or a cube, the windows are on the texture or face of the block's first sample.
  int windowed = place.image;
  if (in.is_set() || in.kIsCube) {
    __shared__ int first;
    if (threadIdx.x == 0) first = place.image;
    __syncthreads();
    windowed = first;
  }
  const math::Plan<Real> plan = in.plan(at, place.image);
  const bool free_lod = has_free_lod<kSlopes>(in, plan, place.image);
  const bool interior = in.is_interior(plan, free_lod ? 2 : plan.levels(), place.image);
  const bool at_edge = at.wanted && !interior;

  math::PlanGradient<Real> plan_gradient;
  bool adds_directly = false;
#pragma unroll 1
  for (;;) {
    const int step = 4 << place.lane_bits, block_channel = share.channel - place.first_channel;
    const bool is_last = V::kOneRound || block_channel + step >= place.channels;
    const bool adds = interior && !share.is_zero();
    const bool in_window = adds && place.image == windowed;
    if (in.scatters)
      windows.open(plan, in_window, share.gradient, in.sums, windowed, place.lane_bits);
    if (in.has_slopes && place.active && !at_edge) {
      if (V::kOneRound || share.count > 0)
        add_slopes<V, kSlopes, true>(in, plan, share, free_lod, plan_gradient);
      if constexpr (V::kSource == Source::cube) {
        store_cube_slopes(in, place, at.wanted, plan_gradient);
      } else if (is_last) {
        store_slopes<kSlopes>(in, place, plan_gradient);
      }
    }
    if (in.scatters) {
      __syncthreads();
      const int sides = in_window
                            ? windows.add(plan, share.gradient, in.sums, windowed, place.lane_bits)
                        : adds ? (1 << plan.levels()) - 1
                               : 0;
      adds_directly |= sides != 0;
      scatter(in.sums, plan, sides, share);
      windows.flush(in.sums, windowed, block_channel, place.channels, place.lane_bits);
    }
    if (is_last) break;
    share = {in.grad_output, place, share.channel + step};
  }
  // A block waits for its slowest thread, so its threads take their turn together.
  const bool relieves =
      kUsesWindows<V> &&
      in.sums.spills.picks_block(block_number(), kSampleThreads >> place.lane_bits) &&
      has_twin(in.sums, plan, share, adds_directly);
  if (in.kIsCube && at_edge) return in.leftovers.add(place.sample);
  if (at_edge || relieves) backward_aside<V, kSlopes>(in, tiling, at_edge);
}

template <class V>
void SampleBackward<V>::run(const Context& context, const kernels::SampleJob& job,
                            const kernels::SampleGradientJob& wanted, const SampleInputs<V>& inputs,
                            const LevelSums<typename V::Real>& sums) {
  using Real = typename V::Real;
  using math::Slopes;
  const bool scatters = !wanted.levels.empty();
  const BackwardArguments<V> arguments{
      inputs,
      sums,
      static_cast<const typename V::Sample*>(wanted.grad_output),
      static_cast<Real*>(wanted.uv),
      static_cast<Real*>(wanted.jacobian),
      static_cast<Real*>(wanted.lod_bias),
      scatters,
      wanted.slopes() != Slopes::none && wanted.exact.pass != SumPass::survey};
  // Outside the tuned layouts, uv alone saves too little to earn a kernel of its own. Both passes
  // of exact sums take the same kernel, so that they agree on every texel.
  constexpr Slopes kUv =
      V::kLayout == Layout::any || V::kSource == Source::cube ? Slopes::all : Slopes::uv;
  const auto kernel = wanted.slopes() == Slopes::all ? sample_backward_kernel<V, Slopes::all>
                                                     : sample_backward_kernel<V, kUv>;
  launch_tiles<V>(context, job, scatters ? Pass::backward : Pass::forward,
                  [&](const Tiling& part, LaunchShape shape) {
                    launch(context, kernel, shape, arguments, part);
                  });
}

}  // namespace mipgrad::cuda
