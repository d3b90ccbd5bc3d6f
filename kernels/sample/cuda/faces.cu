#include "sample/cuda/backward_kernel.cuh"
#include "sample/cuda/forward_kernel.cuh"

namespace mipgrad::cuda {
namespace {

/// Calls body(inputs) if there is a tuned variant.
template <class Body>
std::shared_ptr<void> with_inputs(const Context& context, const kernels::SampleJob& job,
                                  Layout layout, const Body& body) {
  // On a smaller face, math::face_share() reaches past the interior's margin.
  constexpr int kSmallestFace = 16;
  const std::int64_t samples = job.images * job.samples_per_image();
  if (job.levels[0].dtype != DType::float32 || job.options.filter != Filter::bilinear ||
      job.options.footprint == Footprint::box || job.levels[0].shape[1] < kSmallestFace ||
      samples > INT_MAX || reinterpret_cast<std::uintptr_t>(job.jacobian) % sizeof(float2) != 0) {
    return nullptr;
  }
  std::shared_ptr<void> memory;
  const auto run = [&]<class V>(V) {
    memory = context.allocate((1 + samples) * sizeof(unsigned));
    clear_bytes(context, memory.get(), sizeof(unsigned));
    SampleInputs<V> inputs(job, V::kReadsWide);
    inputs.leftovers = {static_cast<unsigned*>(memory.get())};
    body(inputs);
  };
  if (job.options.max_anisotropy == 1) {
    try_one_group<float, 2, Taps::one, Source::cube>(layout, run);
  } else {
    try_one_group<float, 2, Taps::line, Source::cube>(layout, run);
  }
  return memory;
}

}  // namespace

std::shared_ptr<void> sample_faces(const Context& context, const kernels::SampleJob& job,
                                   void* output) {
  return with_inputs(context, job, layout_of(job.levels, output, DType::float32),
                     [&](const auto& inputs) { launch_forward(context, job, inputs, output); });
}

std::shared_ptr<void> sample_faces_backward(const Context& context, const kernels::SampleJob& job,
                                            const kernels::SampleGradientJob& gradients) {
  // The windows' part in exact sums is not worked out for faces.
  if (gradients.exact.pass != SumPass::floating) return nullptr;
  return with_inputs(
      context, job, layout_of(job, gradients), [&]<class V>(const SampleInputs<V>& inputs) {
        SampleBackward<V>::run(context, job, gradients, inputs, sums_of<float>(gradients));
      });
}

}  // namespace mipgrad::cuda
