// Warping, with the results of PyTorch's grid_sample. docs/operators.md says what it computes.
//
// 2-D: input (N, C, H, W), grid (N, h, w, 2), output (N, C, h, w).
// 3-D: input (N, C, D, H, W), grid (N, d, h, w, 3), output (N, C, d, h, w).
// A grid point is (x, y) or (x, y, z), and −1 to 1 spans the input. Strides are free. All tensors
// share one floating-point type, but 16-bit values may have a float32 grid.
#pragma once

#include <mipgrad/context.h>
#include <mipgrad/math/operator_options.h>
#include <mipgrad/view.h>

#include <optional>

namespace mipgrad {

/// The gradients wanted, each shaped and typed like its input. One that is left out costs nothing.
struct GridSampleGradients {
  /// For a 16-bit input it may be float32, which saves a conversion.
  std::optional<View> input = {};
  std::optional<View> grid = {};
  Write write = Write::overwrite;
};

Shape grid_sample_shape(const Shape& input, const Shape& grid);

void grid_sample(const Context& context, const ConstView& input, const ConstView& grid,
                 const View& output, const GridSampleOptions& options = {});

void grid_sample_backward(const Context& context, const ConstView& input, const ConstView& grid,
                          const ConstView& grad_output, const GridSampleGradients& gradients,
                          const GridSampleOptions& options = {});

}  // namespace mipgrad
