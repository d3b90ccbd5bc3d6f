// The sampler's backward: texel gradients that go straight to global memory. What counts there is
// the number of requests to L2, and lanes of one instruction share a request for each cache line.
#pragma once

#include "sample/cuda/inputs.cuh"

namespace mipgrad::cuda {

/// A thread's share of one sample: up to four channels, from `channel` on.
template <class V>
struct Share {
  int image, channel, count;
  typename V::Group gradient = {};

  __device__ __forceinline__ Share(const typename V::Sample* grad_output,
                                   const ThreadPlace<V>& place, int first)
      : image(place.image), channel(first), count(place.channels - first) {
    if (!place.active || (!V::kOneRound && count <= 0)) return;
    const auto* source = grad_output + place.sample * place.channels + channel;
    if constexpr (V::kLayout == Layout::any) {
      gradient = V::load(source, count, 1);
    } else {
      gradient = load_once<V::kGroupSize>(source);
    }
  }

  __device__ __forceinline__ bool is_zero() const {
    bool zero = true;
#pragma unroll
    for (int c = 0; c < V::kGroupSize; ++c) zero &= gradient[c] == 0;
    return zero;
  }
};

/// Where the levels' gradient goes.
template <class Real>
struct LevelSums {
  math::PyramidView<Real> single;
  const math::TextureView<Real>* set;
  ExactSums exact;
  kernels::Spills spills;

  template <class V>
  __device__ __forceinline__ const math::PyramidView<Real>& of(int image) const {
    return V::kTakesSets && (!V::kReadsAnyType || set != nullptr) ? set[image].levels : single;
  }
};

/// Adds weight × `values` to one texel, outside the survey.
template <bool kExact, class V, class Real>
__device__ __forceinline__ void add_to_texel(const GroupLevel<V, Real>& level,
                                             const ExactSums& exact, Real* texel, Real weight,
                                             typename V::Group values, int count) {
  values = times(weight, values);
  if constexpr (V::kLayout != Layout::any && !kExact) {
    add_atomically(texel, values);
  } else if constexpr (V::kLayout != Layout::any && V::kGroupSize == 4) {
    exact.add(texel, values, exact.scale(texel));
  } else if constexpr (kExact) {
#pragma unroll 1
    for (int c = 0; c < math::min(count, V::kGroupSize); ++c) {
      exact.add(texel + c, math::Values<Real, 1>{{values[0]}}, exact.scale(texel + c));
      values = {{values[1], values[2], values[V::kGroupSize - 1]}};
    }
  } else {
#pragma unroll
    for (int c = 0; c < V::kGroupSize; ++c) {
      if (c < count) atomicAdd(texel + c * level.channel_stride, values[c]);
    }
  }
}

/// Calls visit(level, side) on the sides whose bits are set.
template <class V, class Real, class Visit>
__device__ __forceinline__ void walk_levels(const LevelSums<Real>& sums,
                                            const math::Plan<Real>& plan, int sides,
                                            const Share<V>& share, const Visit& visit) {
#pragma unroll 1
  for (int side = ~sides & 1; sides >> side != 0; ++side) {
    const GroupLevel<V, Real> level(sums.template of<V>(share.image).levels[plan.fine_level + side],
                                    share.image, share.channel);
    visit(level, side);
  }
}

/// Calls visit(level, probe) for each of their probes.
template <class V, class Real, class Visit>
__device__ __forceinline__ void walk_sides(const LevelSums<Real>& sums,
                                           const math::Plan<Real>& plan, int sides,
                                           const Share<V>& share, const Visit& visit) {
  walk_levels(sums, plan, sides, share, [&](const GroupLevel<V, Real>& level, int side) {
    math::walk_probes(plan, side, [&](const math::Probe<Real>& probe) { visit(level, probe); });
  });
}

/// A thread's own share, in the given pass.
template <SumPass kPass, bool kInterior, class V, class Real>
__device__ __forceinline__ void scatter_alone(const LevelSums<Real>& sums,
                                              const math::Plan<Real>& plan, Wraps wrap, int sides,
                                              const Share<V>& share) {
  walk_sides(sums, plan, sides, share,
             [&](const GroupLevel<V, Real>& level, const math::Probe<Real>& probe) {
               level.template walk<kInterior>(
                   probe, wrap, [&](Real* texel, math::TexelWeight<Real> weight) {
                     if constexpr (kPass == SumPass::survey) {
                       sums.exact.note(texel, largest_finite(share.gradient));
                       if (V::kLayout == Layout::rgb ||
                           V::kLayout == Layout::any) {  // It may straddle two runs.
                         sums.exact.note(texel + math::min(share.count, V::kGroupSize) - 1,
                                         largest_finite(share.gradient));
                       }
                     } else {
                       add_to_texel<kPass == SumPass::exact>(level, sums.exact, texel,
                                                             probe.weight * weight.value,
                                                             share.gradient, share.count);
                     }
                   });
             });
}

/// Teams of adjacent lanes take each member's share in turn, and call body(plan, sides, share).
template <int kTeam, class V, class Real, class Body>
__device__ __forceinline__ void in_teams(const math::Plan<Real>& plan, int sides,
                                         const Share<V>& share, const Body& body) {
  constexpr unsigned kFirstMembers = kFullWarp / ((1 << kTeam) - 1);
  const unsigned waiting = __ballot_sync(kFullWarp, sides != 0);
#pragma unroll 1
  for (int member = 0; member < kTeam; ++member) {
    if ((waiting & kFirstMembers << member) == 0) continue;
    const auto theirs = [&](auto value) { return __shfl_sync(kFullWarp, value, member, kTeam); };
    math::Plan<Real> taken = plan;
    taken.u = theirs(plan.u), taken.v = theirs(plan.v);
    taken.fine_level = theirs(plan.fine_level), taken.coarse_share = theirs(plan.coarse_share);
    taken.parts = 1;
    if constexpr (V::kTaps != Taps::one) {
      taken.line = {theirs(plan.line.step_u), theirs(plan.line.step_v), theirs(plan.line.span), 0};
      taken.taps = theirs(plan.taps);
    }
    if constexpr (V::kTaps == Taps::any) {
      const math::Jacobian<Real>& q = plan.quarter;
      taken.quarter = {theirs(q.du_dx), theirs(q.dv_dx), theirs(q.du_dy), theirs(q.dv_dy)};
      taken.parts = theirs(plan.parts);
    }
    Share<V> their_share = share;
    if constexpr (V::kSource != Source::texture) their_share.image = theirs(share.image);
#pragma unroll
    for (int c = 0; c < V::kGroupSize; ++c) their_share.gradient[c] = theirs(share.gradient[c]);
    body(taken, theirs(sides), their_share);
  }
}

/// One side of any footprint, in this lane's columns of each probe: the even ones or the odd.
template <class V>
__device__ __forceinline__ void scatter_probes(const GroupLevel<V, float>& level,
                                               const ExactSums& exact,
                                               const math::Plan<float>& plan, int side,
                                               const Share<V>& share) {
  const bool odd = threadIdx.x % 2 != 0;
  math::walk_probes(plan, side, [&](const math::Probe<float>& probe) {
    const auto [across, down] = level.weights(probe);
    float* line = level.texel(static_cast<int>(across.first) + odd, static_cast<int>(down.first));
#pragma unroll
    for (int j = 0; j < V::kWidth; ++j, line = level.below(line)) {
#pragma unroll
      for (int i = 0; i < V::kWidth; i += 2) {
        const float weight =
            probe.weight * down.weight[j] * (odd ? across.weight[i + 1] : across.weight[i]);
        add_to_texel<false>(level, exact, line + i * V::kGroupSize, weight, share.gradient,
                            share.count);
      }
    }
  });
}

/// One side of a line of bilinear taps, in this lane's columns: the even ones or the odd. A tap has
/// one such texel in an even row and one in an odd row, and the next tap often has the same. So
/// each one's weights are summed until the line leaves it.
template <class V>
__device__ __forceinline__ void scatter_line(const GroupLevel<V, float>& level,
                                             const ExactSums& exact, const math::Plan<float>& plan,
                                             int side, const Share<V>& share) {
  constexpr int kNone = INT_MIN;
  int held[2] = {kNone, kNone};
  float weights[2] = {};
  const auto add_held = [&](int parity) {
    add_to_texel<false>(level, exact, stepped(level.data, held[parity], sizeof(float)),
                        weights[parity], share.gradient, share.count);
  };
  math::walk_probes(plan, side, [&](const math::Probe<float>& probe) {
    const auto [across, down] = level.weights(probe);
    const int column = static_cast<int>(across.first), row = static_cast<int>(down.first);
    const int i = (column ^ static_cast<int>(threadIdx.x)) & 1;
    const float weight = probe.weight * (i == 1 ? across.weight[1] : across.weight[0]);
#pragma unroll
    for (int parity = 0; parity < 2; ++parity) {
      const int j = (row ^ parity) & 1, offset = level.offset(column + i, row + j);
      if (offset != held[parity]) {
        if (held[parity] != kNone) add_held(parity);
        held[parity] = offset;
        weights[parity] = 0;
      }
      weights[parity] += weight * (j == 1 ? down.weight[1] : down.weight[0]);
    }
  });
  add_held(0);
  add_held(1);
}

template <class V>
constexpr bool kMergesTaps = V::kWidth == 2 && V::kTaps == Taps::line;

/// Two lanes take alternate columns, so that a row of a probe is one request.
template <class V>
__device__ __forceinline__ void scatter_in_pairs(const LevelSums<float>& sums,
                                                 const math::Plan<float>& own_plan, int own_sides,
                                                 const Share<V>& own_share) {
  in_teams<2>(own_plan, own_sides, own_share,
              [&](const math::Plan<float>& plan, int sides, const Share<V>& share) {
                walk_levels(sums, plan, sides, share,
                            [&](const GroupLevel<V, float>& level, int side) {
                              if constexpr (kMergesTaps<V>) {
                                scatter_line(level, sums.exact, plan, side, share);
                              } else {
                                scatter_probes(level, sums.exact, plan, side, share);
                              }
                            });
              });
}

/// Integers have no vector atomics, so four lanes take a channel each.
template <class V>
__device__ __forceinline__ void scatter_exactly_in_fours(const LevelSums<float>& sums,
                                                         const math::Plan<float>& own_plan,
                                                         int own_sides, const Share<V>& own_share) {
  const int channel = threadIdx.x % 4;
  in_teams<4>(
      own_plan, own_sides, own_share,
      [&](const math::Plan<float>& plan, int sides, const Share<V>& share) {
        float gradient = 0;
#pragma unroll
        for (int c = 0; c < V::kGroupSize; ++c) {
          if (c == channel) gradient = share.gradient[c];
        }
        if (gradient == 0) return;
        walk_sides(
            sums, plan, sides, share,
            [&](const GroupLevel<V, float>& level, const math::Probe<float>& probe) {
              // The scales first, so that their loads overlap.
              float scales[V::kWidth * V::kWidth];
              int next = 0;
              level.template walk<true>(probe, {}, [&](float* texel, math::TexelWeight<float>) {
                scales[next++] = sums.exact.scale(texel + channel);
              });
              next = 0;
              level.template walk<true>(
                  probe, {}, [&](float* texel, math::TexelWeight<float> weight) {
                    sums.exact.add(texel + channel,
                                   math::Values<float, 1>{{probe.weight * weight.value * gradient}},
                                   scales[next++]);
                  });
            });
      });
}

/// The sides of interior samples whose bits are set. The whole warp calls this.
template <class V, class Real>
__device__ __forceinline__ void scatter(const LevelSums<Real>& sums, const math::Plan<Real>& plan,
                                        int sides, const Share<V>& share) {
  const unsigned waiting = __ballot_sync(kFullWarp, sides != 0);
  if (waiting == 0) return;
  if (sums.exact.pass == SumPass::survey) {
    scatter_alone<SumPass::survey, true>(sums, plan, {}, sides, share);
  } else if (sums.exact.pass == SumPass::exact) {
    if constexpr (V::kOneGroup) {
      scatter_exactly_in_fours(sums, plan, sides, share);
    } else {
      scatter_alone<SumPass::exact, true>(sums, plan, {}, sides, share);
    }
  } else if constexpr (V::kOneGroup && kMergesTaps<V>) {
    scatter_in_pairs(sums, plan, sides, share);
  } else {
    if constexpr (V::kOneGroup) {
      constexpr int kFewestForPairs = 8;
      if (__popc(waiting) >= kFewestForPairs) return scatter_in_pairs(sums, plan, sides, share);
    }
    scatter_alone<SumPass::floating, true>(sums, plan, {}, sides, share);
  }
}

/// A render's background has one uv, often (0, 0), and all its atomics would queue at one texel. If
/// the whole warp is here with one sample, its first takes the others' gradients, which become 0.
template <class V, class Real>
__device__ __forceinline__ void merge_equal_samples(const math::Lookup<Real>& at, int lane_bits,
                                                    Share<V>& share) {
  if (__activemask() != kFullWarp) return;
  const auto is_common = [](auto value) {
    return __all_sync(kFullWarp, value == __shfl_sync(kFullWarp, value, 0)) != 0;
  };
  const math::Jacobian<Real>& j = at.jacobian;
  if (!(is_common(at.u) && is_common(at.v) && is_common(j.du_dx) && is_common(j.dv_dx) &&
        is_common(j.du_dy) && is_common(j.dv_dy) && is_common(at.lod_bias) &&
        is_common(share.image) && is_common(share.channel >> (2 + lane_bits)))) {
    return;
  }
#pragma unroll
  for (int c = 0; c < V::kGroupSize; ++c) {
#pragma unroll 1
    for (int apart = 1 << lane_bits; apart < kWarpSize; apart *= 2)
      share.gradient[c] += __shfl_xor_sync(kFullWarp, share.gradient[c], apart);
    if (threadIdx.x % kWarpSize >> lane_bits != 0) share.gradient[c] = 0;
  }
}

template <class V, class Real>
__device__ __forceinline__ void scatter_at_edge(const LevelSums<Real>& sums,
                                                const math::Plan<Real>& plan, Wraps wrap,
                                                const Share<V>& share) {
  const int sides = (1 << plan.levels()) - 1;
  if (sums.exact.pass == SumPass::survey) {
    scatter_alone<SumPass::survey, false>(sums, plan, wrap, sides, share);
  } else if (sums.exact.pass == SumPass::exact) {
    scatter_alone<SumPass::exact, false>(sums, plan, wrap, sides, share);
  } else {
    scatter_alone<SumPass::floating, false>(sums, plan, wrap, sides, share);
  }
}

/// Tells a launch's blocks apart, for their lots: see spills.h.
__device__ __forceinline__ unsigned block_number() {
  return (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
}

/// Whether another lane of the warp adds to the same channels about the same texel, as happens
/// where samples crowd. The whole warp calls this.
template <class V, class Real>
__device__ __forceinline__ bool has_twin(const LevelSums<Real>& sums, const math::Plan<Real>& plan,
                                         const Share<V>& share, bool adds) {
  const math::Level<Real>& level = sums.template of<V>(share.image).levels[plan.fine_level];
  const auto column = static_cast<unsigned>(adds ? plan.u * Real(level.width) : 0);
  const auto row = static_cast<unsigned>(adds ? plan.v * Real(level.height) : 0);
  const unsigned key =
      ((row * 40503u + column) * kMaxLevels + plan.fine_level) * 61u + share.channel;
  const unsigned twins = __match_any_sync(kFullWarp, key) & __ballot_sync(kFullWarp, adds);
  return adds && __popc(twins) > 1;
}

/// Relieves the sums of one probe, which differs from block to block.
template <class V, class Real>
__device__ __forceinline__ void relieve(const LevelSums<Real>& sums, const math::Plan<Real>& plan,
                                        Wraps wrap, const Share<V>& share) {
  if (plan.parts == 0) return;
  const unsigned draw = block_number() * 0x85EBCA6Bu >> 8;
  const int side = static_cast<int>(draw % plan.levels());
  int ahead = static_cast<int>(draw / 2 % (plan.taps * plan.parts));
  math::Probe<Real> chosen{};
  math::walk_probes(plan, side, [&](const math::Probe<Real>& probe) {
    if (ahead-- == 0) chosen = probe;
  });
  const GroupLevel<V, Real> level(sums.template of<V>(share.image).levels[plan.fine_level + side],
                                  share.image, share.channel);
  level.template walk<false>(chosen, wrap, [&](Real* texel, math::TexelWeight<Real> weight) {
    sums.spills.relieve(texel, times(chosen.weight * weight.value, share.gradient), share.count,
                        level.channel_stride);
  });
}

}  // namespace mipgrad::cuda
