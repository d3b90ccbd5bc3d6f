// When the fit command saves its state: now and then, on Ctrl-C, and on a failure.
#pragma once

#include <mipgrad/fit/optimizer.h>

#include <csignal>

#include "progress_bar.h"

namespace mipgrad::cli {

/// While it lives, the first SIGINT or SIGTERM is only noted. The next of its kind ends the
/// process.
class StopSignals {
 public:
  StopSignals();
  StopSignals(const StopSignals&) = delete;
  StopSignals& operator=(const StopSignals&) = delete;
  ~StopSignals();

  static bool have_come();

 private:
  struct sigaction before_[2] = {};
};

class Checkpoints {
 public:
  /// `resumed` says that the fit came from `path`.
  Checkpoints(std::filesystem::path path, double seconds_apart, bool resumed)
      : path_(std::move(path)), seconds_apart_(seconds_apart), is_ours_(resumed) {}

  /// A failure is only a warning: the fit may still finish.
  void save_if_due(const fit::Optimizer& optimizer);
  /// Returns what to add to the message that the fit stops with.
  std::string save_last(const fit::Optimizer& optimizer);
  /// Once the outputs are in place. Another fit's checkpoint stays.
  void remove() const;

 private:
  /// Returns why it failed, or nothing.
  std::string save(const fit::Optimizer& optimizer);

  std::filesystem::path path_;
  double seconds_apart_;
  bool is_ours_;
  Stopwatch since_last_;
};

}  // namespace mipgrad::cli
