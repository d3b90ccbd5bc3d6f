// How the sampler's CUDA kernels share out samples and channels.
#pragma once

#include <climits>

#include "common/dispatch.h"
#include "common/packed.h"
#include "common/sample.h"
#include "runtime/launch.cuh"
#include "runtime/parallel.h"

namespace mipgrad::cuda {

inline constexpr int kSampleThreads = 256;

/// How a thread reaches its group of up to four channels.
enum class Layout : std::uint8_t {
  rgb,    ///< Exactly three, adjacent.
  rgba,   ///< Exactly four, aligned, moved as one.
  quads,  ///< Any number of such fours.
  any     ///< Any strides, and images past 2³¹ elements.
};

/// What a kernel is compiled for. Everything else is a run-time value.
template <class Storage, int kFilterWidth, Layout kChannelLayout, bool kMayBeBox = true>
struct Variant {
  using T = Storage;
  using Real = RealOf<T>;
  static constexpr int kWidth = kFilterWidth;
  static constexpr Layout kLayout = kChannelLayout;
  static constexpr int kGroupSize = kLayout == Layout::rgb ? 3 : 4;
  static constexpr bool kOneGroup = kLayout == Layout::rgb || kLayout == Layout::rgba;
  /// Whether the kernel does with few registers, so that many blocks run at once.
  static constexpr bool kLean = kWidth < 4 && kLayout != Layout::any;
  static constexpr bool kLeanest = kOneGroup && !kMayBeBox;
  using Group = math::Values<Real, kGroupSize>;

  /// `count` and `stride` matter only to Layout::any.
  __device__ __forceinline__ static Group load(const T* first, int count, std::int64_t stride) {
    if constexpr (kLayout == Layout::any) {
      Group values;
#pragma unroll
      for (int c = 0; c < 4; ++c) values[c] = c < count ? math::widen(first[c * stride]) : 0;
      return values;
    } else {
      return kernels::load_packed<kGroupSize>(first);
    }
  }

  /// 32-bit offsets, where they suffice, take a third off the instructions of a probe.
  template <class Texel>
  __device__ __forceinline__ static Texel* texel(const math::Level<Texel>& level, int column,
                                                 int row) {
    if constexpr (kLayout == Layout::any) {
      return level.texel(column, row);
    } else {
      const int step = kOneGroup ? kGroupSize : static_cast<int>(level.texel_stride);
      Texel* const line = level.data + (row * static_cast<int>(level.row_stride));
      return line + column * step;
    }
  }

  template <class Texel>
  __device__ __forceinline__ static math::Level<Texel> level(
      const math::PyramidView<Texel>& pyramid, int index, std::uint32_t image, int channel) {
    math::Level<Texel> result = pyramid.levels[index];
    result.data += image * result.image_stride;
    result.data += kLayout == Layout::any ? channel * result.channel_stride : channel;
    return result;
  }

  __device__ __forceinline__ static math::Plan<Real> plan(const math::Lookup<Real>& at,
                                                          const math::TextureScale<Real>& scale,
                                                          SampleOptions options) {
    if constexpr (!kMayBeBox) {  // Said so that the compiler drops the quarters and their loop.
      options.footprint =
          options.footprint == Footprint::opengl ? Footprint::opengl : Footprint::ellipse;
    }
    math::Plan<Real> result = math::make_plan(at, scale, options);
    if constexpr (!kMayBeBox) {
      result.parts = result.parts != 0;
      result.quarter = {};
    }
    return result;
  }
};

/// A block covers a tile of samples, and each warp a patch of it, so that neighbours in the image
/// share cache lines of the texture in both directions. With many channels, adjacent lanes share a
/// sample, so that a warp reads whole texels.
struct Tiling {
  std::int64_t rows, columns, channels;
  std::int64_t first_row, first_image;  // Of this launch.
  int lane_bits;                        // log2 of the lanes that share a sample,
  int patch_bits;                       // of the columns in a warp's patch,
  int across_bits;                      // and of the patches across a tile.

  Tiling(const kernels::SampleJob& job, Layout layout)
      : rows(job.rows), columns(job.columns), channels(job.channels) {
    first_row = first_image = lane_bits = 0;
    while (layout == Layout::quads && lane_bits < 3 && channels >= 8 << lane_bits) ++lane_bits;
    if (rows >= 8 && columns >= 8) {
      patch_bits = (6 - lane_bits) / 2;
      across_bits = 1;
    } else {
      columns *= rows;
      rows = 1;
      patch_bits = 5 - lane_bits;
      across_bits = 3;
    }
  }

  MIPGRAD_INLINE int width_bits() const { return patch_bits + across_bits; }
  MIPGRAD_INLINE int height_bits() const { return 8 - lane_bits - width_bits(); }
};

template <class V>
struct ThreadPlace {
  std::int64_t sample;
  std::uint32_t image;
  int channels, lane_bits, first_channel;
  bool active;

  __device__ __forceinline__ explicit ThreadPlace(const Tiling& tiling)
      : image(tiling.first_image + blockIdx.z),
        channels(V::kOneGroup ? V::kGroupSize : static_cast<int>(tiling.channels)),
        lane_bits(V::kLayout == Layout::quads ? tiling.lane_bits : 0) {
    const unsigned lane = threadIdx.x % kWarpSize, warp = threadIdx.x / kWarpSize;
    const unsigned slot = lane >> lane_bits;
    const unsigned x = (warp & ((1 << tiling.across_bits) - 1)) << tiling.patch_bits |
                       (slot & ((1 << tiling.patch_bits) - 1));
    const unsigned y = (warp >> tiling.across_bits) << (5 - lane_bits - tiling.patch_bits) |
                       slot >> tiling.patch_bits;
    const std::int64_t column = (std::int64_t{blockIdx.x} << tiling.width_bits()) + x;
    const std::int64_t row = tiling.first_row + ((blockIdx.y << tiling.height_bits()) + y);
    sample = (image * tiling.rows + row) * tiling.columns + column;
    first_channel = 4 * (lane & ((1 << lane_bits) - 1));
    active = column < tiling.columns && row < tiling.rows;
  }
};

/// Calls launch_part(tiling, shape) until all tiles are covered: a grid's y and z are limited.
template <class LaunchPart>
void launch_tiles(Tiling tiling, std::int64_t images, const LaunchPart& launch_part) {
  constexpr std::int64_t kLimit = 65535;
  const std::int64_t tile_rows = 1 << tiling.height_bits();
  const auto across = static_cast<unsigned>(divide_up(tiling.columns, 1 << tiling.width_bits()));
  for (tiling.first_image = 0; tiling.first_image < images; tiling.first_image += kLimit) {
    for (tiling.first_row = 0; tiling.first_row < tiling.rows;
         tiling.first_row += kLimit * tile_rows) {
      const std::int64_t down = divide_up(tiling.rows - tiling.first_row, tile_rows);
      const dim3 blocks(across, std::min(down, kLimit),
                        std::min(images - tiling.first_image, kLimit));
      launch_part(tiling, LaunchShape{blocks, kSampleThreads});
    }
  }
}

template <class Real>
struct Coordinates {
  const Real *uv, *jacobian, *lod_bias;

  explicit Coordinates(const kernels::SampleJob& job)
      : uv(static_cast<const Real*>(job.uv)),
        jacobian(static_cast<const Real*>(job.jacobian)),
        lod_bias(static_cast<const Real*>(job.lod_bias)) {}

  __device__ __forceinline__ math::Lookup<Real> operator[](std::int64_t sample) const {
    const auto position = kernels::load_packed<2>(uv + 2 * sample);
    math::Lookup<Real> at{position[0], position[1]};
    if (jacobian) {
      const auto j = kernels::load_packed<4>(jacobian + 4 * sample);
      at.jacobian = {j[0], j[1], j[2], j[3]};
    }
    if (lod_bias) at.lod_bias = lod_bias[sample];
    return at;
  }
};

/// `samples` is the output or its gradient.
inline Layout layout_of(Levels levels, const void* samples, DType sample_dtype) {
  const std::int64_t channels = levels[0].shape[3];
  bool quads = kernels::is_quad_aligned(samples, sample_dtype), dense = true;
  for (int i = 0; i < levels.size(); ++i) {
    const ConstView level = levels[i];
    const auto extent = [&](int axis) { return level.shape[axis] * std::abs(level.strides[axis]); };
    if (extent(1) + extent(2) > INT_MAX || level.strides[3] != 1) return Layout::any;
    quads &= kernels::packs_in_quads(level);
    dense &= level.strides[2] == channels || level.shape[2] == 1;
  }
  if (dense && channels == 3) return Layout::rgb;
  return !quads ? Layout::any : dense && channels == 4 ? Layout::rgba : Layout::quads;
}

/// Only the common cases have a variant of their own, as each costs seconds to build.
template <class T, int Width, class Body>
void choose_variant(Layout layout, [[maybe_unused]] bool box, const Body& body) {
  if constexpr (std::is_same_v<T, float> && Width == 2) {
    if (layout == Layout::rgb && box) return body(Variant<T, 2, Layout::rgb>{});
    if (layout == Layout::rgb) return body(Variant<T, 2, Layout::rgb, false>{});
    if (layout == Layout::rgba && !box) return body(Variant<T, 2, Layout::rgba, false>{});
  }
  if constexpr (std::is_same_v<T, float> ? Width > 1 : sizeof(T) == 2 && Width == 2) {
    if (layout == Layout::rgba || layout == Layout::quads)
      return body(Variant<T, Width, Layout::quads>{});
  }
  static_cast<void>(layout);
  body(Variant<T, Width, Layout::any>{});
}

/// Calls body(Variant{}).
template <class Body>
void with_variant(const kernels::SampleJob& job, Layout layout, const Body& body) {
  with_storage_type(job.levels[0].dtype, [&]<class T>(T) {
    with_filter_width(job.options.filter, [&]<int Width>(Int<Width>) {
      choose_variant<T, Width>(layout, job.options.footprint == Footprint::box, body);
    });
  });
}

}  // namespace mipgrad::cuda
