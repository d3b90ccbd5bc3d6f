// The order in which the sampler takes the parts of an image.
//
// A texture that is larger than L2 comes from memory again for each part of the image that shows
// it, and its gradient goes back each time. Taken in the order of the texture, parts that show the
// same or neighbouring texels run together.
#pragma once

#include <mipgrad/context.h>

namespace mipgrad::cuda {

/// An image of samples, cut into regions whose sides are powers of two.
struct Regions {
  std::int64_t rows, columns;
  int width_bits, height_bits;
  int across, down;
};

/// For each image, its regions' columns and rows as pairs of 16-bit numbers. `uv` is float32.
std::shared_ptr<void> order_regions(const Context& context, const Regions& regions,
                                    std::int64_t images, const void* uv);

}  // namespace mipgrad::cuda
