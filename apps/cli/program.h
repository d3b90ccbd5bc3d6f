#pragma once

#include <mipgrad/fit/team.h>

#include <string>
#include <vector>

namespace mipgrad::cli {

/// This process's place among those that a launcher has started.
struct Launch {
  int rank_on_machine = 0;
  /// Waits for the other ranks, so only a fit calls it. Empty for a process that is alone.
  std::function<fit::Team()> join = {};
};

/// `words` follow the program's name. Reports any failure, and returns the exit status.
int run_program(std::vector<std::string> words, const Launch& launch = {});

}  // namespace mipgrad::cli
