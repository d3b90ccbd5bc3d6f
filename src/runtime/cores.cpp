#include "cores.h"

#include <tbb/info.h>

#include <algorithm>

#include "platform/control_groups.h"

namespace mipgrad {

int usable_cores() {
  static const int cores = std::min(tbb::info::default_concurrency(), platform::cpu_quota());
  return cores;
}

tbb::task_arena* arena_within_quota() {
  // Never destroyed, so that it outlives contexts with static storage.
  static auto* const arena = usable_cores() < tbb::info::default_concurrency()
                                 ? new tbb::task_arena(usable_cores())
                                 : nullptr;
  return arena;
}

}  // namespace mipgrad
