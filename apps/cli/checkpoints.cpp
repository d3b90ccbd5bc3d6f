#include "checkpoints.h"

#include <platform/process.h>

#include <mipgrad/workflow/saving.h>

#include "console.h"

namespace mipgrad::cli {

namespace fs = std::filesystem;

Checkpoints::Checkpoints(const fit::Optimizer& optimizer, fs::path path, double seconds_apart)
    : path_(std::move(path)), seconds_apart_(seconds_apart), steps_saved_(optimizer.steps_done()) {
  saver_.note_resumed(optimizer);
}

std::string Checkpoints::save(const fit::Optimizer& optimizer) {
  if (optimizer.done() && steps_saved_ == optimizer.steps_done() && fit::is_checkpoint(path_))
    return "";
  std::string failure;
  try {
    if (const fs::path kept = saver_.save(optimizer, path_); !kept.empty())
      complain("another run's checkpoint is kept as " + kept.string());
    steps_saved_ = optimizer.steps_done();
  } catch (const std::exception& error) {
    failure = workflow::cause_of(error);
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
  if (failure.empty()) return "; the same command, or --resume, goes on from " + path_.string();
  if (steps_saved_ < optimizer.steps_done()) {
    const fs::path rescued = workflow::rescue(
        path_.filename(), [&](const fs::path& path) { optimizer.save_checkpoint(path); });
    if (!rescued.empty())
      return fmt::format("; {}; to go on, add --checkpoint {}", failure,
                         platform::shell_word(rescued.string()));
  }
  return "; no new checkpoint was saved: " + failure +
         (steps_saved_ > 0 ? fmt::format("; the same command goes on after step {}", steps_saved_)
                           : "");
}

}  // namespace mipgrad::cli
