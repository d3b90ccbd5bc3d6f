#pragma once

#include <mipgrad/fit/optimizer.h>

#include <nlohmann/json.hpp>
#include <string>

namespace mipgrad::cli {

/// In seconds.
struct Timings {
  double load = 0, prepare = 0, fit = 0, finish = 0;
};

/// The JSON of --report. docs/fitting.md describes it.
using Report = nlohmann::ordered_json;

Report describe_fit(const Context& context, const fit::Optimizer& optimizer);
/// `timings` may be null.
std::string finish_report(Report report, const std::optional<fit::Score>& score,
                          const Timings* timings);

}  // namespace mipgrad::cli
