// Summing a block's texel gradients in shared memory, so that each texel costs one global atomic.
//
// The backward is bound by atomics, and neighbouring samples hit the same texels. So a block finds
// the rectangle that its samples touch on each level, and gives a window to those that fit. Shared
// memory adds only integers natively, so the sums are in fixed point, scaled per block.
//
// Lanes that add to one word queue. So neighbours take a texel's channels in different orders, and
// the small windows of a magnified texture are kept in up to eight copies.
#pragma once

#include "sample/cuda/scatter.cuh"

namespace mipgrad::cuda {

/// Lives in shared memory. A slot holds one group of one texel's channels. Every thread of the
/// block calls open() and flush() in turn.
template <class V>
class Windows {
 public:
  using Group = typename V::Group;

  /// Chooses windows around the plans of the threads that will add(), after the next barrier.
  __device__ __forceinline__ void open(const math::Plan<float>& plan, bool adds,
                                       const Group& gradient, const LevelSums<float>& sums,
                                       int image, int lane_bits) {
    // Floats that aren't negative compare as their bits do.
    const auto bits = [](float x) { return math::bit_cast<int>(x); };
    Bounds mine{INT_MAX, INT_MAX, 0, 0, 0, 0};
    const int largest = magnitude_bits(gradient);
    if (adds && largest < kInfiniteBits) {
      const float across = plan.reach_u(), down = plan.reach_v();
      mine = {bits(plan.u - across),
              bits(plan.v - down),
              bits(plan.u + across),
              bits(plan.v + down),
              (plan.coarse_share > 0 ? 3 : 1) << plan.fine_level,
              largest};
    }
    mine = mine.over_warp();
    if (threadIdx.x % kWarpSize == 0) bounds_[threadIdx.x / kWarpSize] = mine;
    arrive<kSampleThreads>(threadIdx.x < kWarpSize);
    if (threadIdx.x < kWarpSize)
      place(bounds_[threadIdx.x % kWarps].over_warp(), sums, image, lane_bits);
  }

  /// Adds an interior sample. Returns a bit for each of its two sides that is left to the caller.
  __device__ __forceinline__ int add(const math::Plan<float>& plan, Group gradient,
                                     const LevelSums<float>& sums, int image, int lane_bits) {
    int left = plan.coarse_share > 0 ? 3 : 1;
    const SumPass pass = sums.exact.pass;
    if (pass == SumPass::survey ? magnitude_bits(gradient) >= kInfiniteBits : !to_units(gradient))
      return left;
    const unsigned lane = threadIdx.x % kWarpSize, sample = lane >> lane_bits;
    // Lanes with the same first channel are at least two pixels apart.
    const unsigned turn =
        kChannels == 3 ? sample % 3 : (sample + 2 * (sample >> patch_bits(lane_bits))) % 4;
    unsigned words[kChannels];
#pragma unroll
    for (unsigned c = 0; c < kChannels; ++c) {
      words[c] =
          ((c + turn) % kChannels + (lane & ((1 << lane_bits) - 1)) * kChannels) * sizeof(int);
    }
#pragma unroll
    for (int by = 1; by <= 2; ++by) {
      const Group before = gradient;
#pragma unroll
      for (int c = 0; c < kChannels; ++c)
        gradient[c] = turn & by ? before[(c + by) % kChannels] : before[c];
    }

    const unsigned texel_bytes = sizeof(Slot) << lane_bits;
#pragma unroll 1
    for (int side = 0; side < plan.levels(); ++side) {
      const Steps steps = steps_[plan.fine_level + side];
      if (steps.row == 0) continue;
      left -= 1 << side;
      if (pass == SumPass::survey) continue;
      const math::Level<float>& level = sums.of<V>(image).levels[plan.fine_level + side];
      const int width = level.width, height = level.height;
      const unsigned origin = steps.origin + (sample / 4 & steps.last_copy) * steps.copy;
      math::walk_probes(plan, side, [&](const math::Probe<float>& probe) {
        const auto across = math::filter_weights<V::kWidth>(math::texel_position(probe.u, width));
        const auto down = math::filter_weights<V::kWidth>(math::texel_position(probe.v, height));
        unsigned line = origin + static_cast<int>(down.first) * steps.row +
                        static_cast<int>(across.first) * texel_bytes;
#pragma unroll
        for (int j = 0; j < V::kWidth; ++j, line += steps.row) {
#pragma unroll
          for (int c = 0; c < kChannels; ++c) {
            char* const first = reinterpret_cast<char*>(slots_) + (line + words[c]);
#pragma unroll
            for (int i = 0; i < V::kWidth; ++i) {
              const float weight = probe.weight * down.weight[j] * across.weight[i];
              atomicAdd(reinterpret_cast<int*>(first + i * texel_bytes),
                        rounded_product(weight, gradient[c]));
            }
          }
        }
      });
    }
    return left;
  }

  /// After a barrier, moves the sums to the block's channels, which start at `channel`.
  __device__ __forceinline__ void flush(const LevelSums<float>& sums, int image, int channel,
                                        int channels, int lane_bits) {
    __syncthreads();
#pragma unroll 1
    for (unsigned rest = open_levels_; rest != 0; rest &= rest - 1) {
      const int index = __ffs(rest) - 1;
      const Area area = areas_[index];
      const math::Level<float>& level = sums.of<V>(image).levels[index];
      if (sums.exact.pass == SumPass::floating) {
        move<false>(area, level, sums, image, channel, channels, lane_bits);
      } else if (sums.exact.pass == SumPass::survey) {
        note(area, {level, image, channel}, sums.exact,
             math::min(channels - channel, 4 << lane_bits), lane_bits);
      } else if constexpr (V::kOneGroup) {
        move_words(area, {level, image, channel}, sums.exact);
      } else {
        move<true>(area, level, sums, image, channel, channels, lane_bits);
      }
    }
  }

 private:
  static constexpr int kChannels = V::kGroupSize;
  // With the rest, just under 48 KiB. Single taps need less, and do better with more left for L1,
  // above all where one atomic adds a whole group.
  static constexpr int kWords = V::kTaps != Taps::one ? 11600 : kChannels == 3 ? 9200 : 4600;
  static constexpr int kSlots = kWords / kChannels / 4 * 4;
  // The survey stores nothing in its windows, and noting a larger one still beats noting each
  // probe.
  static constexpr int kSurveyedSlots = 16000;
  static constexpr int kSlotsWithCopies = 160;
  static constexpr int kWarps = kSampleThreads / kWarpSize;
  // The block's largest gradient becomes at most 2²² units. 256 of those, times bicubic's weights,
  // whose magnitudes add up to 1.9, stay below 2³¹.
  static constexpr int kLargestExponent = 22;
  static constexpr float kLargest = 1 << kLargestExponent, kSmallest = 2048;
  static constexpr int kInfiniteBits = 0x7F800000;
  using Slot = kernels::Packed<int, kChannels>;

  struct alignas(16) Bounds {
    int left, top, right, bottom;  // In uv, as bits.
    int levels;                    // A bit for each.
    int magnitude;

    __device__ __forceinline__ Bounds over_warp() const {
      return {least_in_warp(left),  least_in_warp(top),   most_in_warp(right),
              most_in_warp(bottom), bits_in_warp(levels), most_in_warp(magnitude)};
    }
  };

  /// How add() finds a level's texel in `slots_`, in bytes. `row` is 0 if there is no window.
  struct alignas(16) Steps {
    unsigned origin, row, copy, last_copy;
  };

  /// The same window, as flush() needs it. Counts are in slots.
  struct alignas(16) Area {
    int left, top, width;
    SmallDivisor by_width;
    int first, count, copy_step, end;

    __device__ __forceinline__ float* texel(const GroupLevel<V, float>& level, int cell) const {
      const int row = by_width.quotient(cell);
      return level.texel(left + cell - row * width, top + row);
    }
  };

  __device__ __forceinline__ static int magnitude_bits(const Group& gradient) {
    int largest = 0;
#pragma unroll
    for (int c = 0; c < kChannels; ++c) {
      largest = math::max(largest, math::bit_cast<int>(gradient[c]) & INT_MAX);
    }
    return largest;
  }

  /// Returns whether fixed point keeps enough of this gradient's precision.
  __device__ __forceinline__ bool to_units(Group& gradient) const {
    bool suits = true;
#pragma unroll
    for (int c = 0; c < kChannels; ++c) {
      const float units = gradient[c] * to_fixed_;
      suits &=
          (gradient[c] == 0) | ((math::abs(units) >= kSmallest) & (math::abs(units) <= kLargest));
      gradient[c] = units;
    }
    return suits;
  }

  /// By one warp.
  __device__ __forceinline__ void clear(int slots) {
#pragma unroll 4
    for (int quad = threadIdx.x; 4 * quad < slots * kChannels; quad += kWarpSize) {
      reinterpret_cast<int4*>(slots_)[quad] = {};
    }
  }

  /// The first warp does this, a level to each lane.
  __device__ __forceinline__ void place(const Bounds& bounds, const LevelSums<float>& sums,
                                        int image, int lane_bits) {
    const int lane = threadIdx.x;
    // The very smallest floats get no windows.
    const int exponent = (bounds.magnitude >> 23) - 126;
    const int shift = kLargestExponent - math::max(exponent, -100);
    const bool surveys = sums.exact.pass == SumPass::survey;
    Area area{};
    int copies = 1, wanted = 0;
    if (exponent > -100 && (bounds.levels >> lane & 1) != 0) {
      const auto first = [](int uv, float slack, int size) {
        const float x = math::texel_position(math::bit_cast<float>(uv) + slack, size);
        const auto index = static_cast<int>(math::filter_weights<V::kWidth>(x).first);
        return math::clamp(index, 0, size - V::kWidth);
      };
      const math::Level<float>& level = sums.of<V>(image).levels[lane];
      const int columns = level.width, rows = level.height;
      constexpr float kSlack = Interior::kSlack;
      area.left = first(bounds.left, -kSlack, columns);
      area.top = first(bounds.top, -kSlack, rows);
      area.width =
          math::min(first(bounds.right, kSlack, columns) + V::kWidth - area.left, kSurveyedSlots);
      const int height =
          math::min(first(bounds.bottom, kSlack, rows) + V::kWidth - area.top, kSurveyedSlots);
      area.count = area.width * height << lane_bits;
      area.copy_step = area.count | 1 << lane_bits;  // Odd, so that copies fall on other banks.
#pragma unroll
      for (int twice = 2; twice <= 8; twice *= 2) {
        if (twice << lane_bits <= 8 && twice * area.copy_step <= kSlotsWithCopies) copies = twice;
      }
      if (area.count < (surveys ? kSurveyedSlots : kSlots)) wanted = copies * area.copy_step;
    }
    // Coarse levels come first: they have the most hits per texel.
    area.end = wanted;
#pragma unroll
    for (int apart = 1; apart < kWarpSize; apart *= 2) {
      const int above = __shfl_down_sync(kFullWarp, area.end, apart);
      if (lane + apart < kWarpSize) area.end += above;
    }
    area.first = area.end - wanted;
    const bool fits = wanted > 0 && (surveys || area.end <= kSlots);
    Steps steps{};
    if (fits) {
      area.by_width = SmallDivisor(area.width);
      areas_[lane] = area;
      constexpr unsigned kBytes = sizeof(Slot);
      const unsigned texel = kBytes << lane_bits, row = area.width * texel;
      steps = {area.first * kBytes - area.top * row - area.left * texel, row,
               area.copy_step * kBytes, copies - 1u};
    }
    if (!surveys) clear(most_in_warp(fits ? area.end : 0));
    steps_[lane] = steps;
    relieves_ = sums.spills.picks_block(block_number(), 1);
    open_levels_ = __ballot_sync(kFullWarp, fits);
    to_fixed_ = math::bit_cast<float>((127 + shift) << 23);
    to_float_ = math::bit_cast<float>((127 - shift) << 23);
  }

  /// A thread takes a slot. Each window carries on from the thread at which the last one ended.
  template <bool kExact>
  __device__ __forceinline__ void move(const Area& area, const math::Level<float>& whole,
                                       const LevelSums<float>& sums, int image, int channel,
                                       int channels, int lane_bits) {
    int slot = (threadIdx.x - area.first) % kSampleThreads;
    if (slot >= area.count) return;
    channel += 4 * (slot & ((1 << lane_bits) - 1));
    const GroupLevel<V, float> level(whole, image, channel);
    const float to_float = to_float_;
    const bool relieves = !kExact && relieves_;
#pragma unroll 1
    do {
      Slot total = slots_[area.first + slot];
#pragma unroll 1
      for (int other = area.first + slot + area.copy_step; other < area.end;
           other += area.copy_step) {
        const Slot copy = slots_[other];
#pragma unroll
        for (int c = 0; c < kChannels; ++c) total.items[c] += copy.items[c];
      }
      Group amount;
      int any = 0;
#pragma unroll
      for (int c = 0; c < kChannels; ++c) {
        any |= total.items[c];
        amount[c] = static_cast<float>(total.items[c]);
      }
      if (any != 0) {
        float* const texel = area.texel(level, slot >> lane_bits);
        add_to_texel<kExact>(level, sums.exact, texel, to_float, amount, channels - channel);
        if (relieves) [[unlikely]] {
          sums.spills.relieve(texel, times(to_float, amount), channels - channel,
                              level.channel_stride);
        }
      }
    } while ((slot += kSampleThreads) < area.count);
  }

  /// Tells the survey that the block's largest gradient may reach any of the window.
  __device__ __forceinline__ void note(const Area& area, const GroupLevel<V, float>& level,
                                       const ExactSums& exact, int channels, int lane_bits) const {
#pragma unroll 1
    for (int row = threadIdx.x; row * area.width << lane_bits < area.count; row += kSampleThreads) {
      exact.note<float>(level.texel(area.left, area.top + row),
                        level.texel(area.left + area.width - 1, area.top + row) + channels - 1,
                        to_float_ * (kLargest / 2));
    }
  }

  /// move() for exact sums of one group. A thread takes a word, so that a warp's lie side by side,
  /// and several at once, so that their scales load together.
  __device__ __forceinline__ void move_words(const Area& area, const GroupLevel<V, float>& level,
                                             const ExactSums& exact) {
    constexpr int kAtOnce = kChannels;
    const int* const words = slots_[area.first].items;
    const unsigned count = area.count * kChannels, end = (area.end - area.first) * kChannels;
#pragma unroll 1
    for (unsigned first = threadIdx.x; first < count; first += kAtOnce * kSampleThreads) {
      float *targets[kAtOnce], scales[kAtOnce];
#pragma unroll
      for (int k = 0; k < kAtOnce; ++k) {
        const unsigned word = math::min(first + k * kSampleThreads, count - 1);
        targets[k] = area.texel(level, word / kChannels) + word % kChannels;
        scales[k] = exact.scale(targets[k]);
      }
#pragma unroll
      for (int k = 0; k < kAtOnce; ++k) {
        if (first + k * kSampleThreads >= count) break;
        int total = 0;
#pragma unroll 1
        for (unsigned i = first + k * kSampleThreads; i < end; i += area.copy_step * kChannels) {
          total += words[i];
        }
        if (total == 0) continue;
        exact.add(targets[k], math::Values<float, 1>{{static_cast<float>(total) * to_float_}},
                  scales[k]);
      }
    }
  }

  alignas(16) Slot slots_[kSlots];
  Bounds bounds_[kWarps];
  Steps steps_[kMaxLevels];
  Area areas_[kMaxLevels];
  unsigned open_levels_;
  float to_fixed_, to_float_;
  bool relieves_;
};

/// Leaves everything to the caller.
struct NoWindows {
  __device__ __forceinline__ void open(const auto&...) {}
  __device__ __forceinline__ int add(const auto& plan, const auto&...) {
    return (1 << plan.levels()) - 1;
  }
  __device__ __forceinline__ void flush(const auto&...) {}
};

}  // namespace mipgrad::cuda
