// How the sampler's CUDA kernels share out samples and channels.
#pragma once

#include "cuda/sample_variant.cuh"
#include "runtime/parallel.h"

namespace mipgrad::cuda {

inline constexpr int kSampleThreads = 256;

/// A block covers a tile of samples, and each warp a patch of it, so that neighbours in the image
/// share cache lines of the texture in both directions. With many channels, adjacent lanes share a
/// sample, so that a warp reads whole texels.
struct Tiling {
  std::int64_t image_rows, image_columns;
  int channels;
  int lane_bits = 0;            // log2 of the lanes that share a sample,
  int patch_bits;               // of the columns in a warp's patch,
  int across_bits;              // of the patches across a tile,
  int width_bits, height_bits;  // and of a tile's sides.
  // The part that one launch covers.
  std::int64_t first_sample = 0, first_image = 0;
  unsigned rows = 0, columns = 0;

  Tiling(const kernels::SampleJob& job, bool shares_samples)
      : image_rows(job.rows), image_columns(job.columns), channels(static_cast<int>(job.channels)) {
    while (shares_samples && lane_bits < 3 && channels >= 8 << lane_bits) ++lane_bits;
    if (image_rows >= 8 && image_columns >= 8) {
      patch_bits = (6 - lane_bits) / 2;
      across_bits = 1;
    } else {
      image_columns *= image_rows;
      image_rows = 1;
      patch_bits = 5 - lane_bits;
      across_bits = 3;
    }
    width_bits = patch_bits + across_bits;
    height_bits = 8 - lane_bits - width_bits;
  }
};

template <class V>
struct ThreadPlace {
  std::int64_t sample;
  int image;
  int channels, lane_bits, first_channel;
  bool active;

  __device__ __forceinline__ explicit ThreadPlace(const Tiling& tiling)
      : image(static_cast<int>(tiling.first_image + blockIdx.z)),
        channels(V::kOneGroup ? V::kGroupSize : tiling.channels),
        lane_bits(V::kSharesSamples ? tiling.lane_bits : 0) {
    const unsigned lane = threadIdx.x % kWarpSize, warp = threadIdx.x / kWarpSize;
    const unsigned slot = lane >> lane_bits;
    const unsigned x = (warp & ((1 << tiling.across_bits) - 1)) << tiling.patch_bits |
                       (slot & ((1 << tiling.patch_bits) - 1));
    const unsigned y = (warp >> tiling.across_bits) << (5 - lane_bits - tiling.patch_bits) |
                       slot >> tiling.patch_bits;
    const unsigned column = (blockIdx.x << tiling.width_bits) + x;
    const unsigned row = (blockIdx.y << tiling.height_bits) + y;
    sample = tiling.first_sample + column +
             (blockIdx.z * tiling.image_rows + row) * tiling.image_columns;
    first_channel = 4 * (lane & ((1 << lane_bits) - 1));
    active = (column < tiling.columns) & (row < tiling.rows);
  }
};

/// Calls launch_part(tiling, shape) until all tiles are covered: a grid's sides are limited.
template <class LaunchPart>
void launch_tiles(Tiling tiling, std::int64_t images, const LaunchPart& launch_part) {
  constexpr std::int64_t kLimit = 65535, kMostColumns = 1 << 30;
  const std::int64_t most_rows = kLimit << tiling.height_bits;
  for (std::int64_t image = 0; image < images; image += kLimit) {
    for (std::int64_t row = 0; row < tiling.image_rows; row += most_rows) {
      for (std::int64_t column = 0; column < tiling.image_columns; column += kMostColumns) {
        tiling.first_image = image;
        tiling.first_sample = (image * tiling.image_rows + row) * tiling.image_columns + column;
        tiling.rows = std::min(tiling.image_rows - row, most_rows);
        tiling.columns = std::min(tiling.image_columns - column, kMostColumns);
        const dim3 blocks(divide_up(tiling.columns, 1 << tiling.width_bits),
                          divide_up(tiling.rows, 1 << tiling.height_bits),
                          std::min(images - image, kLimit));
        launch_part(tiling, LaunchShape{blocks, kSampleThreads});
      }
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

/// What both directions read.
template <class T>
struct SampleInputs {
  math::PyramidView<const T> texels;
  Interior interior;
  Coordinates<RealOf<T>> coordinates;
  SampleOptions options;

  explicit SampleInputs(const kernels::SampleJob& job)
      : texels(math::pyramid_view<const T>(job.levels)),
        interior(job.levels, job.options.filter),
        coordinates(job),
        options(job.options) {}
};

}  // namespace mipgrad::cuda
