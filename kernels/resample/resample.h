// Separable resampling, which serves interpolate, average pooling and their gradients.
#pragma once

#include <mipgrad/context.h>
#include <mipgrad/math/operator_options.h>

#include <array>

#include "common/dispatch.h"
#include "common/volume.h"
#include "resample/weight_table.h"

namespace mipgrad::kernels {

/// Each target is a weighted sum of a box of sources. Both are volumes, and not empty.
struct Resampling {
  ConstView source;
  View target;
  std::array<AxisGather, 3> axes;  ///< Depth, height, width.
  Write write;
};

}  // namespace mipgrad::kernels

MIPGRAD_DECLARE_KERNEL(resample, const kernels::Resampling& job)
