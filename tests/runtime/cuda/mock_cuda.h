// A machine with four GPUs, behind the calls that src/runtime makes. It opens contexts when CUDA 12
// does: a runtime call on a thread that has none opens the one of GPU 0.
#pragma once

#include <cuda_runtime_api.h>

#include <set>
#include <string>
#include <vector>

namespace mipgrad::testing {

struct MockCuda {
  int driver_version = CUDART_VERSION;
  cudaError_t starting = cudaSuccess, opening = cudaSuccess, loading = cudaSuccess;
  bool has_pools = true;

  std::set<int> touched_gpus;
  std::vector<std::string> memory_calls;
  int driver_errors = 0;
  cudaError_t last_error = cudaSuccess;
};

inline MockCuda mock_cuda;
/// The GPUs of this thread's stack of contexts, with the current one last.
inline thread_local std::vector<int> mock_contexts;

}  // namespace mipgrad::testing
