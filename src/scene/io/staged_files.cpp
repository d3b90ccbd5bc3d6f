#include <mipgrad/scene/files.h>
#include <platform/file_system.h>

#include <utility>

#include "io/stage.h"

namespace mipgrad::scene {
namespace {

/// Renaming over a link would replace the link, and over a device the device.
fs::path replaceable_target(const fs::path& path) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  fs::path target = follow_links(path).back();
  if (error == std::errc::no_such_file_or_directory && target.has_filename()) return target;
  if (error) platform::throw_file_error(path, "write", error);
  if (fs::is_directory(status)) fail(path, "cannot write: it is a folder");
  if (!fs::is_regular_file(status)) fail(path, "cannot write: it is not an ordinary file");
  if (const std::error_code refusal = platform::write_refusal(path))
    platform::throw_file_error(path, "write", refusal);
  return target;
}

struct Move {
  fs::path from, to, backup;
  bool is_new;
};

void undo(std::span<const Move> moves) {
  std::error_code ignored;
  for (const Move& move : moves) {
    if (move.is_new) {
      fs::remove(move.to, ignored);
    } else {
      ignored = platform::replace_file(move.backup, move.to);
    }
  }
}

}  // namespace

StagedFiles::StagedFiles() = default;
StagedFiles::~StagedFiles() = default;

Stage& StagedFiles::stage_for(const fs::path& target) {
  const auto found = stages_.find(folder_of(target));
  if (found != stages_.end()) return *found->second;
  return *stages_.emplace(folder_of(target), Stage::create_beside(target)).first->second;
}

void StagedFiles::add(const fs::path& path, std::string_view contents) {
  stream(path, [&](const ByteSink& sink) { sink(contents); });
}

void StagedFiles::stream(const fs::path& path,
                         const std::function<void(const ByteSink&)>& produce) {
  const fs::path target = replaceable_target(path);
  const fs::path staged = stage_for(target).fresh() / target.filename();
  std::error_code ignored;
  if (fs::remove(staged, ignored)) std::erase(targets_, target);
  try {
    platform::OutputFile file(staged, path);
    produce([&](std::string_view piece) { file.append(piece); });
    file.finish();
  } catch (...) {
    fs::remove(staged, ignored);
    throw;
  }
  targets_.push_back(target);
}

void StagedFiles::commit() {
  const auto stages = std::exchange(stages_, {});
  const std::vector<fs::path> targets = std::exchange(targets_, {});
  // The backups let the renames before a failed one be undone. As second links, they also put off
  // freeing the old files, so that the renames follow each other within microseconds.
  std::vector<Move> moves;
  std::error_code error;
  for (const fs::path& target : targets) {
    const Stage& stage = *stages.at(folder_of(target));
    const fs::path backup = stage.old() / target.filename();
    const bool is_new = !fs::exists(target, error);
    fs::create_hard_link(target, backup, error);
    // Buckets and FAT have no links. The last rename is never undone.
    if (error && is_file(target) && target != targets.back()) fs::copy_file(target, backup, error);
    moves.push_back({stage.fresh() / target.filename(), target, backup, is_new});
  }
  for (const auto& [folder, stage] : stages) stage->mark_ready(folder);
  for (auto move = moves.begin(); move != moves.end(); ++move) {
    error = platform::replace_file(move->from, move->to);
    if (!error) continue;
    undo({moves.begin(), move});
    platform::throw_file_error(move->to, "write", error);
  }
  for (const auto& entry : stages) platform::sync_folder(entry.first);
}

void check_writable(const fs::path& path, std::uint64_t bytes) {
  const fs::path target = replaceable_target(path);
  const std::unique_ptr<Stage> stage = Stage::create_beside(target);
  const fs::path trial = stage->fresh() / target.filename();
  {
    platform::OutputFile file(trial, path);
    file.append("\n");  // An empty file would fit on a full disk.
    file.finish();
  }
  std::error_code error = platform::replace_file(trial, stage->old() / target.filename());
  if (error) fail(path, "cannot write: files there can't be renamed: {}", error.message());

  const fs::space_info space = fs::space(folder_of(target), error);
  constexpr double megabyte = 1e6;
  if (space.capacity > 0 && bytes > space.available) {
    fail(path, "cannot write: it needs {:.1f} MB, and its disk has {:.1f} MB free",
         bytes / megabyte, space.available / megabyte);
  }
  if (const std::uint64_t limit = platform::file_size_limit(); bytes > limit) {
    fail(path, "cannot write: it needs {:.1f} MB, and files are limited to {:.1f} MB (ulimit -f)",
         bytes / megabyte, limit / megabyte);
  }
}

void write_file(const fs::path& path, std::string_view contents) {
  StagedFiles files;
  files.add(path, contents);
  files.commit();
}

}  // namespace mipgrad::scene
