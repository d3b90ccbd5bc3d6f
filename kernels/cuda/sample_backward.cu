// The sampler's backward on CUDA: one walk for the coordinates' gradients, and one that scatters.
// Fusing them would save instructions, but not fit in the registers.
#include "cuda/sample_windows.cuh"

namespace mipgrad::cuda {
namespace {

template <class T>
struct BackwardArguments {
  math::PyramidView<const T> texels;
  math::PyramidView<RealOf<T>> sums;
  Coordinates<RealOf<T>> coordinates;
  SampleOptions options;
  const T* grad_output;
  RealOf<T>*grad_uv, *grad_jacobian, *grad_lod_bias;
  bool scatters;
};

/// float64 is for checking, and fixed point would spoil that.
template <class V>
constexpr bool kUsesWindows = std::is_same_v<typename V::Real, float>;

template <class V>
struct DotLevel : math::Level<const typename V::T> {
  const typename V::Group& gradient;
  int count;

  __device__ __forceinline__ typename V::Real dot(int column, int row) const {
    const auto values = V::load(V::texel(*this, column, row), count, this->channel_stride);
    typename V::Real result = gradient[0] * values[0];
#pragma unroll
    for (int c = 1; c < V::kGroupSize; ++c) result += gradient[c] * values[c];
    return result;
  }
};

template <class V, class Real>
__device__ __forceinline__ void scatter(const math::Plan<Real>& plan, Wrap wrap,
                                        const typename V::Group& gradient, int count,
                                        const math::PyramidView<Real>& sums, std::uint32_t image,
                                        int channel, [[maybe_unused]] Windows<V>* windows) {
#pragma unroll 1
  for (int side = 0; side < plan.levels(); ++side) {
    const math::Level<Real> level = V::level(sums, plan.fine_level + side, image, channel);
    [[maybe_unused]] Window window{};
    if constexpr (kUsesWindows<V>) {
      if (windows->suits(gradient)) window = windows->window(plan.fine_level + side);
    }
    math::walk_probes(plan, side, [&](const math::Probe<Real>& probe) {
      if constexpr (kUsesWindows<V>) {
        if (windows->try_add(window, math::texel_position(probe.u, level.width),
                             math::texel_position(probe.v, level.height), probe.weight, gradient)) {
          return;
        }
      }
      math::walk_texels<V::kWidth>(level.width, level.height, probe.u, probe.v, wrap,
                                   [&](int column, int row, math::TexelWeight<Real> weight) {
                                     add_to_texel<V>(level, column, row,
                                                     probe.weight * weight.value, gradient, count);
                                   });
    });
  }
}

/// Lanes that share a sample each hold the part that came from their channels.
template <class Real>
__device__ __forceinline__ Real sum_over_lanes(Real value, int lane_bits) {
  for (int bit = 0; bit < lane_bits; ++bit) value += __shfl_xor_sync(kFullWarp, value, 1 << bit);
  return value;
}

template <math::Slopes kSlopes, class V, class T>
__device__ __forceinline__ void store_slopes(const BackwardArguments<T>& in,
                                             const ThreadPlace<V>& place,
                                             const math::PlanGradient<RealOf<T>>& gradient) {
  using Real = RealOf<T>;
  const bool writes = place.active && place.first_channel == 0;
  const auto total = [&](Real value) { return sum_over_lanes(value, place.lane_bits); };
  if (in.grad_uv) {
    const math::Values<Real, 2> uv{{total(gradient.u), total(gradient.v)}};
    if (writes) kernels::store_packed(in.grad_uv + 2 * place.sample, uv);
  }
  if constexpr (kSlopes == math::Slopes::all) {
    if (in.grad_lod_bias) {
      const Real bias = total(gradient.line.lod);
      if (writes) in.grad_lod_bias[place.sample] = bias;
    }
    if (in.grad_jacobian) {
      // Read again: that is cheaper than four registers held through the walk.
      const auto at = place.active ? in.coordinates[place.sample] : math::Lookup<Real>{};
      const auto j = math::jacobian_gradient(at.jacobian, gradient, in.texels.scale, in.options);
      const math::Values<Real, 4> sum{
          {total(j.du_dx), total(j.dv_dx), total(j.du_dy), total(j.dv_dy)}};
      if (writes) kernels::store_packed(in.grad_jacobian + 4 * place.sample, sum);
    }
  }
}

template <class V, math::Slopes kSlopes>
__global__ void __launch_bounds__(kSampleThreads, !V::kLean      ? 1
                                                  : V::kOneGroup ? 4
                                                                 : 3)
    sample_backward_kernel(const __grid_constant__ BackwardArguments<typename V::T> in,
                           const Tiling tiling) {
  using Real = typename V::Real;
  constexpr bool kHasSlopes = kSlopes != math::Slopes::none;
  Windows<V>* windows = nullptr;
  if constexpr (kUsesWindows<V>) {
    __shared__ Windows<V> storage;
    windows = &storage;
  }
  const ThreadPlace<V> place(tiling);
  const auto load_gradient = [&](int channel) {
    if (!place.active || channel >= place.channels) return typename V::Group{};
    return V::load(in.grad_output + place.sample * place.channels + channel,
                   place.channels - channel, 1);
  };
  // Both loads are issued first, and the clearing fills the wait for them.
  const auto at = place.active ? in.coordinates[place.sample] : math::Lookup<Real>{};
  typename V::Group gradient = load_gradient(place.first_channel);
  if constexpr (kUsesWindows<V>) {
    if (in.scatters) windows->clear();
  }
  math::Plan<Real> plan = V::plan(at, in.texels.scale, in.options);
  if (!place.active) plan.parts = 0;  // The thread must still reach every barrier.

  math::PlanGradient<Real> plan_gradient;
#pragma unroll 1
  for (int round = 0;;) {
    const int channel = round + place.first_channel, count = place.channels - channel;
    round += 4 << place.lane_bits;
    const bool is_last = round >= place.channels;
    if (count <= 0) plan.parts = 0;
    if constexpr (kUsesWindows<V>) {
      if (in.scatters) windows->open(plan, gradient, in.sums, place.lane_bits);
    }
    if constexpr (kHasSlopes) {
      const bool free_lod = kSlopes == math::Slopes::all &&
                            plan.lod_is_free(in.texels.scale, in.grad_lod_bias != nullptr);
      math::walk_gradients<V::kWidth, kSlopes>(
          plan, in.options.wrap, free_lod, plan_gradient, [&](int level) {
            return DotLevel<V>{V::level(in.texels, level, place.image, channel), gradient, count};
          });
      if (is_last) store_slopes<kSlopes>(in, place, plan_gradient);
    }
    if (in.scatters) {
      __syncthreads();
      scatter<V>(plan, in.options.wrap, gradient, count, in.sums, place.image, channel, windows);
      if constexpr (kUsesWindows<V>)
        windows->flush(in.sums, place.image, channel, count, place.lane_bits);
    }
    if (is_last) break;
    gradient = load_gradient(round + place.first_channel);
    if constexpr (kUsesWindows<V>) {
      __syncthreads();
      if (in.scatters) windows->clear();
    }
  }
}

template <class V>
void launch_sample_backward(const Context& context, const kernels::SampleJob& job,
                            const kernels::SampleGradientJob& wanted) {
  using T = typename V::T;
  using Real = RealOf<T>;
  using math::Slopes;
  const bool scatters = !wanted.levels.empty();
  const BackwardArguments<T> arguments{
      math::pyramid_view<const T>(job.levels),
      scatters ? math::pyramid_view<Real>(wanted.levels) : math::PyramidView<Real>{},
      Coordinates<Real>(job),
      job.options,
      static_cast<const T*>(wanted.grad_output),
      static_cast<Real*>(wanted.uv),
      static_cast<Real*>(wanted.jacobian),
      static_cast<Real*>(wanted.lod_bias),
      scatters};
  // Outside the tuned layouts, uv alone saves too little to earn a kernel of its own.
  constexpr Slopes kUv = V::kLayout == Layout::any ? Slopes::all : Slopes::uv;
  auto kernel = sample_backward_kernel<V, Slopes::all>;
  if (wanted.slopes() == Slopes::uv) kernel = sample_backward_kernel<V, kUv>;
  if (wanted.slopes() == Slopes::none) kernel = sample_backward_kernel<V, Slopes::none>;
  launch_tiles(Tiling(job, V::kLayout), job.images, [&](const Tiling& part, LaunchShape shape) {
    launch(context, kernel, shape, arguments, part);
  });
}

}  // namespace

void sample_backward(const Context& context, const kernels::SampleJob& job,
                     const kernels::SampleGradientJob& gradients) {
  const auto layout_for = [&](Levels levels) {
    return layout_of(levels, gradients.grad_output, job.levels[0].dtype);
  };
  Layout layout = layout_for(job.levels);
  if (!gradients.levels.empty() && layout_for(gradients.levels) != layout) layout = Layout::any;
  with_variant(job, layout,
               [&]<class V>(V) { launch_sample_backward<V>(context, job, gradients); });
}

}  // namespace mipgrad::cuda
