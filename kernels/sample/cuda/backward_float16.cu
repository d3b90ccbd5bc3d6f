#include "sample/cuda/backward_kernel.cuh"

namespace mipgrad::cuda {

template struct SampleBackward<Variant<Half, 1, Layout::any>>;
template struct SampleBackward<Variant<Half, 2, Layout::rgb>>;
template struct SampleBackward<Variant<Half, 2, Layout::rgba>>;
template struct SampleBackward<Variant<Half, 2, Layout::quads>>;
template struct SampleBackward<Variant<Half, 2, Layout::any>>;
template struct SampleBackward<Variant<Half, 4, Layout::any>>;

}  // namespace mipgrad::cuda
