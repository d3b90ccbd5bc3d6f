// What both directions of max pooling share on CUDA.
#pragma once

#include "common/cuda/volume_walk.cuh"
#include "common/dispatch.h"
#include "max_pool/max_pool.h"

namespace mipgrad::cuda {

using kernels::MaxPooling;

/// Rows that one thread walks down. They share the work on its columns, and cache lines.
inline int rows_per_thread(std::int64_t threads_at_one) {
  return static_cast<int>(std::clamp<std::int64_t>(threads_at_one >> 20, 1, 16));
}

}  // namespace mipgrad::cuda
