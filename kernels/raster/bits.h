#pragma once

#include <mipgrad/math/portable.h>

#include <bit>

namespace mipgrad::kernels {

/// The place of the lowest bit that is set. There must be one.
MIPGRAD_INLINE int lowest_bit(std::uint64_t bits) {
#ifdef __CUDA_ARCH__
  return __ffsll(static_cast<long long>(bits)) - 1;
#else
  return std::countr_zero(bits);
#endif
}

}  // namespace mipgrad::kernels
