#pragma once

#include <cuda_runtime.h>

#include <type_traits>

#include "runtime/cuda_device.h"

namespace mipgrad::cuda {

inline constexpr unsigned kFullWarp = 0xFFFFFFFFu;
inline constexpr int kWarpSize = 32;

struct LaunchShape {
  dim3 blocks;
  dim3 threads;
  std::size_t shared_bytes = 0;
};

/// Queues a kernel on the context's stream and device, and checks that it was accepted.
template <class... Parameters>
void launch(const Context& context, void (*kernel)(Parameters...), const LaunchShape& shape,
            std::type_identity_t<Parameters>... arguments) {
  const DeviceGuard guard(context.device_index());
  void* pointers[] = {static_cast<void*>(&arguments)...};
  check(cudaLaunchKernel(reinterpret_cast<const void*>(kernel), shape.blocks, shape.threads,
                         pointers, shape.shared_bytes, static_cast<cudaStream_t>(context.stream())),
        "launching a kernel");
}

}  // namespace mipgrad::cuda
