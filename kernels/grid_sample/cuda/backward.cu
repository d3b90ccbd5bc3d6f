#include "grid_sample/cuda/backward_kernel.cuh"

namespace mipgrad::cuda {

extern template void grid_sample_backward_as<Half>(const Context&,
                                                   const kernels::GridSamplingBackward&);
extern template void grid_sample_backward_as<BFloat16>(const Context&,
                                                       const kernels::GridSamplingBackward&);
extern template void grid_sample_backward_as<double>(const Context&,
                                                     const kernels::GridSamplingBackward&);

void grid_sample_backward(const Context& context, const kernels::GridSamplingBackward& job) {
  with_storage_type(job.input.dtype, [&]<class T>(T) { grid_sample_backward_as<T>(context, job); });
}

}  // namespace mipgrad::cuda
