#pragma once

#include <chrono>
#include <string>

namespace mipgrad::cli {

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

/// One line on standard output, redrawn in place on a terminal. A log gets a line every quarter.
class ProgressBar {
 public:
  /// `done_before` is the share that an earlier run did.
  explicit ProgressBar(std::string label, double done_before = 0);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  /// `share` is of the whole time, 0 to 1.
  void update(double share);

 private:
  std::string label_;
  double done_before_;
  Stopwatch watch_;
  bool on_terminal_;
  int quarters_logged_ = 0;
};

}  // namespace mipgrad::cli
