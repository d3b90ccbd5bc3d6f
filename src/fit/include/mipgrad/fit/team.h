#pragma once

#include <mipgrad/context.h>

#include <cstdint>
#include <functional>

namespace mipgrad::fit {

/// Processes that share one fit. Each makes an Optimizer from the same inputs and options, and
/// calls step() as often. Each reads only its share of the photos, and holds the whole result.
struct Team {
  int rank = 0, size = 1;
  /// They share this machine's memory and GPUs.
  int ranks_on_machine = 1;
  /// Replaces the values by their sum over all ranks, and returns when that is done. They lie on
  /// the host, or on the optimizer's GPU, whose work on them is finished. It may throw.
  std::function<void(float* values, std::int64_t count, Device where)> sum = {};
};

}  // namespace mipgrad::fit
