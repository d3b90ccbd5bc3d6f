#pragma once

#include <mipgrad/context.h>
#include <mipgrad/view.h>

namespace mipgrad::kernels {

/// Writes the level after `fine`. Both have one type, and are not empty.
void reduce_level(const Context& context, const ConstView& fine, const View& coarse);

/// sum = own + the transposed reduction of `above`. `above` has the arithmetic type, and `sum` has
/// that or own's. `sum` may be `own`.
void expand_level(const Context& context, const ConstView& above, const ConstView& own,
                  const View& sum, Write write);

}  // namespace mipgrad::kernels
