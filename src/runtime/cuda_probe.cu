#include "cuda_probe.h"

namespace mipgrad::cuda {
namespace {

__global__ void probe() {}

}  // namespace

const void* probe_kernel() { return reinterpret_cast<const void*>(probe); }

}  // namespace mipgrad::cuda
