#pragma once

#include <mipgrad/context.h>
#include <mipgrad/view.h>

namespace mipgrad::kernels {

/// The views have one shape, are not empty, and hold floating-point numbers.
void copy(const Context& context, const ConstView& source, const View& target, Write write);
void clear(const Context& context, const View& target);

}  // namespace mipgrad::kernels
