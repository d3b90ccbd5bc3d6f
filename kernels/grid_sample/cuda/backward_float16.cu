#include "grid_sample/cuda/backward_kernel.cuh"

namespace mipgrad::cuda {

template void grid_sample_backward_as<Half>(const Context&, const kernels::GridSamplingBackward&);

}  // namespace mipgrad::cuda
