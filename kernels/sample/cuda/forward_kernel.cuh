// The sampler's forward on CUDA.
#pragma once

#include "sample/cuda/choose_variant.cuh"
#include "sample/cuda/inputs.cuh"

namespace mipgrad::cuda {

/// kSrgb says whether a tuned variant's codes follow the curve. `blank` is where the sums start.
template <class V, bool kInterior, bool kSrgb, class Real>
__device__ __forceinline__ void gather(const SampleInputs<V>& in, const ThreadPlace<V>& place,
                                       const math::Plan<Real>& plan, const SrgbCurve* curve,
                                       Real blank, typename V::Sample* output) {
#pragma unroll 1
  for (int channel = place.first_channel; channel < place.channels;
       channel += 4 << place.lane_bits) {
    const int count = place.channels - channel;
    Reader<V> reader = in.reader(place.image, channel, place.channels);
    reader.curve = curve;
    if (!V::kReadsAnyType) reader.srgb_channels = kSrgb ? 3 : 0;
    typename V::Group sum;
#pragma unroll
    for (int c = 0; c < V::kGroupSize; ++c) sum[c] = blank;
    V::for_each_side(plan.levels(), [&](int side) {
      const GroupLevel<V, const typename V::T> level(
          in.texels(place.image).levels[plan.fine_level + side], place.image, channel);
      math::walk_probes(plan, side, [&](const math::Probe<Real>& probe) {
        level.template read<kInterior>(
            probe, in.wrap(place.image), reader,
            [&](const typename V::Group& values, math::TexelWeight<Real> weight) {
#pragma unroll
              for (int c = 0; c < V::kGroupSize; ++c)
                sum[c] += probe.weight * weight.value * values[c];
            });
      });
    });
    auto* const result = output + place.sample * place.channels + channel;
    if constexpr (V::kLayout == Layout::any) {
#pragma unroll
      for (int c = 0; c < 4; ++c) {
        if (c < count) result[c] = math::narrow<typename V::Sample>(sum[c]);
      }
    } else {
      store_once(result, reader.finish(sum));
    }
    if (V::kOneRound) break;
  }
}

template <class V, bool kInterior, class Real>
__device__ __forceinline__ void gather_decoded(const SampleInputs<V>& in,
                                               const ThreadPlace<V>& place,
                                               const math::Plan<Real>& plan, const SrgbCurve* curve,
                                               Real blank, typename V::Sample* output) {
  if constexpr (kIsCode<typename V::T> && !V::kReadsAnyType) {
    if (in.texels(place.image).srgb_channels > 0) {
      return gather<V, kInterior, true>(in, place, plan, curve, blank, output);
    }
  }
  gather<V, kInterior, false>(in, place, plan, curve, blank, output);
}

/// A sample at an edge, or with a NaN. Out of line and from scratch, so that interior samples keep
/// all the registers.
template <class V>
__device__ __noinline__ void gather_at_edge(const SampleInputs<V>& in, const Tiling& tiling,
                                            const SrgbCurve* curve, typename V::Sample* output) {
  using Real = typename V::Real;
  ThreadPlace<V> place(tiling);
  const Located<Real> at = in.locate(place);
  const math::Plan<Real> plan = in.plan(at, place.image);
  gather_decoded<V, false>(in, place, plan, curve, plan.parts == 0 ? Real(NAN) : Real(0), output);
}

/// Each thread prefetches for the sample `distance` on, about a wave of blocks. It spends too
/// little of its life waiting for its own coordinates to keep memory busy.
struct Ahead {
  static constexpr int kBlocks = 600;

  std::int64_t distance, end;

  Ahead(const kernels::SampleJob& job, const Tiling& tiling) {
    const std::int64_t band = std::int64_t{tiling.columns} << tiling.height_bits;
    distance = divide_up(kBlocks * kSampleThreads >> tiling.lane_bits, band) * band;
    end = job.images * tiling.per_image - distance;
  }
};

/// As many as leave each thread the registers that it needs.
template <class V>
constexpr int kResidentBlocks =
    !V::kLean ? 2
    : V::kTaps == Taps::one || (V::kTaps == Taps::line && std::is_same_v<typename V::T, Half>)
        ? blocks_that_fit(5, kSampleThreads)
        : 4;

template <class V>
__global__ void __launch_bounds__(kSampleThreads, kResidentBlocks<V>)
    sample_kernel(const __grid_constant__ SampleInputs<V> in, const __grid_constant__ Tiling tiling,
                  const Ahead ahead, typename V::Sample* const output) {
  using Real = typename V::Real;
  constexpr bool kHasCurve = std::is_same_v<typename V::T, std::uint8_t> && !V::kReadsAnyType;
  ThreadPlace<V> place(tiling);
  if (!kHasCurve && !place.active) return;
  const Located<Real> at = in.locate(place);
  if (place.order.kind != Ordered::nothing) {
    in.fetch_later_tile(tiling, place, Ahead::kBlocks, [](std::int64_t) {});
  } else if (place.sample < ahead.end) {
    in.fetch(place.sample + ahead.distance);
  }
  const SrgbCurve* curve = nullptr;
  if constexpr (kHasCurve) {
    __shared__ SrgbCurve shared;
    curve = &shared;
    if (in.is_set() || in.single.srgb_channels > 0) {
      shared.fill();
      __syncthreads();
    }
    if (!place.active) return;
  }
  const math::Plan<Real> plan = in.plan(at, place.image);
  if (!at.wanted || in.is_interior(plan, plan.levels(), place.image)) [[likely]] {
    gather_decoded<V, true>(in, place, plan, curve, Real(0), output);
  } else if constexpr (V::kSource == Source::cube) {
    in.leftovers.add(place.sample);
  } else {
    gather_at_edge<V>(in, tiling, curve, output);
  }
}

template <class V>
void launch_forward(const Context& context, const kernels::SampleJob& job,
                    const SampleInputs<V>& inputs, void* output) {
  launch_tiles<V>(context, job, Pass::forward, [&](const Tiling& part, LaunchShape shape) {
    launch(context, sample_kernel<V>, shape, inputs, part, Ahead(job, part),
           static_cast<typename V::Sample*>(output));
  });
}

}  // namespace mipgrad::cuda
