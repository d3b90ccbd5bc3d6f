#pragma once

#include <mipgrad/fit/team.h>

#include <string>
#include <vector>

namespace mipgrad::cli {

/// This process's place among those that a launcher has started.
struct Launch {
  fit::Team team;
  int rank_on_machine = 0;
};

/// `words` follow the program's name. Reports any failure, and returns the exit status.
int run_program(std::vector<std::string> words, const Launch& launch = {});

}  // namespace mipgrad::cli
