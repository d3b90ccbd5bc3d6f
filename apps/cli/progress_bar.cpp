#include "progress_bar.h"

#include <platform/process.h>

#include <cmath>

#include "console.h"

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
      on_terminal_(platform::prints_to_terminal()) {
  update(done_before);
}

ProgressBar::~ProgressBar() {
  if (on_terminal_) print("\n");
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
  print(on_terminal_ ? fmt::format("\r{:<70}", line) : line + "\n");
}

}  // namespace mipgrad::cli
