#include "sample/cuda/backward.h"
#include "sample/cuda/choose_variant.cuh"

namespace mipgrad::cuda {

void sample_backward(const Context& context, const kernels::SampleJob& job,
                     const kernels::SampleGradientJob& gradients) {
  with_variant<Pass::backward>(job, layout_of(job, gradients), [&]<class V>(V) {
    const bool reads_wide = V::kReadsWide && gradients.slopes() != math::Slopes::none;
    SampleBackward<V>::run(context, job, gradients, SampleInputs<V>(job, reads_wide),
                           sums_of<typename V::Real>(gradients));
  });
}

}  // namespace mipgrad::cuda
