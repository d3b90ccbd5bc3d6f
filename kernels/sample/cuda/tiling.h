// How the sampler's CUDA kernels share out samples and channels.
#pragma once

#include "sample/sample.h"

namespace mipgrad::cuda {

inline constexpr int kSampleThreads = 256;

/// log2 of the columns in a warp's patch.
MIPGRAD_INLINE int patch_bits(int lane_bits) { return (6 - lane_bits) / 2; }

/// What an order lists: see order.h.
enum class Ordered : std::uint8_t { nothing, tiles, samples };

/// A block covers a tile of samples, and each warp a patch of it, so that neighbours in the image
/// share cache lines of the texture in both directions. With many channels, adjacent lanes share a
/// sample, so that a warp reads whole texels. A list of samples is an image one patch wide.
struct Tiling {
  std::int64_t per_image;
  unsigned columns;
  int channels;
  int lane_bits = 0;            // log2 of the lanes that share a sample,
  int across_bits;              // of the patches across a tile,
  int width_bits, height_bits;  // and of a tile's sides.
  // The part that one launch covers.
  std::int64_t first_sample = 0;
  int first_image = 0;
  unsigned count = 0;  // Of each image.
  // Null, or on the device for each image: an Ordered, and then the samples or tiles in turn. A
  // tile's row stands above the `column_bits` of its column.
  unsigned* order = nullptr;
  unsigned order_stride = 0;
  int column_bits = 0;

  Tiling(const kernels::SampleJob& job, bool shares_samples)
      : per_image(job.samples_per_image()), channels(static_cast<int>(job.channels)) {
    while (shares_samples && lane_bits < 3 && channels >= 8 << lane_bits) ++lane_bits;
    const bool is_image = job.rows >= 8 && job.columns >= 8 && job.columns <= 1 << 24;
    columns = is_image ? job.columns : 1 << patch_bits(lane_bits);
    across_bits = !is_image ? 0 : lane_bits == 0 && job.columns > 16 ? 2 : 1;
    width_bits = patch_bits(lane_bits) + across_bits;
    height_bits = 8 - lane_bits - width_bits;
  }
};

}  // namespace mipgrad::cuda
