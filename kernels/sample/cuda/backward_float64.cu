#include "sample/cuda/backward_kernel.cuh"

namespace mipgrad::cuda {

template struct SampleBackward<Variant<double, 1, Layout::any>>;
template struct SampleBackward<Variant<double, 2, Layout::any>>;
template struct SampleBackward<Variant<double, 4, Layout::any>>;

}  // namespace mipgrad::cuda
