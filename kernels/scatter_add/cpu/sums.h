#pragma once

#include <mipgrad/context.h>
#include <mipgrad/view.h>

namespace mipgrad::cpu {

/// Adds up the copies of the dense `sums`, in order, and rounds them once into `target`.
void deliver_sums(const Context& context, const View& sums, int copies, std::int64_t copy_stride,
                  const View& target, Write write);

}  // namespace mipgrad::cpu
