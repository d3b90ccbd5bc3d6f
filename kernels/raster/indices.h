#pragma once

#include <mipgrad/context.h>
#include <mipgrad/view.h>

namespace mipgrad::kernels {

/// From (N, T, 3) of either integer type and any strides. An index that doesn't fit becomes −1.
void pack_indices(const Context& context, const ConstView& triangles, int* packed);

}  // namespace mipgrad::kernels
