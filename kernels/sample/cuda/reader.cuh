// How a thread of the sampler's CUDA kernels gets the values of a group of one texel's channels.
#pragma once

#include "sample/cuda/variant.cuh"

namespace mipgrad::cuda {

/// The sRGB curve in shared memory. Copies of it would spare lanes their queues for a bank, but
/// take longer to fill than that saves.
class SrgbCurve {
 public:
  /// By a whole block of 256 threads, before a barrier.
  __device__ __forceinline__ void fill() {
    values_[threadIdx.x] = math::decode(static_cast<std::uint8_t>(threadIdx.x), true);
  }
  __device__ __forceinline__ float operator[](unsigned code) const { return values_[code]; }

 private:
  float values_[256];
};

template <class V>
struct Reader {
  using T = typename V::T;
  using Group = typename V::Group;

  int count;          ///< Channels from the group's first to the texel's last.
  int srgb_channels;  ///< Of the group.
  DType dtype;
  const SrgbCurve* curve = nullptr;  ///< For the tuned variants of uint8.

  __device__ __forceinline__ Group load(const T* first, std::int64_t stride) const {
    if constexpr (V::kReadsAnyType) {
      return kernels::with_any_texel(dtype, [&](auto type) {
        Group values{};
        MIPGRAD_UNROLL
        for (int c = 0; c < 4; ++c) {
          if (c >= count) continue;
          values[c] = math::decode(*reinterpret_cast<const decltype(type)*>(first + c * stride),
                                   c < srgb_channels);
        }
        return values;
      });
    } else if constexpr (kIsCode<T>) {
      using Codes = kernels::Packed<T, V::kGroupSize>;
      const auto words =
          *reinterpret_cast<const std::conditional_t<V::kGroupSize == 4, WordOf<Codes>, Codes>*>(
              first);
      return decode(math::bit_cast<math::Values<T, V::kGroupSize>>(words));
    } else {
      return V::load(first, count, stride);
    }
  }

  /// Codes off the curve come as they are, and finish() scales their sum.
  __device__ __forceinline__ Group decode(const math::Values<T, V::kGroupSize>& stored) const {
    if constexpr (kIsCode<T>) {
      Group values;
#pragma unroll
      for (int c = 0; c < V::kGroupSize; ++c) {
        // A code in the last places of 2²³ is quicker than a conversion.
        values[c] = math::bit_cast<float>(0x4B000000u | stored[c]) - 0x1p23f;
        if (c >= srgb_channels) continue;
        values[c] = sizeof(T) == 1 ? (*curve)[stored[c]]
                                   : math::srgb_to_linear(values[c] * math::decode(T{1}));
      }
      return values;
    } else {
      Group values;
#pragma unroll
      for (int c = 0; c < V::kGroupSize; ++c) values[c] = math::widen(stored[c]);
      return values;
    }
  }

  __device__ __forceinline__ Group finish(Group sum) const {
    if constexpr (kIsCode<T> && !V::kReadsAnyType) {
#pragma unroll
      for (int c = 0; c < V::kGroupSize; ++c) sum[c] *= c < srgb_channels ? 1 : math::decode(T{1});
    }
    return sum;
  }
};

}  // namespace mipgrad::cuda
