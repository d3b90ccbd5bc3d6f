#include "sample/cuda/backward_kernel.cuh"

namespace mipgrad::cuda {

template struct SampleBackward<Variant<float, 4, Layout::rgb>>;
template struct SampleBackward<Variant<float, 4, Layout::rgba>>;
template struct SampleBackward<Variant<float, 4, Layout::quads>>;
template struct SampleBackward<Variant<float, 4, Layout::any>>;

}  // namespace mipgrad::cuda
