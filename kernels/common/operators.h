// The operators' kernels. Every view is a volume (see volume.h), is valid and is not empty.
#pragma once

#include <mipgrad/context.h>
#include <mipgrad/math/max_window.h>
#include <mipgrad/math/operator_options.h>

#include <array>
#include <optional>

#include "common/exact_sums.h"
#include "common/volume.h"
#include "common/weight_table.h"

namespace mipgrad::kernels {

/// Each target is a weighted sum of a box of sources.
struct Resampling {
  ConstView source;
  View target;
  std::array<AxisGather, 3> axes;  ///< Depth, height, width.
  Write write;
};

struct MaxPooling {
  math::MaxWindows rows, columns;
};

/// A grid and its gradient are volumes whose channels are the 2 or 3 coordinates.
struct GridSampling {
  ConstView input, grid;
  GridSampleOptions options;
};

struct GridSamplingBackward : GridSampling {
  ConstView grad_output;
  /// Of the arithmetic type. It is added to.
  std::optional<View> grad_input;
  std::optional<View> grad_grid;
  Write grid_write;
  ExactSums exact = {};  ///< For CUDA.
};

}  // namespace mipgrad::kernels

#define MIPGRAD_DECLARE_OPERATORS(device)                                                         \
  namespace mipgrad::device {                                                                     \
  void resample(const Context& context, const kernels::Resampling& job);                          \
  void max_pool(const Context& context, const kernels::MaxPooling& pool, const ConstView& input,  \
                const View& output, const std::optional<View>& indices);                          \
  void max_pool_backward(const Context& context, const kernels::MaxPooling& pool,                 \
                         const ConstView& grad_output, const ConstView& indices,                  \
                         const View& grad_input, Write write);                                    \
  void grid_sample(const Context& context, const kernels::GridSampling& job, const View& output); \
  void grid_sample_backward(const Context& context, const kernels::GridSamplingBackward& job);    \
  /* Rounds float32 sums into the dense 16-bit `target`, which has the same order in memory. */   \
  void round_sums(const Context& context, const float* sums, const View& target, Write write);    \
  }

MIPGRAD_DECLARE_OPERATORS(cpu)
MIPGRAD_DECLARE_OPERATORS(cuda)
#undef MIPGRAD_DECLARE_OPERATORS
