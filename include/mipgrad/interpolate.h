// Resizing, with the results of PyTorch's interpolate. docs/operators.md says what it computes.
//
// Tensors are (N, C, width), (N, C, height, width) or (N, C, depth, height, width), of any strides
// and one floating-point type. Channels last is a permuted view: nothing is copied.
#pragma once

#include <mipgrad/context.h>
#include <mipgrad/math/operator_options.h>
#include <mipgrad/view.h>

namespace mipgrad {

/// The input's shape with each side times options.scale_factors, rounded down.
Shape interpolate_shape(const Shape& input, const InterpolateOptions& options);

/// Resizes `input` to the size of `output`.
void interpolate(const Context& context, const ConstView& input, const View& output,
                 const InterpolateOptions& options = {});

/// Gives the same bits on every run and at any thread count.
void interpolate_backward(const Context& context, const ConstView& grad_output,
                          const View& grad_input, const InterpolateOptions& options = {},
                          Write write = Write::overwrite);

}  // namespace mipgrad
