#pragma once

#include "sample/cuda/scatter.cuh"

namespace mipgrad::cuda {

/// The backward for one Variant. Each takes seconds to compile, so the backward_*.cu files share
/// them out, and one that choose_variant() names but no file lists fails to link.
template <class V>
struct SampleBackward {
  static void run(const Context& context, const kernels::SampleJob& job,
                  const kernels::SampleGradientJob& wanted, const SampleInputs<V>& inputs,
                  const LevelSums<typename V::Real>& sums);
};

/// The layout that the levels, their gradient and the output's gradient all have.
inline Layout layout_of(const kernels::SampleJob& job,
                        const kernels::SampleGradientJob& gradients) {
  const DType samples = sample_dtype(job.levels[0].dtype);
  const Layout layout = layout_of(job.levels, gradients.grad_output, samples);
  const bool agree = gradients.levels.empty() ||
                     layout_of(gradients.levels, gradients.grad_output, samples) == layout;
  return agree ? layout : Layout::any;
}

template <class Real>
LevelSums<Real> sums_of(const kernels::SampleGradientJob& gradients) {
  LevelSums<Real> sums{{}, nullptr, gradients.exact, gradients.spills};
  if (!gradients.levels.empty()) sums.single = math::pyramid_view<Real>(gradients.levels);
  return sums;
}

}  // namespace mipgrad::cuda
