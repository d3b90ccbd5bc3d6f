// How many threads are worth running.
#pragma once

#include <tbb/task_arena.h>

namespace mipgrad {

/// The cores that this process may run on, or its container's CPU quota if that is less.
int usable_cores();

/// Shared by all contexts that use every core. Null if no quota holds the process below its cores.
tbb::task_arena* arena_within_quota();

}  // namespace mipgrad
