#pragma once

#include <mipgrad/fit/optimizer.h>

#include <string>

namespace mipgrad::cli {

/// In seconds.
struct Timings {
  double load = 0, prepare = 0, fit = 0, finish = 0;
};

/// The JSON of --report. docs/fitting.md describes it.
std::string make_report(const Context& context, const fit::Optimizer& optimizer,
                        const std::optional<fit::Score>& score, const Timings& timings);

}  // namespace mipgrad::cli
