// Relaxed atomics for stages that run on both devices.
#pragma once

#include <mipgrad/math/portable.h>

namespace mipgrad {

MIPGRAD_INLINE int exchange(int* target, int value) {
#ifdef __CUDA_ARCH__
  return atomicExch(target, value);
#else
  return __atomic_exchange_n(target, value, __ATOMIC_RELAXED);
#endif
}

MIPGRAD_INLINE int fetch_add(int* target, int amount) {
#ifdef __CUDA_ARCH__
  return atomicAdd(target, amount);
#else
  return __atomic_fetch_add(target, amount, __ATOMIC_RELAXED);
#endif
}

/// Any number of threads may set the same flag.
MIPGRAD_INLINE void set_flag(std::uint8_t* flag) {
#ifdef __CUDA_ARCH__
  *flag = 1;
#else
  // Looking first keeps the cache line shared.
  if (!__atomic_load_n(flag, __ATOMIC_RELAXED)) __atomic_store_n(flag, 1, __ATOMIC_RELAXED);
#endif
}

}  // namespace mipgrad
