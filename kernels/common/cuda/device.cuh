// Instructions that the kernels ask for by name, and what stands in for them on older GPUs.
#pragma once

#include "common/packed.h"
#include "runtime/launch.cuh"
#include "scatter_add/exact_sums.h"

namespace mipgrad::cuda {

using kernels::ExactSums;
using kernels::SumPass;

/// For launch bounds: `blocks`, or as many as fit the 1,024 threads of an sm_75 multiprocessor.
constexpr int blocks_that_fit(int blocks, [[maybe_unused]] int threads) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
  return blocks * threads > 1024 ? 1024 / threads : blocks;
#else
  return blocks;
#endif
}

template <class T>
__device__ __forceinline__ T* shifted(T* first, std::int64_t bytes) {
  using Byte = std::conditional_t<std::is_const_v<T>, const char, char>;
  using Void = std::conditional_t<std::is_const_v<T>, const void, void>;
  return static_cast<T*>(static_cast<Void*>(static_cast<Byte*>(static_cast<Void*>(first)) + bytes));
}

/// `first` moved by index × bytes. These kernels are bound by instructions, and this spelling is
/// the one that becomes a single IMAD.WIDE: C++ gives up to six, and even mad.wide gives three.
template <class T>
__device__ __forceinline__ T* stepped(T* first, int index, int bytes) {
#ifdef __CUDA_ARCH__
  T* moved;
  asm("{ .reg .b32 low, high; mov.b64 {low, high}, %3; mad.lo.cc.s32 low, %1, %2, low;"
      "madc.hi.s32 high, %1, %2, high; mov.b64 %0, {low, high}; }"
      : "=l"(moved)
      : "r"(index), "r"(bytes), "l"(first));
  __builtin_assume(__isGlobal(moved));
  return moved;
#else
  return shifted(first, std::int64_t{index} * bytes);
#endif
}

template <class Combine>
__device__ __forceinline__ int combine_in_warp(int value, Combine combine) {
  for (int apart = kWarpSize / 2; apart > 0; apart /= 2) {
    value = combine(value, __shfl_xor_sync(kFullWarp, value, apart));
  }
  return value;
}

__device__ __forceinline__ int least_in_warp(int value) {
#if __CUDA_ARCH__ >= 800
  return __reduce_min_sync(kFullWarp, value);
#else
  return combine_in_warp(value, [](int a, int b) { return math::min(a, b); });
#endif
}

__device__ __forceinline__ int most_in_warp(int value) {
#if __CUDA_ARCH__ >= 800
  return __reduce_max_sync(kFullWarp, value);
#else
  return combine_in_warp(value, [](int a, int b) { return math::max(a, b); });
#endif
}

__device__ __forceinline__ int bits_in_warp(int value) {
#if __CUDA_ARCH__ >= 800
  return static_cast<int>(__reduce_or_sync(kFullWarp, value));
#else
  return combine_in_warp(value, [](int a, int b) { return a | b; });
#endif
}

/// Adds to adjacent elements of global memory. Two or four must be aligned.
template <class Real, int Count>
__device__ __forceinline__ void add_atomically(Real* first,
                                               const math::Values<Real, Count>& values) {
#if __CUDA_ARCH__ >= 900
  if constexpr (std::is_same_v<Real, float> && Count == 4) {
    atomicAdd(reinterpret_cast<float4*>(first), float4{values[0], values[1], values[2], values[3]});
  } else if constexpr (std::is_same_v<Real, float> && Count == 2) {
    atomicAdd(reinterpret_cast<float2*>(first), float2{values[0], values[1]});
  } else if constexpr (std::is_same_v<Real, float> && Count == 3) {
    const bool odd = reinterpret_cast<std::uintptr_t>(first) & 4;  // One pair is always aligned.
    atomicAdd(reinterpret_cast<float2*>(first + odd),
              odd ? float2{values[1], values[2]} : float2{values[0], values[1]});
    atomicAdd(first + (odd ? 0 : 2), odd ? values[0] : values[2]);
  } else
#endif
  {
#pragma unroll
    for (int k = 0; k < Count; ++k) atomicAdd(first + k, values[k]);
  }
}

/// The unsigned type in which a Packed moves.
template <class Whole>
using WordOf = std::conditional_t<
    alignof(Whole) == 16, uint4,
    std::conditional_t<alignof(Whole) == 8, uint2,
                       std::conditional_t<alignof(Whole) == 4, unsigned, unsigned short>>>;

/// load_packed() and store_packed() for data that passes once, and so is first to leave the caches.
template <int Count, class T>
__device__ __forceinline__ math::Values<RealOf<T>, Count> load_once(const T* first) {
  using Whole = kernels::Packed<T, Count>;
  using Word = WordOf<Whole>;
  kernels::Packed<Word, sizeof(Whole) / sizeof(Word)> words;
#pragma unroll
  for (std::size_t k = 0; k < std::size(words.items); ++k)
    words.items[k] = __ldcs(reinterpret_cast<const Word*>(first) + k);
  const auto whole = math::bit_cast<Whole>(words);
  return kernels::load_packed<Count>(whole.items);
}

template <class T, class Real, int Count>
__device__ __forceinline__ void store_once(T* first, const math::Values<Real, Count>& values) {
  using Whole = kernels::Packed<T, Count>;
  using Word = WordOf<Whole>;
  Whole whole;
  kernels::store_packed(whole.items, values);
  const auto words = math::bit_cast<kernels::Packed<Word, sizeof(Whole) / sizeof(Word)>>(whole);
#pragma unroll
  for (std::size_t k = 0; k < std::size(words.items); ++k)
    __stcs(reinterpret_cast<Word*>(first) + k, words.items[k]);
}

/// Adjacent floats, by way of the aligned quads around them: L1 spends as long on a scattered load
/// of one float as of four. Up to three floats on either side are read too.
template <int Count>
__device__ __forceinline__ math::Values<float, Count> load_unaligned(const float* first) {
  constexpr int kQuads = (Count + 6) / 4;
  const int skipped = static_cast<int>(reinterpret_cast<std::uintptr_t>(first) / sizeof(float) % 4);
  const float* const aligned = stepped(first, -skipped, sizeof(float));
  float words[4 * kQuads] = {};
#pragma unroll
  for (int q = 0; q < kQuads; ++q) {
    if (4 * q >= Count && 4 * q >= Count + skipped) continue;
    const auto quad = kernels::load_packed<4>(aligned + 4 * q);
#pragma unroll
    for (int k = 0; k < 4; ++k) words[4 * q + k] = quad[k];
  }
#pragma unroll
  for (int k = 0; k <= Count; ++k) words[k] = skipped & 2 ? words[k + 2] : words[k];
  math::Values<float, Count> values;
#pragma unroll
  for (int k = 0; k < Count; ++k) values[k] = skipped & 1 ? words[k + 1] : words[k];
  return values;
}

/// The same for types of 8 or 16 bits, by way of the words around them. Up to three bytes on either
/// side are read too.
template <int Count, class Code>
__device__ __forceinline__ math::Values<Code, Count> load_unaligned(const Code* first) {
  constexpr int kBytes = Count * sizeof(Code), kWords = (kBytes + 3) / 4;
  const int skipped = static_cast<int>(reinterpret_cast<std::uintptr_t>(first) % 4);
  const auto* const aligned = reinterpret_cast<const unsigned*>(stepped(first, -skipped, 1));
  unsigned words[kWords + 1] = {};
#pragma unroll
  for (int k = 0; k <= kWords; ++k) {
    if (k < kWords || 4 * k < kBytes + skipped) words[k] = aligned[k];
  }
#pragma unroll
  for (int k = 0; k < kWords; ++k) words[k] = __funnelshift_r(words[k], words[k + 1], 8 * skipped);
  math::Values<Code, Count> codes;
#pragma unroll
  for (int k = 0; k < Count; ++k) {
    using Bits = std::conditional_t<sizeof(Code) == 1, std::uint8_t, std::uint16_t>;
    codes[k] = math::bit_cast<Code>(
        static_cast<Bits>(words[k * sizeof(Code) / 4] >> k * sizeof(Code) % 4 * 8));
  }
  return codes;
}

__device__ __forceinline__ void prefetch([[maybe_unused]] const void* address) {
#ifdef __CUDA_ARCH__
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
#endif
}

/// Keeps what is worked out from `value` inside a loop. Moved out, it would fill the registers.
__device__ __forceinline__ int anew(int value) {
  asm volatile("" : "+r"(value));
  return value;
}

/// Starts an aligned copy to shared memory, or of zeros unless the source `exists`. Before other
/// threads read it, this one must call finish_copies() and pass a barrier.
template <class Item>
__device__ __forceinline__ void start_copy(Item* target, const Item* source, bool exists) {
#if __CUDA_ARCH__ >= 800
  const auto address = static_cast<unsigned>(__cvta_generic_to_shared(target));
  if constexpr (sizeof(Item) == 16) {  // Only these can bypass L1, of which the boxes leave little.
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(address), "l"(source),
                 "r"(exists ? 16 : 0)
                 : "memory");
  } else if constexpr (sizeof(Item) >= 4) {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;" ::"r"(address), "l"(source),
                 "n"(sizeof(Item)), "r"(exists ? int{sizeof(Item)} : 0)
                 : "memory");
  } else
#endif
  {
    *target = exists ? *source : Item{};
  }
}

__device__ __forceinline__ void finish_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

/// A barrier of the block's `kThreads` at which only some warps wait. The others just arrive.
template <int kThreads>
__device__ __forceinline__ void arrive([[maybe_unused]] bool waits) {
#ifdef __CUDA_ARCH__
  if (waits) {
    asm volatile("bar.sync 1, %0;" ::"n"(kThreads) : "memory");
  } else {
    asm volatile("bar.arrive 1, %0;" ::"n"(kThreads) : "memory");
  }
#endif
}

template <class Real, int Count>
__device__ __forceinline__ math::Values<Real, Count> times(Real weight,
                                                           math::Values<Real, Count> values) {
#pragma unroll
  for (int k = 0; k < Count; ++k) values[k] *= weight;
  return values;
}

template <class Real, int Count>
__device__ __forceinline__ Real largest_finite(const math::Values<Real, Count>& values) {
  Real largest = 0;
#pragma unroll
  for (int k = 0; k < Count; ++k) {
    if (math::abs(values[k]) < INFINITY) largest = std::fmax(largest, math::abs(values[k]));
  }
  return largest;
}

/// a × b as the nearest integer, for products under 2²². Adding 1.5 × 2²³ leaves it in the low
/// bits, which is faster than a conversion.
__device__ __forceinline__ int rounded_product(float a, float b) {
  return math::bit_cast<int>(fmaf(a, b, 0x1.8p23f)) - math::bit_cast<int>(0x1.8p23f);
}

/// a / b, exact while a is under 2²⁰.
__device__ __forceinline__ int small_quotient(int a, int b) {
  return static_cast<int>((static_cast<float>(a) + 0.5f) * math::reciprocal(static_cast<float>(b)));
}

/// The same for many numbers under 2¹⁴ and one divisor, in two instructions each.
struct SmallDivisor {
  unsigned multiplier;  ///< 2³¹ / divisor.

  SmallDivisor() = default;
  __device__ __forceinline__ explicit SmallDivisor(int divisor)
      : multiplier(static_cast<unsigned>(0x1p31f * math::reciprocal(static_cast<float>(divisor)))) {
  }

  __device__ __forceinline__ int quotient(int n) const {
    return static_cast<int>(__umulhi(2 * n + 1, multiplier));
  }
};

/// Brings a stencil's next texel to the front, so that a loop over them can stay rolled. A run-time
/// index would put the stencil in local memory.
template <int Width, class Real>
__device__ __forceinline__ void rotate(math::AxisStencil<Width, Real>& axis) {
  const math::AxisStencil<Width, Real> before = axis;
#pragma unroll
  for (int k = 0; k < Width; ++k) {
    axis.index[k] = before.index[(k + 1) % Width];
    axis.weight[k] = before.weight[(k + 1) % Width];
    axis.slope[k] = before.slope[(k + 1) % Width];
  }
}

}  // namespace mipgrad::cuda
