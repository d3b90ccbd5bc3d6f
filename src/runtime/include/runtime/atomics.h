// Relaxed atomics for stages that run on both devices.
#pragma once

#include <mipgrad/math/portable.h>

namespace mipgrad {

MIPGRAD_INLINE int load_relaxed(const int* source) {
#ifdef __CUDA_ARCH__
  return *source;
#else
  return __atomic_load_n(source, __ATOMIC_RELAXED);
#endif
}

MIPGRAD_INLINE void store_relaxed(int* target, int value) {
#ifdef __CUDA_ARCH__
  *target = value;
#else
  __atomic_store_n(target, value, __ATOMIC_RELAXED);
#endif
}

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

/// Returns what was there, which it replaces only if that is `expected`.
MIPGRAD_INLINE unsigned compare_exchange(unsigned* target, unsigned expected, unsigned value) {
#ifdef __CUDA_ARCH__
  return atomicCAS(target, expected, value);
#else
  __atomic_compare_exchange_n(target, &expected, value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
  return expected;
#endif
}

MIPGRAD_INLINE void keep_least(unsigned* target, unsigned value) {
#ifdef __CUDA_ARCH__
  atomicMin(target, value);
#else
  unsigned held = __atomic_load_n(target, __ATOMIC_RELAXED);
  while (value < held && !__atomic_compare_exchange_n(target, &held, value, true, __ATOMIC_RELAXED,
                                                      __ATOMIC_RELAXED)) {
  }
#endif
}

/// Returns the bits that were set before.
MIPGRAD_INLINE unsigned fetch_or(std::uint8_t* target, unsigned bits) {
#ifdef __CUDA_ARCH__
  const auto skipped = static_cast<unsigned>(reinterpret_cast<std::uintptr_t>(target) % 4);
  return atomicOr(reinterpret_cast<unsigned*>(target - skipped), bits << 8 * skipped) >>
             8 * skipped &
         0xFF;
#else
  return __atomic_fetch_or(target, bits, __ATOMIC_RELAXED);
#endif
}

MIPGRAD_INLINE void set_bits(std::uint64_t* target, std::uint64_t bits) {
#ifdef __CUDA_ARCH__
  atomicOr(reinterpret_cast<unsigned long long*>(target), bits);
#else
  __atomic_fetch_or(target, bits, __ATOMIC_RELAXED);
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
