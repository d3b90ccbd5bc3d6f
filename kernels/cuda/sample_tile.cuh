// How the sampler's CUDA kernels share out samples and channels.
#pragma once

#include "common/dispatch.h"
#include "common/packed.h"
#include "common/sample.h"
#include "runtime/launch.cuh"
#include "runtime/parallel.h"

namespace mipgrad::cuda {

inline constexpr int kSampleThreads = 256;

/// How a thread reaches its group of up to four channels.
enum class Layout : std::uint8_t {
  quads,  ///< Aligned groups of four, moved as one.
  rgb,    ///< Exactly three, adjacent.
  any
};

template <Layout kLayout>
inline constexpr int kGroupSize = kLayout == Layout::rgb ? 3 : 4;

template <class Real, Layout kLayout>
using Group = math::Values<Real, kGroupSize<kLayout>>;

/// `count` and `stride` matter only to Layout::any.
template <Layout kLayout, class T>
__device__ __forceinline__ Group<RealOf<T>, kLayout> load_group(const T* first, int count,
                                                                std::int64_t stride) {
  if constexpr (kLayout == Layout::any) {
    Group<RealOf<T>, kLayout> values;
#pragma unroll
    for (int c = 0; c < 4; ++c) values[c] = c < count ? math::widen(first[c * stride]) : 0;
    return values;
  } else {
    return kernels::load_packed<kGroupSize<kLayout>>(first);
  }
}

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

struct ThreadPlace {
  std::int64_t image, sample;
  int first_channel;
  bool active;

  __device__ __forceinline__ explicit ThreadPlace(const Tiling& tiling) {
    const int lane = threadIdx.x % kWarpSize, warp = threadIdx.x / kWarpSize;
    const int slot = lane >> tiling.lane_bits;
    const int x = (warp & ((1 << tiling.across_bits) - 1)) << tiling.patch_bits |
                  (slot & ((1 << tiling.patch_bits) - 1));
    const int y = (warp >> tiling.across_bits) << (5 - tiling.lane_bits - tiling.patch_bits) |
                  slot >> tiling.patch_bits;
    const std::int64_t column = (std::int64_t{blockIdx.x} << tiling.width_bits()) + x;
    const std::int64_t row = tiling.first_row + ((blockIdx.y << tiling.height_bits()) + y);
    image = tiling.first_image + blockIdx.z;
    sample = (image * tiling.rows + row) * tiling.columns + column;
    first_channel = 4 * (lane & ((1 << tiling.lane_bits) - 1));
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

inline Layout layout_of(Levels levels) {
  if (levels[0].shape[3] == 3 && kernels::channels_are_adjacent(levels)) return Layout::rgb;
  for (int i = 0; i < levels.size(); ++i) {
    if (!kernels::packs_in_quads(levels[i])) return Layout::any;
  }
  return Layout::quads;
}

/// Calls body(Int<Width>{}, layout constant). Only the common cases have layouts of their own,
/// because each costs seconds of build time.
template <class T, class Body>
void with_width_and_layout(Filter filter, Layout layout, const Body& body) {
  with_filter_width(filter, [&]<int Width>(Int<Width> width) {
    if constexpr (std::is_same_v<T, float> ? Width > 1 : sizeof(T) == 2 && Width == 2) {
      if (layout == Layout::quads)
        return body(width, std::integral_constant<Layout, Layout::quads>{});
    }
    if constexpr (std::is_same_v<T, float> && Width == 2) {
      if (layout == Layout::rgb) return body(width, std::integral_constant<Layout, Layout::rgb>{});
    }
    body(width, std::integral_constant<Layout, Layout::any>{});
  });
}

}  // namespace mipgrad::cuda
