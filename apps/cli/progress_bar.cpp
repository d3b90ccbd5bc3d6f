#include "progress_bar.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cmath>

namespace mipgrad::cli {
namespace {

std::string duration_text(double seconds) {
  const auto whole = static_cast<long>(std::ceil(seconds));
  return whole < 60 ? fmt::format("{} s", whole)
                    : fmt::format("{} min {} s", whole / 60, whole % 60);
}

}  // namespace

ProgressBar::ProgressBar(std::string label, double done_before)
    : label_(std::move(label)),
      done_before_(done_before),
      on_terminal_(isatty(STDOUT_FILENO) != 0) {
  update(done_before);
}

ProgressBar::~ProgressBar() {
  if (on_terminal_) std::putchar('\n');
  std::fflush(stdout);
}

void ProgressBar::update(double share) {
  constexpr int kWidth = 30;
  const int quarters = static_cast<int>(4 * share), filled = static_cast<int>(kWidth * share);
  if (!on_terminal_ && quarters == quarters_logged_) return;
  quarters_logged_ = quarters;
  const double spent = watch_.seconds();
  const std::string time =
      share >= 1             ? fmt::format("{:.1f} s", spent)
      : share > done_before_ ? duration_text(spent * (1 - share) / (share - done_before_)) + " left"
                             : "";
  const std::string line = fmt::format("{} [{}{}] {:3.0f}%  {}", label_, std::string(filled, '#'),
                                       std::string(kWidth - filled, '.'), 100 * share, time);
  if (on_terminal_) {
    fmt::print("\r{:<70}", line);
  } else {
    fmt::print("{}\n", line);
  }
  std::fflush(stdout);
}

}  // namespace mipgrad::cli
