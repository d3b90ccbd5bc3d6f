// What the sampler's CUDA kernels are compiled for, and how each such variant reaches its texels.
#pragma once

#include <climits>
#include <utility>

#include "common/any_texel.h"
#include "common/cuda/device.cuh"
#include "common/dispatch.h"
#include "sample/sample.h"

namespace mipgrad::cuda {

/// How a thread reaches its group of up to four channels.
enum class Layout : std::uint8_t {
  rgb,    ///< Exactly three, adjacent.
  rgba,   ///< Exactly four, aligned, moved as one.
  lanes,  ///< 8, 16 or 32 in such fours, a lane to each.
  quads,  ///< Any other number of them.
  any     ///< Any strides, and images past 2³¹ elements.
};

/// The footprints that a kernel takes.
enum class Taps : std::uint8_t {
  one,   ///< Those of one tap: trilinear filtering.
  line,  ///< All but `box`.
  any
};

/// What the samples read.
enum class Source : std::uint8_t {
  texture,
  set,  ///< Each may have a texture of its own.
  cube  ///< Each reads within a face, or is left to the general kernels.
};

/// Everything else is a run-time value.
template <class Storage, int kFilterWidth, Layout kChannelLayout, Taps kMostTaps = Taps::any,
          Source kRead = Source::texture>
struct Variant {
  using T = Storage;
  using Sample = SampleOf<T>;
  using Real = RealOf<T>;
  static constexpr int kWidth = kFilterWidth;
  static constexpr Layout kLayout = kChannelLayout;
  static constexpr int kGroupSize = kLayout == Layout::rgb ? 3 : 4;
  static constexpr bool kOneGroup = kLayout == Layout::rgb || kLayout == Layout::rgba;
  static constexpr bool kSharesSamples = kLayout == Layout::lanes || kLayout == Layout::quads;
  static constexpr bool kOneRound = kOneGroup || kLayout == Layout::lanes;
  /// Whether the kernel does with few registers, so that many blocks run at once.
  static constexpr bool kLean = kWidth < 4 && kLayout != Layout::any;
  static constexpr bool kReadsWide = kLayout == Layout::rgb;
  static constexpr Source kSource = kRead;
  static constexpr bool kTakesSets = kSource == Source::set;
  static constexpr bool kReadsAnyType = kLayout == Layout::any && kIsCode<T>;
  static constexpr Taps kTaps = kMostTaps;
  static constexpr bool kTakesOrder = kTaps != Taps::one && kSource != Source::cube;
  using Group = math::Values<Real, kGroupSize>;

  /// `count` and `stride` matter only to Layout::any.
  __device__ __forceinline__ static Group load(const Sample* first, int count,
                                               std::int64_t stride) {
    if constexpr (kLayout == Layout::any) {
      Group values;
#pragma unroll
      for (int c = 0; c < 4; ++c) values[c] = c < count ? math::widen(first[c * stride]) : 0;
      return values;
    } else {
      return kernels::load_packed<kGroupSize>(first);
    }
  }

  /// Says what the variant rules out, so that the compiler drops its arithmetic and loops.
  __device__ __forceinline__ static SampleOptions narrowed(SampleOptions options) {
    if (kTaps != Taps::any && options.footprint != Footprint::opengl) {
      options.footprint = Footprint::ellipse;
    }
    if (kTaps == Taps::one) options.max_anisotropy = 1;
    return options;
  }

  __device__ __forceinline__ static math::Plan<Real> plan(const math::Lookup<Real>& at,
                                                          const math::TextureScale<Real>& scale,
                                                          const SampleOptions& options) {
    math::Plan<Real> result = math::make_plan(at, scale, narrowed(options));
    if constexpr (kTaps != Taps::any) {
      result.parts = result.parts != 0;
      result.quarter = {};
    }
    if constexpr (kTaps == Taps::one) {
      result.line = {0, 0, 1, result.line.lod};
      result.taps = 1;
    }
    return result;
  }

  /// Calls body(side) for `count` sides. With one tap each, both sides' loads are issued together.
  template <class Body>
  __device__ __forceinline__ static void for_each_side(int count, const Body& body) {
    if constexpr (kTaps == Taps::one) {
      if (count == 2) return body(0), body(1);
    }
#pragma unroll 1
    for (int side = 0; side < count; ++side) body(side);
  }
};

/// For every type whose arithmetic is float32, alone or in a set.
template <int Width>
using AnyVariant = Variant<kernels::AnyTexel, Width, Layout::any, Taps::any, Source::set>;

/// One image of a level, from a group's first channel on. Offsets are 32-bit where the layout lets
/// them be, which takes a third off the instructions of a probe.
template <class V, class Texel>
struct GroupLevel : math::Level<Texel> {
  using Real = typename V::Real;

  __device__ __forceinline__ GroupLevel(const math::Level<Texel>& level, int image, int channel)
      : math::Level<Texel>(level) {
    if constexpr (V::kLayout == Layout::any) {
      this->data = level.at(image, channel).data;
    } else {
      const auto per_image = static_cast<int>(level.image_stride);
      this->data = stepped(level.data, per_image, image * sizeof(Texel));
      if (!V::kOneGroup) this->data = stepped(this->data, channel, sizeof(Texel));
      this->channel_stride = 1;
    }
  }

  /// Not for Layout::any.
  __device__ __forceinline__ int offset(int column, int row) const {
    const int step = V::kOneGroup ? V::kGroupSize : static_cast<int>(this->texel_stride);
    return row * static_cast<int>(this->row_stride) + column * step;
  }

  __device__ __forceinline__ Texel* texel(int column, int row) const {
    if constexpr (V::kLayout == Layout::any) {
      return math::Level<Texel>::texel(column, row);
    } else {
      return stepped(this->data, offset(column, row), sizeof(Texel));
    }
  }

  __device__ __forceinline__ Texel* below(Texel* from) const {
    return moved(from, this->row_stride);
  }

  /// Across and down, for an interior probe.
  __device__ __forceinline__ auto weights(const math::Probe<Real>& probe) const {
    return std::pair(math::filter_weights<V::kWidth>(math::texel_position(probe.u, this->width)),
                     math::filter_weights<V::kWidth>(math::texel_position(probe.v, this->height)));
  }

  /// Calls visit(texel, TexelWeight) for each texel of a probe.
  template <bool kInterior, class Visit>
  __device__ __forceinline__ void walk(const math::Probe<Real>& probe, Wraps wrap,
                                       const Visit& visit) const {
    if constexpr (kInterior) {
      const auto [across, down] = weights(probe);
      Texel* line = texel(static_cast<int>(across.first), static_cast<int>(down.first));
#pragma unroll
      for (int j = 0; j < V::kWidth; ++j, line = below(line)) {
        Texel* next = line;
#pragma unroll
        for (int i = 0; i < V::kWidth; ++i) {
          visit(next, math::texel_weight(across, down, i, j));
          next = V::kOneGroup ? next + V::kGroupSize : moved(next, this->texel_stride);
        }
      }
    } else {  // Rolled, so that this rare path doesn't set the kernel's register count.
      const auto across = math::edge_stencil<V::kWidth>(math::texel_position(probe.u, this->width),
                                                        this->width, wrap.u);
      auto down = math::edge_stencil<V::kWidth>(math::texel_position(probe.v, this->height),
                                                this->height, wrap.v);
#pragma unroll 1
      for (int j = 0; j < V::kWidth; ++j, rotate(down)) {
#pragma unroll
        for (int i = 0; i < V::kWidth; ++i) {
          if (across.index[i] == math::kOutside || down.index[0] == math::kOutside) continue;
          visit(texel(across.index[i], down.index[0]), math::texel_weight(across, down, i, 0));
        }
      }
    }
  }

  /// Calls visit(group, TexelWeight) with the values of each texel of a probe.
  template <bool kInterior, class Reader, class Visit>
  __device__ __forceinline__ void read(const math::Probe<Real>& probe, Wraps wrap,
                                       const Reader& reader, const Visit& visit) const {
    if constexpr (kInterior && V::kReadsWide) {
      const auto [across, down] = weights(probe);
      Texel* line = texel(static_cast<int>(across.first), static_cast<int>(down.first));
#pragma unroll
      for (int j = 0; j < V::kWidth; ++j, line = below(line)) {
        const auto row = load_unaligned<3 * V::kWidth>(line);
#pragma unroll
        for (int i = 0; i < V::kWidth; ++i) {
          visit(reader.decode({{row[3 * i], row[3 * i + 1], row[3 * i + 2]}}),
                math::texel_weight(across, down, i, j));
        }
      }
    } else {
      walk<kInterior>(probe, wrap, [&](Texel* first, math::TexelWeight<Real> weight) {
        visit(reader.load(first, this->channel_stride), weight);
      });
    }
  }

 private:
  __device__ __forceinline__ static Texel* moved(Texel* from, std::int64_t elements) {
    if constexpr (V::kLayout == Layout::any) {
      return from + elements;
    } else {
      return stepped(from, static_cast<int>(elements), sizeof(Texel));
    }
  }
};

/// Decides once for a whole sample that no wrap rule has a say, so that its probes need no tests.
class Interior {
 public:
  /// More than rounding can move a probe, in uv.
  static constexpr float kSlack = 0x1p-20f;

  /// A variant that `reads_wide` needs a spare texel at each end of a row.
  Interior(Levels levels, Filter filter, bool reads_wide) {
    float2 least{1, 1};
    for (int i = 0; i < levels.size(); ++i) {
      const Shape shape = levels[i].shape;
      const float2 own = half_sides(static_cast<float>(shape[2]), static_cast<float>(shape[1]),
                                    math::width_of(filter), reads_wide);
      half_sides_[i] = least = {std::min(least.x, own.x), std::min(least.y, own.y)};
    }
  }
  Interior() = default;

  /// Of the box about a level's centre in which a filter this wide needs no wrap rule.
  MIPGRAD_INLINE static float2 half_sides(float width, float height, int filter, bool reads_wide) {
    const float texels = filter == 4 ? 1.5f : 0.5f, spare = reads_wide ? 1 : 0;
    return {0.5f - kSlack - (texels + spare) * math::reciprocal(width),
            0.5f - kSlack - texels * math::reciprocal(height)};
  }

  template <class Real>
  __device__ __forceinline__ static bool holds(const math::Plan<Real>& plan, float2 half) {
    return (math::abs(plan.u - Real(0.5)) + plan.reach_u() < half.x) &
           (math::abs(plan.v - Real(0.5)) + plan.reach_v() < half.y);
  }

  /// For the plan's first `levels` levels, of which there is at least one.
  template <class Real>
  __device__ __forceinline__ bool holds(const math::Plan<Real>& plan, int levels) const {
    return holds(plan, half_sides_[plan.fine_level + levels - 1]);
  }

 private:
  float2 half_sides_[kMaxLevels] = {};  // Inside all levels up to this.
};

/// `samples` is the output or its gradient.
inline Layout layout_of(Levels levels, const void* samples, DType sample_dtype) {
  const std::int64_t channels = levels[0].shape[3];
  bool quads = kernels::is_quad_aligned(samples, sample_dtype), dense = true;
  for (int i = 0; i < levels.size(); ++i) {
    const ConstView level = levels[i];
    const auto extent = [&](int axis) { return level.shape[axis] * std::abs(level.strides[axis]); };
    const std::int64_t per_image = level.shape[0] > 1 ? std::abs(level.strides[0]) : 0;
    if (std::max({extent(1) + extent(2), per_image, 4 * level.shape[0]}) > INT_MAX ||
        level.strides[3] != 1) {
      return Layout::any;
    }
    quads &= kernels::packs_in_quads(level);
    dense &= level.strides[2] == channels || level.shape[2] == 1;
  }
  if (dense && channels == 3) return Layout::rgb;
  if (!quads) return Layout::any;
  if (dense && channels == 4) return Layout::rgba;
  return channels == 8 || channels == 16 || channels == 32 ? Layout::lanes : Layout::quads;
}

}  // namespace mipgrad::cuda
