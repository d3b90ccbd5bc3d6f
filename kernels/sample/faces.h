// A cube map on CUDA. Nearly all of its samples read within one face, which the tuned kernels take
// as an ordinary texture. They leave the others in a list, for the general kernels.
#pragma once

#include "general_sample/general_sample.h"
#include "sample/sample.h"

namespace mipgrad::cuda {

/// Levels are (6 × images, S, S, C), uv is a direction, and the Jacobian has its two derivatives.
bool has_face_kernels(const kernels::SampleJob& faces);

/// `cube` is the same job for the general kernels. The output and its gradient have the levels'
/// type, and are aligned as quads.
void sample_faces(const Context& context, const kernels::SampleJob& faces, kernels::GeneralJob cube,
                  void* output);
/// Not for exact sums. `sums` are the gradients' levels, in the shapes of the faces'.
void sample_faces_backward(const Context& context, const kernels::SampleJob& faces,
                           kernels::GeneralJob cube, kernels::GeneralGradientJob gradients,
                           std::span<const View> sums);

}  // namespace mipgrad::cuda
