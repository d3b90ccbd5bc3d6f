#include "cuda/sample_tile.cuh"

namespace mipgrad::cuda {
namespace {

template <class T, Layout kLayout>
struct GatherLevel : math::Level<const T> {
  Group<RealOf<T>, kLayout>& sum;
  int count;

  __device__ __forceinline__ void add(int column, int row, RealOf<T> weight) const {
    const auto values = load_group<kLayout>(this->texel(column, row), count, this->channel_stride);
#pragma unroll
    for (int c = 0; c < kGroupSize<kLayout>; ++c) sum[c] += weight * values[c];
  }
};

template <class T, int Width, Layout kLayout>
__global__ void __launch_bounds__(kSampleThreads)
    sample_kernel(const __grid_constant__ math::PyramidView<const T> pyramid,
                  const Coordinates<RealOf<T>> coordinates, const SampleOptions options,
                  const Tiling tiling, T* const output) {
  const ThreadPlace place(tiling);
  if (!place.active) return;
  const auto plan = math::make_plan(coordinates[place.sample], pyramid.scale, options);
  const int channels = kLayout == Layout::rgb ? 3 : static_cast<int>(tiling.channels);
#pragma unroll 1
  for (int channel = kLayout == Layout::quads ? place.first_channel : 0; channel < channels;
       channel += 4 << tiling.lane_bits) {
    Group<RealOf<T>, kLayout> sum{};
    math::walk_weights<Width>(plan, options.wrap, [&](int level) {
      return GatherLevel<T, kLayout>{pyramid.levels[level].at(place.image, channel), sum,
                                     channels - channel};
    });
    T* const result = output + place.sample * channels + channel;
    if constexpr (kLayout == Layout::any) {
#pragma unroll
      for (int c = 0; c < 4; ++c) {
        if (channel + c < channels) result[c] = math::narrow<T>(sum[c]);
      }
    } else {
      kernels::store_packed(result, sum);
    }
    if constexpr (kLayout == Layout::rgb) break;
  }
}

}  // namespace

void sample(const Context& context, const kernels::SampleJob& job, void* output) {
  const DType dtype = job.levels[0].dtype;
  Layout layout = layout_of(job.levels);
  if (layout == Layout::quads && !kernels::is_quad_aligned(output, dtype)) layout = Layout::any;
  with_storage_type(dtype, [&]<class T>(T) {
    const auto pyramid = math::pyramid_view<const T>(job.levels);
    with_width_and_layout<T>(job.options.filter, layout, [&](auto width, auto chosen) {
      const auto kernel = sample_kernel<T, decltype(width)::value, decltype(chosen)::value>;
      launch_tiles(Tiling(job, chosen), job.images, [&](const Tiling& part, LaunchShape shape) {
        launch(context, kernel, shape, pyramid, Coordinates<RealOf<T>>(job), job.options, part,
               static_cast<T*>(output));
      });
    });
  });
}

}  // namespace mipgrad::cuda
