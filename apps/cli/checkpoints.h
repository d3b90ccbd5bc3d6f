// When the fit command saves its state: now and then, on Ctrl-C, and on a failure.
#pragma once

#include <mipgrad/workflow/checkpoints.h>

#include "progress_bar.h"

namespace mipgrad::cli {

class Checkpoints {
 public:
  Checkpoints(const fit::Optimizer& optimizer, std::filesystem::path path, double seconds_apart);

  /// A failure is only a warning: the fit may still finish.
  void save_if_due(const fit::Optimizer& optimizer);
  /// Saves the present state, unless that is done. Returns why it failed, or nothing.
  std::string save(const fit::Optimizer& optimizer);
  /// For a fit that stops: saves its state, in a temporary folder if need be. Returns what to add
  /// to the message that it stops with.
  std::string save_last(const fit::Optimizer& optimizer);
  /// Once the outputs are in place.
  void remove() const { saver_.remove(path_); }

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
  double seconds_apart_;
  workflow::CheckpointSaver saver_;
  /// 0 if there is no checkpoint yet.
  int steps_saved_;
  Stopwatch since_last_;
};

}  // namespace mipgrad::cli
