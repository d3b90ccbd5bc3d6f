// The order in which the sampler takes the parts of an image.
//
// A texture that is larger than L2 comes from memory again for each part of the image that shows
// it, and its gradient goes back each time. Taken in the order of the texture, tiles that show the
// same or neighbouring texels run together. Scattered samples are sorted one by one instead. The
// GPU decides which, so that the host waits for nothing.
#pragma once

#include <vector_types.h>

#include "sample/cuda/tiling.h"

namespace mipgrad::cuda {

enum class Pass : std::uint8_t { forward, backward };

/// Gives the tiling an order for its part, if the job is large enough. The result holds its memory.
std::shared_ptr<void> find_order(const Context& context, const kernels::SampleJob& job, Pass pass,
                                 dim3 blocks, Tiling& tiling);

}  // namespace mipgrad::cuda
