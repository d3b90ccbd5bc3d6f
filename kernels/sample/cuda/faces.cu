#include "sample/cuda/backward_kernel.cuh"
#include "sample/cuda/forward_kernel.cuh"
#include "sample/faces.h"

namespace mipgrad::cuda {
namespace {

std::int64_t samples_in(const kernels::SampleJob& job) {
  return job.images * job.samples_per_image();
}

Layout layout_of_faces(const kernels::SampleJob& job) {
  return layout_of(job.levels, nullptr, job.levels[0].dtype);
}

/// Calls body(inputs) for the job's variant, with an empty list of leftovers.
template <class Body>
void with_inputs(const Context& context, const kernels::SampleJob& job, const Body& body) {
  const std::shared_ptr<void> list = context.allocate((1 + samples_in(job)) * sizeof(unsigned));
  clear_bytes(context, list.get(), sizeof(unsigned));
  const auto run = [&]<class V>(V) {
    SampleInputs<V> inputs(job, V::kReadsWide);
    inputs.leftovers = {static_cast<unsigned*>(list.get())};
    body(inputs);
  };
  const Layout layout = layout_of_faces(job);
  if (job.levels[0].dtype == DType::float16) {
    if constexpr (kFloat32Only) {
      require_float32(DType::float16);
    } else {
      try_one_group<Half, 2, Taps::line, Source::cube>(layout, run);
    }
  } else if (job.options.max_anisotropy == 1) {
    try_one_group<float, 2, Taps::one, Source::cube>(layout, run);
  } else {
    try_one_group<float, 2, Taps::line, Source::cube>(layout, run);
  }
}

constexpr int kConvertBlocks = 256;

template <class From, class To>
__global__ void __launch_bounds__(kSampleThreads)
    convert_leftovers_kernel(const unsigned* list, int channels, const From* source, To* target) {
  for (unsigned i = blockIdx.x * kSampleThreads + threadIdx.x; i < list[0];
       i += kConvertBlocks * kSampleThreads) {
    const std::int64_t first = std::int64_t{list[1 + i]} * channels;
    for (int c = 0; c < channels; ++c)
      target[first + c] = math::narrow<To>(math::widen(source[first + c]));
  }
}

/// The general kernels take float32 samples. In this stand-in for others, only leftovers are set.
class WideSamples {
 public:
  WideSamples(const Context& context, const kernels::SampleJob& job, const unsigned* leftovers)
      : context_(context),
        leftovers_(leftovers),
        channels_(static_cast<int>(job.channels)),
        memory_(context.allocate(samples_in(job) * job.channels * sizeof(float))) {}

  float* data() const { return static_cast<float*>(memory_.get()); }
  void fill_from(const Half* samples) const { convert(samples, data()); }
  void deliver_to(Half* samples) const { convert(data(), samples); }

 private:
  template <class From, class To>
  void convert(const From* source, To* target) const {
    launch(context_, convert_leftovers_kernel<From, To>, {kConvertBlocks, kSampleThreads},
           leftovers_, channels_, source, target);
  }

  const Context& context_;
  const unsigned* leftovers_;
  int channels_;
  std::shared_ptr<void> memory_;
};

}  // namespace

bool has_face_kernels(const kernels::SampleJob& faces) {
  // On a smaller face, math::face_share() reaches past the interior's margin.
  constexpr int kSmallestFace = 16;
  const DType dtype = faces.levels[0].dtype;
  const Layout layout = layout_of_faces(faces);
  bool suits = (dtype == DType::float32 || dtype == DType::float16) &&
               (layout == Layout::rgb || layout == Layout::rgba) &&
               faces.options.filter == Filter::bilinear &&
               faces.options.footprint != Footprint::box &&
               faces.levels[0].shape[1] >= kSmallestFace && samples_in(faces) <= INT_MAX &&
               reinterpret_cast<std::uintptr_t>(faces.jacobian) % sizeof(float2) == 0;
  for (int i = 0; i < faces.levels.size(); ++i) {  // Their dense sums need short offsets too.
    const std::int64_t side = faces.levels[i].shape[1];
    suits &= side * (side + 1) * faces.channels <= INT_MAX;
  }
  return suits;
}

void sample_faces(const Context& context, const kernels::SampleJob& faces, kernels::GeneralJob cube,
                  void* output) {
  with_inputs(context, faces, [&]<class V>(const SampleInputs<V>& inputs) {
    launch_forward(context, faces, inputs, output);
    cube.leftovers = inputs.leftovers.list;
    if constexpr (std::is_same_v<typename V::Sample, float>) {
      kernels::sample_cube(context, cube, output);
    } else {
      const WideSamples wide(context, faces, cube.leftovers);
      kernels::sample_cube(context, cube, wide.data());
      wide.deliver_to(static_cast<Half*>(output));
    }
  });
}

void sample_faces_backward(const Context& context, const kernels::SampleJob& faces,
                           kernels::GeneralJob cube, kernels::GeneralGradientJob gradients,
                           std::span<const View> sums) {
  const auto [uv, jacobian, lod_bias] = gradients.coordinates.data;
  const kernels::SampleGradientJob wanted{gradients.grad_output, sums, uv, jacobian, lod_bias, {},
                                          gradients.adder.spills};
  with_inputs(context, faces, [&]<class V>(const SampleInputs<V>& inputs) {
    SampleBackward<V>::run(context, faces, wanted, inputs, sums_of<float>(wanted));
    cube.leftovers = inputs.leftovers.list;
    if constexpr (std::is_same_v<typename V::Sample, float>) {
      kernels::sample_cube_backward(context, cube, gradients);
    } else {
      const WideSamples wide(context, faces, cube.leftovers);
      wide.fill_from(static_cast<const Half*>(gradients.grad_output));
      gradients.grad_output = wide.data();
      kernels::sample_cube_backward(context, cube, gradients);
    }
  });
}

}  // namespace mipgrad::cuda
