#include "sample/cuda/backward_kernel.cuh"

namespace mipgrad::cuda {

template struct SampleBackward<Variant<Half, 2, Layout::rgb, Taps::line>>;
template struct SampleBackward<Variant<Half, 2, Layout::rgba, Taps::line>>;
template struct SampleBackward<Variant<Half, 2, Layout::lanes, Taps::line>>;

}  // namespace mipgrad::cuda
