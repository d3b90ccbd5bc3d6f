#pragma once

#include <mipgrad/math/portable.h>

#include <bit>
#include <type_traits>

namespace mipgrad::kernels {

/// The place of the lowest bit that is set. There must be one.
template <class Word>
MIPGRAD_INLINE int lowest_bit(Word bits) {
#ifdef __CUDA_ARCH__
  return (sizeof(Word) > 4 ? __ffsll(static_cast<long long>(bits))
                           : __ffs(static_cast<int>(bits))) -
         1;
#else
  return std::countr_zero(static_cast<std::make_unsigned_t<Word> >(bits));
#endif
}

}  // namespace mipgrad::kernels
