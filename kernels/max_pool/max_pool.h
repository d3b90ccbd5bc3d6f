// Every view is a volume, and not empty.
#pragma once

#include <mipgrad/context.h>
#include <mipgrad/math/axis_rule.h>
#include <mipgrad/math/max_window.h>

#include <optional>

#include "common/dispatch.h"
#include "common/volume.h"

namespace mipgrad::kernels {

struct MaxPooling {
  math::MaxWindows rows, columns;
};

}  // namespace mipgrad::kernels

MIPGRAD_DECLARE_KERNEL(max_pool, const kernels::MaxPooling& pool, const ConstView& input,
                       const View& output, const std::optional<View>& indices)
MIPGRAD_DECLARE_KERNEL(max_pool_backward, const kernels::MaxPooling& pool,
                       const ConstView& grad_output, const ConstView& indices,
                       const View& grad_input, Write write)
