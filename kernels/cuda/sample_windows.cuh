// Summing a block's texel gradients in shared memory, so that each texel costs one global atomic.
//
// The backward is bound by atomics, and neighbouring samples hit the same texels. So a block finds
// the rectangle that its samples touch on each level, and gives a window to those that fit. Shared
// memory adds only integers natively, so the sums are in fixed point, scaled per block.
// Under magnification a whole warp would queue on one word: small windows are therefore kept in up
// to 32 copies, one per lane. Whatever has no window goes straight to global memory.
#pragma once

#include "cuda/sample_tile.cuh"

namespace mipgrad::cuda {

/// Adds weight × `values` to one texel of global memory.
template <class V, class Real>
__device__ __forceinline__ void add_to_texel(const math::Level<Real>& level, int column, int row,
                                             Real weight, typename V::Group values, int count) {
  Real* const texel = V::texel(level, column, row);
#pragma unroll
  for (int c = 0; c < V::kGroupSize; ++c) values[c] *= weight;
#if __CUDA_ARCH__ >= 900
  if constexpr (V::kLayout == Layout::rgb) {
    const bool odd = reinterpret_cast<std::uintptr_t>(texel) & 4;  // One pair is always aligned.
    atomicAdd(reinterpret_cast<float2*>(texel + odd),
              odd ? make_float2(values[1], values[2]) : make_float2(values[0], values[1]));
    atomicAdd(texel + (odd ? 0 : 2), odd ? values[0] : values[2]);
  } else if constexpr (V::kLayout != Layout::any) {
    atomicAdd(reinterpret_cast<float4*>(texel),
              make_float4(values[0], values[1], values[2], values[3]));
  } else
#endif
  {
#pragma unroll
    for (int c = 0; c < V::kGroupSize; ++c) {
      if (c < count) atomicAdd(texel + c * level.channel_stride, values[c]);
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

/// Lives in shared memory. Every thread of the block calls clear(), open() and flush() in turn.
template <class V>
class Windows {
 public:
  static constexpr int kChannels = V::kGroupSize;
  using Group = typename V::Group;

  __device__ __forceinline__ void clear() {
#pragma unroll
    for (int slot = 4 * threadIdx.x; slot < kChannels * kSlots; slot += 4 * kSampleThreads) {
      *reinterpret_cast<int4*>(&sums_[0][0] + slot) = {};
    }
  }

  /// Chooses the windows. They may be used after the next barrier.
  __device__ __forceinline__ void open(const math::Plan<float>& plan, const Group& gradient,
                                       const math::PyramidView<float>& sums, int lane_bits) {
    measure(plan, gradient);
    __syncthreads();
    if (threadIdx.x < kWarpSize) place(sums, lane_bits);
  }

  /// Whether fixed point keeps enough of this gradient's precision.
  __device__ __forceinline__ bool suits(const Group& gradient) const {
    bool all = true;
#pragma unroll
    for (int c = 0; c < kChannels; ++c) {
      all &= gradient[c] == 0 || math::abs(gradient[c] * to_fixed_) >= kSmallest;
    }
    return all;
  }

  __device__ __forceinline__ Window window(int level) const {
    const unsigned index = top_level_ - level;
    return index < kWindows ? windows_[index] : Window{};
  }

  /// Adds a probe at (x, y) of the window's level, unless it lies outside the window.
  __device__ __forceinline__ bool try_add(const Window& area, float x, float y, float weight,
                                          const Group& gradient) {
    x -= static_cast<float>(area.left);
    y -= static_cast<float>(area.top);
    if (!(math::is_interior<V::kWidth>(x, area.width) &&
          math::is_interior<V::kWidth>(y, area.height))) {
      return false;
    }
    int* const mine = &sums_[0][area.first_slot + (threadIdx.x & ((1 << area.copy_bits) - 1))];
    const float units = weight * to_fixed_;
    math::walk_interior<V::kWidth>(x, y, [&](int column, int row, math::TexelWeight<float> texel) {
      // Adding 1.5 · 2²³ leaves the rounded integer in the low bits, without a slow conversion.
      constexpr float kRounder = 12582912;
      int* const slot = mine + ((row * area.width + column) << area.copy_bits);
#pragma unroll
      for (int c = 0; c < kChannels; ++c) {
        const float shifted = fmaf(units * texel.value, gradient[c], kRounder);
        atomicAdd(slot + c * kSlots, __float_as_int(shifted) - 0x4B400000);
      }
    });
    return true;
  }

  /// A thread flushes slots of its own channel group, which starts at `channel`.
  __device__ __forceinline__ void flush(const math::PyramidView<float>& sums, std::uint32_t image,
                                        int channel, int count, int lane_bits) {
    __syncthreads();
#pragma unroll 1
    for (int index = 0; index < kWindows; ++index) {
      const Window area = windows_[index];
      if (area.width == 0) continue;
      const math::Level<float> level = V::level(sums, top_level_ - index, image, channel);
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
        Group amount;
        int any = 0;
#pragma unroll
        for (int c = 0; c < kChannels; ++c) {
          any |= totals[c];
          amount[c] = static_cast<float>(totals[c]);
        }
        if (!writes || any == 0) continue;
        const int cell = slot >> area.copy_bits;
        const int y = static_cast<int>((static_cast<float>(cell) + 0.5f) * per_width);
        add_to_texel<V>(level, area.left + cell - y * area.width, area.top + y, to_float_, amount,
                        count);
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
  enum Extreme { kLeft, kRight, kTop, kBottom, kFinest, kCoarsest, kMagnitude, kExtremes };

  __device__ __forceinline__ static int whole_warps(int slots) {
    return (slots + kWarpSize - 1) & -kWarpSize;
  }

  __device__ __forceinline__ void measure(const math::Plan<float>& plan, const Group& gradient) {
    // Floats that aren't negative compare as their bits do.
    const auto bits = [](float uv) { return __float_as_int(math::clamp(uv, 0.0f, 1.0f)); };
    const float across = plan.reach_u(), down = plan.reach_v();
    int mine[kExtremes] = {-bits(plan.u - across), bits(plan.u + across),
                           -bits(plan.v - down),   bits(plan.v + down),
                           -plan.fine_level,       plan.fine_level + plan.levels() - 1};
#pragma unroll
    for (int c = 0; c < kChannels; ++c) {
      mine[kMagnitude] = math::max(mine[kMagnitude], __float_as_int(gradient[c]) & INT_MAX);
    }
#pragma unroll
    for (int k = 0; k < kExtremes; ++k) {
      const int most = warp_max(plan.parts > 0 ? mine[k] : -INT_MAX);
      if (threadIdx.x % kWarpSize == 0) extremes_[threadIdx.x / kWarpSize][k] = most;
    }
  }

  /// The first warp does this. Coarse levels come first: they have the most hits per texel.
  __device__ __forceinline__ void place(const math::PyramidView<float>& sums, int lane_bits) {
    constexpr int Width = V::kWidth;
    const int lane = threadIdx.x;
    int most = -INT_MAX;
#pragma unroll
    for (int warp = 0; warp < kWarps; ++warp) {
      most = math::max(most, extremes_[warp][math::min(lane, kExtremes - 1)]);
    }
    const auto extreme = [most](int k) { return __shfl_sync(kFullWarp, most, k); };

    if (lane == kMagnitude) {
      // Infinities, NaN and the very smallest floats get a scale of 0, which nothing fits.
      const int exponent = (most >> 23) - 126;
      const bool usable = exponent > -100 && exponent <= 128;
      const int shift = usable ? kLargestExponent - exponent : 0;
      to_fixed_ = usable ? __int_as_float((127 + shift) << 23) : 0;
      to_float_ = __int_as_float((127 - shift) << 23);
    }

    const int top_level = math::max(extreme(kCoarsest), -1),
              level = top_level - math::min(lane, kWindows);
    const float left = __int_as_float(-extreme(kLeft)), right = __int_as_float(extreme(kRight));
    const float top = __int_as_float(-extreme(kTop)), bottom = __int_as_float(extreme(kBottom));
    const int finest = -extreme(kFinest);
    Window area{};
    if (lane < kWindows && level >= finest) {
      const auto first = [](float uv, int size) {
        return math::max(
            static_cast<int>(math::filter_weights<Width>(math::texel_position(uv, size)).first), 0);
      };
      const auto last = [](float uv, int size) {
        const int from =
            static_cast<int>(math::filter_weights<Width>(math::texel_position(uv, size)).first);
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
    if (lane == 0) top_level_ = top_level;
  }

  alignas(16) int sums_[kChannels][kSlots];
  Window windows_[kWindows];
  int extremes_[kWarps][kExtremes];
  float to_fixed_, to_float_;
  int top_level_;
};

}  // namespace mipgrad::cuda
