#include "cuda/sample_tile.cuh"

namespace mipgrad::cuda {
namespace {

template <class V>
struct GatherLevel : math::Level<const typename V::T> {
  typename V::Group& sum;
  int count;

  __device__ __forceinline__ void add(int column, int row, typename V::Real weight) const {
    const auto values = V::load(V::texel(*this, column, row), count, this->channel_stride);
#pragma unroll
    for (int c = 0; c < V::kGroupSize; ++c) sum[c] += weight * values[c];
  }
};

template <class V, class T = typename V::T>
__global__ void __launch_bounds__(kSampleThreads, V::kLeanest ? 5
                                                  : V::kLean  ? 4
                                                              : 1)
    sample_kernel(const __grid_constant__ math::PyramidView<const T> pyramid,
                  const Coordinates<RealOf<T>> coordinates, const SampleOptions options,
                  const Tiling tiling, T* const output) {
  const ThreadPlace<V> place(tiling);
  if (!place.active) return;
  const auto plan = V::plan(coordinates[place.sample], pyramid.scale, options);
#pragma unroll 1
  for (int channel = place.first_channel; channel < place.channels;
       channel += 4 << place.lane_bits) {
    const int count = place.channels - channel;
    typename V::Group sum{};
    math::walk_weights<V::kWidth>(plan, options.wrap, [&](int level) {
      return GatherLevel<V>{V::level(pyramid, level, place.image, channel), sum, count};
    });
    T* const result = output + place.sample * place.channels + channel;
    if constexpr (V::kLayout == Layout::any) {
#pragma unroll
      for (int c = 0; c < 4; ++c) {
        if (c < count) result[c] = math::narrow<T>(sum[c]);
      }
    } else {
      kernels::store_packed(result, sum);
    }
  }
}

}  // namespace

void sample(const Context& context, const kernels::SampleJob& job, void* output) {
  with_variant(job, layout_of(job.levels, output, job.levels[0].dtype), [&]<class V>(V) {
    using T = typename V::T;
    const auto pyramid = math::pyramid_view<const T>(job.levels);
    launch_tiles(Tiling(job, V::kLayout), job.images, [&](const Tiling& part, LaunchShape shape) {
      launch(context, sample_kernel<V>, shape, pyramid, Coordinates<RealOf<T>>(job), job.options,
             part, static_cast<T*>(output));
    });
  });
}

}  // namespace mipgrad::cuda
