#include "io/stage.h"

#include <platform/file_system.h>

#include <chrono>
#include <vector>

namespace mipgrad::scene {
namespace {

using Lock = platform::FileLock::Outcome;

constexpr std::string_view stage_prefix = ".mipgrad-stage-";

/// Nothing if it can't be listed.
std::vector<fs::path> entries_of(const fs::path& folder, std::string_view prefix = "") {
  std::vector<fs::path> entries;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    if (entry->path().filename().string().starts_with(prefix)) entries.push_back(entry->path());
  }
  return entries;
}

/// Far longer than a live writer pauses, or than the clocks of two machines differ.
bool is_idle_for_a_day(const fs::path& stage) {
  const auto is_old = [](const fs::path& path) {
    std::error_code unknown;
    const fs::file_time_type changed = fs::last_write_time(path, unknown);
    return !unknown && changed < fs::file_time_type::clock::now() - std::chrono::days(1);
  };
  // A bucket keeps times for files only.
  return is_old(stage / "lock") && std::ranges::all_of(entries_of(stage / "new"), is_old);
}

}  // namespace

Stage::Stage(fs::path path)
    : path_(std::move(path)), lock_(path_ / "lock"), is_ours_(lock_->outcome() == Lock::held) {}

Stage::~Stage() {
  if (!is_ours_) return;
  std::error_code ignored;
  for (const fs::path& part : {ready_mark(), fresh(), old(), path_ / "lock"})
    fs::remove_all(part, ignored);
  lock_.reset();
  fs::remove(path_, ignored);
}

std::unique_ptr<Stage> Stage::create_beside(const fs::path& target) {
  const fs::path folder = folder_of(target);
  const std::string prefix = fmt::format("{}{:016x}-", stage_prefix,
                                         std::hash<std::string>()(platform::lock_domain(folder)));
  for (std::error_code error;;) {
    const fs::path path = platform::make_private_folder(folder / prefix, error);
    if (error == std::errc::no_such_file_or_directory)
      fail(target, "cannot write: its folder does not exist");
    if (error) platform::throw_file_error(target, "write", error);
    auto stage = std::make_unique<Stage>(path);
    // Before it is locked, another process may take it for abandoned.
    if (stage->lock_->outcome() == Lock::lost) continue;
    stage->is_ours_ = true;  // Also on a file system that has no locks.
    for (const fs::path& part : {stage->fresh(), stage->old()}) {
      fs::create_directory(part, error);
      if (error) platform::throw_file_error(target, "write", error);
    }
    stage->clear_abandoned_siblings(prefix);
    return stage;
  }
}

void Stage::mark_ready(const fs::path& target) const {
  const platform::OutputFile mark(ready_mark(), target);
}

void Stage::clear_abandoned_siblings(std::string_view own_prefix) const {
  for (const fs::path& path : entries_of(path_.parent_path(), stage_prefix)) {
    if (path == path_ || !is_folder(path) || platform::link_target(path) ||
        !platform::have_same_owner(path, path_)) {
      continue;
    }
    // Many shared file systems keep locks on each machine apart, so a free one may prove nothing.
    if (!path.filename().string().starts_with(own_prefix) && !is_idle_for_a_day(path)) continue;
    if (const Stage stage(path); stage.is_ours_ && is_file(stage.ready_mark()))
      stage.finish_commit();
  }
}

/// A target that has changed since the commit began is someone's later work, and stays.
void Stage::finish_commit() const {
  for (const fs::path& file : entries_of(fresh())) {
    const fs::path target = path_.parent_path() / file.filename();
    std::error_code absent;
    if (fs::last_write_time(target, absent) <= fs::last_write_time(file, absent))
      fs::rename(file, target, absent);
  }
}

}  // namespace mipgrad::scene
