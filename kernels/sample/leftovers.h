// The samples of a cube map that read past one face: see faces.h.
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
