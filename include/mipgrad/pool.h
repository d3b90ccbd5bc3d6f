// Pooling, with the results of PyTorch's max_pool2d and avg_pool2d.
//
// Tensors are (N, C, height, width) or (C, height, width), of any strides and one floating-point
// type. Both backwards give the same bits on every run and at any thread count.
#pragma once

#include <mipgrad/context.h>
#include <mipgrad/math/operator_options.h>
#include <mipgrad/view.h>

#include <optional>

namespace mipgrad {

Shape max_pool2d_shape(const Shape& input, const MaxPoolOptions& options);

/// The first of a window's largest values wins, or else its last NaN. `indices`, int64 and shaped
/// like the output, receives each winner's row × width + column.
///
/// The backward needs only their low 16 bits, and is quicker with those. So `indices` may be uint16
/// where (kernel height × dilation + 2) × width is at most 2¹⁶, and no dilation exceeds its side.
void max_pool2d(const Context& context, const ConstView& input, const View& output,
                const MaxPoolOptions& options, const std::optional<View>& indices = {});

/// `indices` are those that the forward wrote.
void max_pool2d_backward(const Context& context, const ConstView& grad_output,
                         const ConstView& indices, const View& grad_input,
                         const MaxPoolOptions& options, Write write = Write::overwrite);

Shape avg_pool2d_shape(const Shape& input, const AvgPoolOptions& options);

void avg_pool2d(const Context& context, const ConstView& input, const View& output,
                const AvgPoolOptions& options);

void avg_pool2d_backward(const Context& context, const ConstView& grad_output,
                         const View& grad_input, const AvgPoolOptions& options,
                         Write write = Write::overwrite);

}  // namespace mipgrad
