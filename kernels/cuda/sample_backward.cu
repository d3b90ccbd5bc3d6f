// The sampler's backward on CUDA: one walk scatters the texels' gradient and sums the others.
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
template <class T>
constexpr bool kUsesWindows = !std::is_same_v<T, double>;

template <class T, Layout kLayout>
struct BackwardLevel : math::Level<const T> {
  using Real = RealOf<T>;
  math::Level<Real> sum;
  const Group<Real, kLayout>&gradient, &scaled;
  int count;
  bool scatters;
  Windows<kLayout>* windows;
  Window window;

  __device__ __forceinline__ Real dot(int column, int row) const {
    const auto values = load_group<kLayout>(this->texel(column, row), count, this->channel_stride);
    Real result = 0;
#pragma unroll
    for (int c = 0; c < kGroupSize<kLayout>; ++c) result += gradient[c] * values[c];
    return result;
  }

  __device__ __forceinline__ void add(int column, int row, Real weight) const {
    if constexpr (kUsesWindows<T>) {
      const unsigned x = column - window.left, y = row - window.top;
      if (x < window.width && y < window.height) {
        const int copy = threadIdx.x & ((1 << window.copy_bits) - 1);
        const int slot = window.first_slot + copy + ((y * window.width + x) << window.copy_bits);
        return windows->add(slot, weight, scaled);
      }
    }
    if (!scatters) return;
    Group<Real, kLayout> amount;
#pragma unroll
    for (int c = 0; c < kGroupSize<kLayout>; ++c) amount[c] = weight * gradient[c];
    add_to_texel<kLayout>(sum.texel(column, row), amount, count, sum.channel_stride);
  }
};

/// Lanes that share a sample each hold the part that came from their channels.
template <class Real>
__device__ __forceinline__ Real sum_over_lanes(Real value, int lane_bits) {
  for (int bit = 0; bit < lane_bits; ++bit) value += __shfl_xor_sync(kFullWarp, value, 1 << bit);
  return value;
}

template <math::Slopes kSlopes, class T>
__device__ __forceinline__ void store_slopes(const BackwardArguments<T>& in,
                                             const ThreadPlace& place, int lane_bits,
                                             const math::PlanGradient<RealOf<T>>& gradient) {
  using Real = RealOf<T>;
  const bool writes = place.active && place.first_channel == 0;
  const auto total = [lane_bits](Real value) { return sum_over_lanes(value, lane_bits); };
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

template <class T, int Width, Layout kLayout, math::Slopes kSlopes>
__global__ void __launch_bounds__(kSampleThreads, Width < 4 && kUsesWindows<T>
                                                      ? (kSlopes == math::Slopes::all ? 3 : 4)
                                                      : 1)
    sample_backward_kernel(const __grid_constant__ BackwardArguments<T> in, const Tiling tiling) {
  using Real = RealOf<T>;
  Windows<kLayout>* windows = nullptr;
  if constexpr (kUsesWindows<T>) {
    __shared__ Windows<kLayout> storage;
    windows = &storage;
  }
  const ThreadPlace place(tiling);
  const int lane_bits = kLayout == Layout::quads ? tiling.lane_bits : 0;
  const int channels = kLayout == Layout::rgb ? 3 : static_cast<int>(tiling.channels);
  math::Plan<Real> plan{};
  if (place.active) {
    plan = math::make_plan(in.coordinates[place.sample], in.texels.scale, in.options);
  }

  math::PlanGradient<Real> plan_gradient;
#pragma unroll 1
  for (int round = 0; round < channels; round += 4 << lane_bits) {
    const int channel = round + (kLayout == Layout::quads ? place.first_channel : 0);
    const int count = channels - channel;
    if (count <= 0) plan.parts = 0;  // The thread must still reach every barrier.
    Group<Real, kLayout> gradient{}, scaled{};
    if (plan.parts > 0) {
      gradient = load_group<kLayout>(in.grad_output + place.sample * channels + channel, count, 1);
    }
    bool windowed = false;
    if constexpr (kUsesWindows<T>) {
      if (in.scatters) {
        scaled = windows->template open<Width>(plan, gradient, in.sums, lane_bits, windowed);
      }
    }
    const bool free_lod = kSlopes == math::Slopes::all &&
                          plan.lod_is_free(in.texels.scale, in.grad_lod_bias != nullptr);
    math::walk_gradients<Width, kSlopes>(
        plan, in.options.wrap, free_lod, plan_gradient, [&](int level) {
          return BackwardLevel<T, kLayout>{in.texels.levels[level].at(place.image, channel),
                                           in.sums.levels[level].at(place.image, channel),
                                           gradient,
                                           scaled,
                                           count,
                                           in.scatters,
                                           windows,
                                           windowed ? windows->window(level) : Window{}};
        });
    if constexpr (kUsesWindows<T>) {
      if (in.scatters) windows->flush(in.sums, place.image, channel, count, lane_bits);
    }
  }
  if constexpr (kSlopes != math::Slopes::none) {
    store_slopes<kSlopes>(in, place, lane_bits, plan_gradient);
  }
}

template <class T>
void launch_sample_backward(const Context& context, const kernels::SampleJob& job,
                            const kernels::SampleGradientJob& wanted) {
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
  Layout layout = layout_of(job.levels);
  if ((scatters && layout_of(wanted.levels) != layout) ||
      (layout == Layout::quads && !kernels::is_quad_aligned(wanted.grad_output, dtype_of<T>()))) {
    layout = Layout::any;
  }
  with_width_and_layout<T>(job.options.filter, layout, [&](auto width, auto chosen) {
    constexpr int kWidth = decltype(width)::value;
    constexpr Layout kLayout = decltype(chosen)::value;
    // Outside the tuned layouts, uv alone is too little saved to earn a kernel of its own.
    constexpr Slopes kUv = kLayout == Layout::any ? Slopes::all : Slopes::uv;
    auto kernel = sample_backward_kernel<T, kWidth, kLayout, Slopes::all>;
    if (wanted.slopes() == Slopes::uv) kernel = sample_backward_kernel<T, kWidth, kLayout, kUv>;
    if (wanted.slopes() == Slopes::none) {
      kernel = sample_backward_kernel<T, kWidth, kLayout, Slopes::none>;
    }
    launch_tiles(Tiling(job, kLayout), job.images, [&](const Tiling& part, LaunchShape shape) {
      launch(context, kernel, shape, arguments, part);
    });
  });
}

}  // namespace

void sample_backward(const Context& context, const kernels::SampleJob& job,
                     const kernels::SampleGradientJob& gradients) {
  with_storage_type(job.levels[0].dtype,
                    [&]<class T>(T) { launch_sample_backward<T>(context, job, gradients); });
}

}  // namespace mipgrad::cuda
