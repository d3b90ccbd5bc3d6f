#include "sample/cuda/backward.h"
#include "sample/cuda/variant.cuh"

namespace mipgrad::cuda {

void sample_backward(const Context& context, const kernels::SampleJob& job,
                     const kernels::SampleGradientJob& gradients) {
  const auto layout_for = [&](Levels levels) {
    return layout_of(levels, gradients.grad_output, job.levels[0].dtype);
  };
  Layout layout = layout_for(job.levels);
  if (!gradients.levels.empty() && layout_for(gradients.levels) != layout) layout = Layout::any;
  with_variant(job, layout, [&]<class V>(V) { SampleBackward<V>::run(context, job, gradients); });
}

}  // namespace mipgrad::cuda
