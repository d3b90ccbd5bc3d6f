// Summing a block's texel gradients in shared memory, so that each texel costs one global atomic.
//
// The backward is bound by atomics, and neighbouring samples hit the same texels. So a block finds
// the rectangle that its samples touch on each level, and gives a window to those that fit. Shared
// memory adds only integers natively, so the sums are in fixed point, scaled per block and channel.
// Under magnification a whole warp would queue on one word: small windows are therefore kept in up
// to 32 copies, one per lane. Whatever has no window goes straight to global memory.
#pragma once

#include <climits>

#include "cuda/sample_tile.cuh"

namespace mipgrad::cuda {

/// Adds a group of channels to global memory.
template <Layout kLayout, class Real>
__device__ __forceinline__ void add_to_texel(Real* texel, const Group<Real, kLayout>& amount,
                                             int count, std::int64_t stride) {
#if __CUDA_ARCH__ >= 900
  if constexpr (kLayout == Layout::quads) {
    atomicAdd(reinterpret_cast<float4*>(texel),
              make_float4(amount[0], amount[1], amount[2], amount[3]));
  } else if constexpr (kLayout == Layout::rgb) {
    const bool odd = reinterpret_cast<std::uintptr_t>(texel) & 4;  // One pair is always aligned.
    atomicAdd(reinterpret_cast<float2*>(texel + odd),
              odd ? make_float2(amount[1], amount[2]) : make_float2(amount[0], amount[1]));
    atomicAdd(texel + (odd ? 0 : 2), odd ? amount[0] : amount[2]);
  } else
#endif
  {
#pragma unroll
    for (int c = 0; c < kGroupSize<kLayout>; ++c) {
      if (c < count) atomicAdd(texel + c * stride, amount[c]);
    }
  }
}

__device__ __forceinline__ int warp_max(int value) {
#if __CUDA_ARCH__ >= 800
  return __reduce_max_sync(kFullWarp, value);
#else
  for (int offset = kWarpSize / 2; offset > 0; offset /= 2) {
    value = math::max(value, __shfl_xor_sync(kFullWarp, value, offset));
  }
  return value;
#endif
}

/// A rectangle of one level. A width of 0 means that the level has none.
struct alignas(16) Window {
  int left, top;
  std::uint16_t width, height;
  std::uint16_t first_slot, copy_bits;

  __device__ __forceinline__ int slots() const { return width * height << copy_bits; }
};

/// Lives in shared memory. Every thread of the block calls open() and flush().
template <Layout kLayout>
class Windows {
 public:
  static constexpr int kChannels = kGroupSize<kLayout>;
  using Amount = Group<float, kLayout>;

  /// Chooses and clears the windows. Returns the thread's gradient in fixed-point units, and sets
  /// `fits` to whether that keeps enough of its precision.
  template <int Width>
  __device__ __forceinline__ Amount open(const math::Plan<float>& plan, const Amount& gradient,
                                         const math::PyramidView<float>& sums, int lane_bits,
                                         bool& fits) {
    measure(plan, gradient);
    __syncthreads();
    if (threadIdx.x < kWarpSize) place<Width>(sums, lane_bits);
    __syncthreads();
    for (int slot = 4 * threadIdx.x; slot < used_slots_; slot += 4 * kSampleThreads) {
#pragma unroll
      for (int c = 0; c < kChannels; ++c) *reinterpret_cast<int4*>(&sums_[c][slot]) = {};
    }
    Amount scaled;
    fits = true;
#pragma unroll
    for (int c = 0; c < kChannels; ++c) {
      scaled[c] = gradient[c] * to_fixed_[c];
      fits &= gradient[c] == 0 || math::abs(scaled[c]) >= kSmallest;
    }
    __syncthreads();
    return scaled;
  }

  __device__ __forceinline__ Window window(int level) const {
    const unsigned index = top_level_ - level;
    return index < kWindows ? windows_[index] : Window{};
  }

  __device__ __forceinline__ void add(int slot, float weight, const Amount& scaled) {
    // Adding 1.5 · 2²³ leaves the rounded integer in the low bits, without a slow conversion.
    constexpr float kRounder = 12582912;
#pragma unroll
    for (int c = 0; c < kChannels; ++c) {
      const int fixed = __float_as_int(fmaf(weight, scaled[c], kRounder)) - 0x4B400000;
      atomicAdd(&sums_[c][slot], fixed);
    }
  }

  /// A thread flushes slots of its own channel group, which starts at `channel`.
  __device__ __forceinline__ void flush(const math::PyramidView<float>& sums, std::int64_t image,
                                        int channel, int count, int lane_bits) {
    __syncthreads();
#pragma unroll 1
    for (int index = 0; index < kWindows; ++index) {
      const Window area = windows_[index];
      if (area.width == 0) continue;
      const math::Level<float> level = sums.levels[top_level_ - index].at(image, channel);
      const float per_width = math::reciprocal(static_cast<float>(area.width));
      const bool writes = (threadIdx.x & ((1 << area.copy_bits) - 1)) >> lane_bits == 0;
#pragma unroll 1
      for (int slot = threadIdx.x; slot < whole_warps(area.slots()); slot += kSampleThreads) {
        int totals[kChannels];
#pragma unroll
        for (int c = 0; c < kChannels; ++c) totals[c] = sums_[c][area.first_slot + slot];
#pragma unroll 1
        for (int bit = lane_bits; bit < area.copy_bits; ++bit) {
#pragma unroll
          for (int c = 0; c < kChannels; ++c) {
            totals[c] += __shfl_xor_sync(kFullWarp, totals[c], 1 << bit);
          }
        }
        Amount amount;
        int any = 0;
#pragma unroll
        for (int c = 0; c < kChannels; ++c) {
          any |= totals[c];
          amount[c] = static_cast<float>(totals[c]) * to_float_[c];
        }
        if (!writes || any == 0) continue;
        const int cell = slot >> area.copy_bits;
        const int y = static_cast<int>((static_cast<float>(cell) + 0.5f) * per_width);
        add_to_texel<kLayout>(level.texel(area.left + cell - y * area.width, area.top + y), amount,
                              count, level.channel_stride);
      }
    }
  }

 private:
  static constexpr int kWindows = 3;
  static constexpr int kSlots = 2048;
  static constexpr int kSlotsWithCopies = 512;
  static constexpr int kWarps = kSampleThreads / kWarpSize;
  // The block's largest gradient becomes at most 2²² units. 256 of those, times bicubic's weights,
  // whose magnitudes add up to 1.9, stay below 2³¹.
  static constexpr int kLargestExponent = 22;
  static constexpr float kSmallest = 2048;

  /// Each is a maximum over the block; lower bounds are stored negated.
  enum Extreme { kLeft, kRight, kTop, kBottom, kFinest, kCoarsest, kMagnitude };
  static constexpr int kExtremes = kMagnitude + kChannels;

  __device__ __forceinline__ static int whole_warps(int slots) {
    return (slots + kWarpSize - 1) & -kWarpSize;
  }

  __device__ __forceinline__ void measure(const math::Plan<float>& plan, const Amount& gradient) {
    // Floats that aren't negative compare as their bits do.
    const auto bits = [](float uv) { return __float_as_int(math::clamp(uv, 0.0f, 1.0f)); };
    const float across = plan.reach_u(), down = plan.reach_v();
    int mine[kExtremes] = {-bits(plan.u - across), bits(plan.u + across),
                           -bits(plan.v - down),   bits(plan.v + down),
                           -plan.fine_level,       plan.fine_level + plan.levels() - 1};
#pragma unroll
    for (int c = 0; c < kChannels; ++c) {
      mine[kMagnitude + c] = __float_as_int(gradient[c]) & INT_MAX;
    }
#pragma unroll
    for (int k = 0; k < kExtremes; ++k) {
      const int most = warp_max(plan.parts > 0 ? mine[k] : -INT_MAX);
      if (threadIdx.x % kWarpSize == 0) extremes_[threadIdx.x / kWarpSize][k] = most;
    }
  }

  /// The first warp does this. Coarse levels come first: they have the most hits per texel.
  template <int Width>
  __device__ __forceinline__ void place(const math::PyramidView<float>& sums, int lane_bits) {
    const int lane = threadIdx.x;
    int most = -INT_MAX;
#pragma unroll
    for (int warp = 0; warp < kWarps; ++warp) {
      most = math::max(most, extremes_[warp][math::min(lane, kExtremes - 1)]);
    }
    const auto extreme = [most](int k) { return __shfl_sync(kFullWarp, most, k); };

    if (lane >= kMagnitude && lane < kExtremes) {
      // Infinities, NaN and the very smallest floats get a scale of 0, which nothing fits.
      const int exponent = (most >> 23) - 126;
      const bool usable = exponent > -100 && exponent <= 128;
      const int shift = usable ? kLargestExponent - exponent : 0;
      to_fixed_[lane - kMagnitude] = usable ? __int_as_float((127 + shift) << 23) : 0;
      to_float_[lane - kMagnitude] = __int_as_float((127 - shift) << 23);
    }

    const int top_level = extreme(kCoarsest), level = top_level - math::min(lane, kWindows);
    const float left = __int_as_float(-extreme(kLeft)), right = __int_as_float(extreme(kRight));
    const float top = __int_as_float(-extreme(kTop)), bottom = __int_as_float(extreme(kBottom));
    const int finest = -extreme(kFinest);
    Window area{};
    if (lane < kWindows && top_level >= 0 && level >= finest) {
      const auto first = [](float uv, int size) {
        return math::max(static_cast<int>(math::filter_weights<Width>(uv * size - 0.5f).first), 0);
      };
      const auto last = [](float uv, int size) {
        const int from = static_cast<int>(math::filter_weights<Width>(uv * size - 0.5f).first);
        return math::min(from + Width, size) - 1;
      };
      const int columns = sums.levels[level].width, rows = sums.levels[level].height;
      area.left = first(left, columns);
      area.top = first(top, rows);
      area.width = math::clamp(last(right, columns) - area.left + 1, 0, kSlots + 1);
      area.height = math::clamp(last(bottom, rows) - area.top + 1, 0, kSlots + 1);
      area.copy_bits = lane_bits;
      while (area.copy_bits < 5 && 2 * area.slots() <= kSlotsWithCopies) ++area.copy_bits;
    }
    int used = 0;
#pragma unroll
    for (int index = 0; index < kWindows; ++index) {
      const int wanted = whole_warps(__shfl_sync(kFullWarp, area.slots(), index));
      const bool room = used + wanted <= kSlots;
      if (lane == index) {
        area.first_slot = used;
        windows_[index] = room ? area : Window{};
      }
      used += room ? wanted : 0;
    }
    if (lane == 0) {
      used_slots_ = used;
      top_level_ = math::max(top_level, 0);
    }
  }

  alignas(16) int sums_[kChannels][kSlots];
  Window windows_[kWindows];
  int extremes_[kWarps][kExtremes];
  float to_fixed_[kChannels], to_float_[kChannels];
  int used_slots_, top_level_;
};

}  // namespace mipgrad::cuda
