#include "checkpoints.h"

#include <atomic>

#include "commands.h"

namespace mipgrad::cli {
namespace {

constexpr int kStopSignals[] = {SIGINT, SIGTERM};
std::atomic<bool> asked_to_stop = false;

}  // namespace

StopSignals::StopSignals() {
  asked_to_stop = false;
  struct sigaction note {};
  note.sa_handler = [](int) { asked_to_stop = true; };
  note.sa_flags = SA_RESTART | SA_RESETHAND;
  for (int i = 0; i < 2; ++i) ::sigaction(kStopSignals[i], &note, &before_[i]);
}

StopSignals::~StopSignals() {
  for (int i = 0; i < 2; ++i) ::sigaction(kStopSignals[i], &before_[i], nullptr);
}

bool StopSignals::have_come() { return asked_to_stop; }

std::string Checkpoints::save(const fit::Optimizer& optimizer) {
  std::string failure;
  try {
    optimizer.save_checkpoint(path_);
    is_ours_ = true;
  } catch (const Error& error) {
    failure = error.what();
  }
  since_last_ = {};
  return failure;
}

void Checkpoints::save_if_due(const fit::Optimizer& optimizer) {
  if (since_last_.seconds() < seconds_apart_) return;
  if (const std::string failure = save(optimizer); !failure.empty())
    complain("going on without a new checkpoint: " + failure);
}

std::string Checkpoints::save_last(const fit::Optimizer& optimizer) {
  if (optimizer.steps_done() == 0) return "";
  const std::string failure = save(optimizer);
  return failure.empty() ? "; --resume goes on from " + path_.string()
                         : "; no new checkpoint was saved: " + failure;
}

void Checkpoints::remove() const {
  std::error_code ignored;
  if (is_ours_) std::filesystem::remove(path_, ignored);
}

}  // namespace mipgrad::cli
