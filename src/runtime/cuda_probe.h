#pragma once

namespace mipgrad::cuda {

/// An empty kernel, compiled for the same GPUs as all the others.
const void* probe_kernel();

}  // namespace mipgrad::cuda
