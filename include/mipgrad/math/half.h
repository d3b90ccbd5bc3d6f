// 16-bit storage types. They have no arithmetic: widen(), compute, narrow().
#pragma once

#include <mipgrad/math/portable.h>

#include <cstdint>
#include <type_traits>

namespace mipgrad {

/// IEEE binary16, with the layout of CUDA's __half.
struct Half {
  std::uint16_t bits;
};

/// The upper half of a float, with the layout of CUDA's __nv_bfloat16.
struct BFloat16 {
  std::uint16_t bits;
};

/// The type of coordinates and sums for values stored as T.
template <class T>
using RealOf = std::conditional_t<std::is_same_v<std::remove_const_t<T>, double>, double, float>;

namespace math {

MIPGRAD_INLINE float widen(float x) { return x; }
MIPGRAD_INLINE double widen(double x) { return x; }
MIPGRAD_INLINE float widen(BFloat16 x) { return bit_cast<float>(std::uint32_t{x.bits} << 16); }

MIPGRAD_INLINE float widen(Half x) {
#ifdef __CUDA_ARCH__
  float wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x.bits));
  return wide;
#else
  const std::uint32_t magnitude = x.bits & 0x7FFFu;
  const std::uint32_t normal = (magnitude << 13) + (magnitude >= 0x7C00u ? 224u << 23 : 112u << 23);
  const auto subnormal = bit_cast<std::uint32_t>(static_cast<float>(magnitude) * 0x1p-24f);
  return bit_cast<float>((magnitude < 0x400u ? subnormal : normal) | (x.bits & 0x8000u) << 16);
#endif
}

MIPGRAD_INLINE Half to_half(float x) {
#ifdef __CUDA_ARCH__
  Half half;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half.bits) : "f"(x));
  return half;
#else
  const auto bits = bit_cast<std::uint32_t>(x);
  const std::uint32_t magnitude = bits & 0x7FFFFFFFu;
  const std::uint32_t normal = (magnitude - (112u << 23) + 0xFFFu + (magnitude >> 13 & 1)) >> 13;
  // Adding ½ makes the float's last place 2⁻²⁴, so the addition does the rounding.
  const std::uint32_t subnormal = bit_cast<std::uint32_t>(abs(x) + 0.5f) - 0x3F000000u;
  const std::uint32_t finite = magnitude < 113u << 23 ? subnormal : min(normal, 0x7C00u);
  const std::uint32_t result = magnitude > 0x7F800000u ? 0x7E00u : finite;
  return {static_cast<std::uint16_t>(result | (bits >> 16 & 0x8000u))};
#endif
}

MIPGRAD_INLINE BFloat16 to_bfloat16(float x) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  BFloat16 result;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(result.bits) : "f"(x));
  return result;
#else
  const auto bits = bit_cast<std::uint32_t>(x);
  const std::uint32_t rounded = (bits + 0x7FFFu + (bits >> 16 & 1)) >> 16;
  return {static_cast<std::uint16_t>(is_nan(x) ? 0x7FC0u : rounded)};
#endif
}

/// Rounds to the nearest T, ties to even.
template <class T, class Real>
MIPGRAD_INLINE T narrow(Real x) {
  if constexpr (std::is_same_v<T, Half>) {
    return to_half(static_cast<float>(x));
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    return to_bfloat16(static_cast<float>(x));
  } else {
    return static_cast<T>(x);
  }
}

}  // namespace math
}  // namespace mipgrad
