// The pyramid's kernels. No view is empty.
//
// reduce_levels() writes each level from the one before. They have one type.
//
// expand_levels() sets sums[i] = own[i] + the transposed reduction of sums[i + 1], from the top
// down, given the last of the sums. The first has own's type, may be own[0], and is written as
// `write` says. The others have the arithmetic type.
#pragma once

#include <mipgrad/context.h>
#include <mipgrad/levels.h>

#include "common/dispatch.h"

MIPGRAD_DECLARE_KERNEL(reduce_levels, ConstView fine, std::span<const View> coarser)
MIPGRAD_DECLARE_KERNEL(expand_levels, Levels own, std::span<const View> sums, Write write)
