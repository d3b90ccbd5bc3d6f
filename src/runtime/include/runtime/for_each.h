// One stage, written once, on either device. List the source file with mipgrad_portable_sources().
#pragma once

#include <mipgrad/math/portable.h>

#include <algorithm>
#include <cstdint>

#include "runtime/parallel.h"

#ifdef __CUDACC__
#include "runtime/launch.cuh"
#elif MIPGRAD_WITH_CUDA
#error "This file runs stages on the GPU: list it with mipgrad_portable_sources()."
#endif

namespace mipgrad {

#ifdef __CUDACC__
namespace cuda {

inline constexpr int kStageThreads = 256;

/// A stage may cap its registers by saying how many blocks must fit on a multiprocessor.
template <class Stage>
constexpr int resident_blocks_of() {
  if constexpr (requires { Stage::kResidentBlocks; }) {
    return Stage::kResidentBlocks;
  } else {
    return 0;
  }
}

template <class Stage>
__global__ void __launch_bounds__(kStageThreads, resident_blocks_of<Stage>())
    for_each_kernel(const __grid_constant__ Stage stage, std::int64_t count) {
  const std::int64_t i = std::int64_t{blockIdx.x} * kStageThreads + threadIdx.x;
  if (i < count) stage(i);
}

}  // namespace cuda
#endif

/// Calls stage(i) for i in [0, count), in any order. A stage is a struct with a const
/// MIPGRAD_INLINE call operator: nvcc's lambdas would cost an indirect call per element on the CPU.
template <class Stage>
void for_each(const Context& context, std::int64_t count, const Stage& stage,
              std::int64_t grain = 4096) {
  if (count == 0) return;
#ifdef __CUDACC__
  if (context.is_cuda()) {
    const auto blocks = static_cast<unsigned>(divide_up(count, cuda::kStageThreads));
    cuda::launch(context, cuda::for_each_kernel<Stage>, {blocks, cuda::kStageThreads}, stage,
                 count);
    return;
  }
#endif
  parallel_ranges(context, count, grain, [&stage](std::int64_t begin, std::int64_t end) {
    const Stage local = stage;  // A copy that no store can alias stays in registers.
    for (std::int64_t i = begin; i < end; ++i) local(i);
  });
}

}  // namespace mipgrad
