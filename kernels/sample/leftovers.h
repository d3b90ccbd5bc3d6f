// A cube map on CUDA. Nearly all of its samples read within one face, which the tuned kernels take
// as an ordinary texture. They leave the others in a list, for the general kernels.
#pragma once

#include "sample/sample.h"

namespace mipgrad::kernels {

/// In device memory: a count, and then the samples' numbers.
struct Leftovers {
  unsigned* list = nullptr;

  MIPGRAD_INLINE void add([[maybe_unused]] std::int64_t sample) const {
#ifdef __CUDA_ARCH__
    list[1 + atomicAdd(list, 1u)] = static_cast<unsigned>(sample);
#endif
  }
};

}  // namespace mipgrad::kernels

namespace mipgrad::cuda {

/// Levels are (6 × images, S, S, C), uv is a direction, and the Jacobian has its two derivatives.
/// Each returns the leftovers' memory, or null if it has no kernel for the job and did nothing.
std::shared_ptr<void> sample_faces(const Context& context, const kernels::SampleJob& job,
                                   void* output);
std::shared_ptr<void> sample_faces_backward(const Context& context, const kernels::SampleJob& job,
                                            const kernels::SampleGradientJob& gradients);

}  // namespace mipgrad::cuda
