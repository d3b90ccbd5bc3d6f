// Forward mode and second derivatives of sample and grid_sample.
//
// Both are linear in their images, so only their coordinates need functions of their own. Each of
// these gives the derivative of the output along one direction in the coordinates, or the mixed
// second derivative along two. Each backward gives the gradients of that derivative: for one
// direction, Hessian-vector products; for two, only the images' gradient.
#pragma once

#include <mipgrad/grid_sample.h>
#include <mipgrad/sample.h>

namespace mipgrad {

/// Each is shaped like its coordinate. One that is left out is zero.
struct SampleDirection {
  std::optional<ConstView> uv = {};
  std::optional<ConstView> jacobian = {};
  std::optional<ConstView> lod_bias = {};
};

/// With no directions, these four are the ordinary operations.
void sample_derivative(const Context& context, Levels levels, const SamplePoints& points,
                       std::span<const SampleDirection> directions, const View& output,
                       const SampleOptions& options = {});

void sample_derivative_backward(const Context& context, Levels levels, const SamplePoints& points,
                                std::span<const SampleDirection> directions,
                                const ConstView& grad_output, const SampleGradients& gradients,
                                const SampleOptions& options = {});

/// Each direction is shaped like the grid.
void grid_sample_derivative(const Context& context, const ConstView& input, const ConstView& grid,
                            std::span<const ConstView> directions, const View& output,
                            const GridSampleOptions& options = {});

void grid_sample_derivative_backward(const Context& context, const ConstView& input,
                                     const ConstView& grid, std::span<const ConstView> directions,
                                     const ConstView& grad_output,
                                     const GridSampleGradients& gradients,
                                     const GridSampleOptions& options = {});

}  // namespace mipgrad
