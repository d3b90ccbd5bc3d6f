#include <mipgrad/scene/files.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <cstdlib>
#include <utility>

#include "descriptor.h"

namespace mipgrad::scene {
namespace {

constexpr std::string_view stage_prefix = ".mipgrad-stage-";

/// Renaming over a link would replace the link, and over a device the device.
fs::path replaceable_target(const fs::path& path) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0) {
    if (errno != ENOENT || !path.has_filename()) fail_with_errno(path, "write");
    return path;
  }
  if (S_ISDIR(status.st_mode)) fail(path, "cannot write: it is a folder");
  if (!S_ISREG(status.st_mode)) fail(path, "cannot write: it is not an ordinary file");
  if (::access(path.c_str(), W_OK) != 0) fail_with_errno(path, "write");
  return fs::is_symlink(path) ? fs::canonical(path) : path;
}

fs::path folder_of(const fs::path& path) {
  return path.has_parent_path() ? path.parent_path() : ".";
}

/// Nothing if it can't be listed.
std::vector<fs::path> entries_of(const fs::path& folder, std::string_view prefix = "") {
  std::vector<fs::path> entries;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    if (entry->path().filename().native().starts_with(prefix)) entries.push_back(entry->path());
  }
  return entries;
}

/// Makes the folder's renames outlast a power cut, on the file systems that can.
void sync_folder(const fs::path& folder) { ::fsync(Descriptor(folder, O_RDONLY).get()); }

/// Gathers small pieces, and passes large ones straight on.
class FileWriter {
 public:
  /// Errors cite `name`.
  FileWriter(const fs::path& path, const fs::path& name)
      : file_(path, O_WRONLY | O_CREAT | O_EXCL), name_(name) {
    if (!file_.is_open()) fail_with_errno(name_, "write");
    if (struct stat old{}; ::stat(name.c_str(), &old) == 0) ::fchmod(file_.get(), old.st_mode);
  }

  void append(std::string_view piece) {
    if (pending_.size() + piece.size() > most_pending) flush();
    if (piece.size() > most_pending) return write(piece);
    pending_ += piece;
  }

  void finish() {
    flush();
    // Some file systems report a full disk only here.
    if (::fsync(file_.get()) != 0 && errno != EINVAL) fail_with_errno(name_, "write");
  }

 private:
  static constexpr std::size_t most_pending = 1 << 16, write_back_bytes = 8 << 20;

  void flush() {
    write(pending_);
    pending_.clear();
  }

  void write(std::string_view bytes) {
    while (!bytes.empty()) {
      const ssize_t count =
          ::write(file_.get(), bytes.data(), std::min(bytes.size(), write_back_bytes));
      if (count < 0 && errno == EINTR) continue;
      if (count == 0) errno = ENOSPC;
      if (count <= 0) fail_with_errno(name_, "write");
      bytes.remove_prefix(count);
      written_ += count;
      if (written_ - written_back_ < write_back_bytes) continue;
      // The disk works while the rest is made, which leaves fsync() little to wait for.
      ::sync_file_range(file_.get(), written_back_, 0, SYNC_FILE_RANGE_WRITE);
      written_back_ = written_;
    }
  }

  Descriptor file_;
  const fs::path& name_;
  std::string pending_;
  std::size_t written_ = 0, written_back_ = 0;
};

}  // namespace

/// A hidden folder beside the targets. Its owner holds a lock, which ends with the process.
/// Files are written to `new`, which becomes `ready` once all are whole. `old` holds second links
/// to the files that they replace.
class StagedFiles::Stage {
 public:
  explicit Stage(fs::path path)
      : path_(std::move(path)), lock_(path_ / "lock", O_RDWR | O_CREAT | O_NOFOLLOW) {}
  Stage(const Stage&) = delete;
  Stage& operator=(const Stage&) = delete;
  ~Stage() {
    if (!is_ours_) return;
    std::error_code ignored;
    ::rename(ready().c_str(), fresh().c_str());
    for (const fs::path& part : {fresh(), old(), path_ / "lock"}) fs::remove_all(part, ignored);
    lock_.close();
    ::rmdir(path_.c_str());
  }

  /// Errors cite `target`.
  static std::unique_ptr<Stage> create(const fs::path& target) {
    for (;;) {
      std::string path = folder_of(target) / (std::string(stage_prefix) + "XXXXXX");
      if (::mkdtemp(path.data()) == nullptr) {
        if (errno == ENOENT) fail(target, "cannot write: its folder does not exist");
        fail_with_errno(target, "write");
      }
      auto stage = std::make_unique<Stage>(path);
      // Before it is locked, another process may take it for abandoned.
      if (!stage->claim() && (errno == EWOULDBLOCK || errno == ENOENT)) continue;
      stage->is_ours_ = true;  // Also on a file system that has no locks.
      if (::mkdir(stage->fresh().c_str(), 0700) != 0 || ::mkdir(stage->old().c_str(), 0700) != 0) {
        fail_with_errno(target, "write");
      }
      stage->clear_abandoned_siblings();
      return stage;
    }
  }

  fs::path fresh() const { return path_ / "new"; }
  fs::path ready() const { return path_ / "ready"; }
  fs::path old() const { return path_ / "old"; }

 private:
  /// If it fails, errno says why.
  bool claim() {
    struct stat held {
    }, named{};
    if (!lock_.is_open() || ::flock(lock_.get(), LOCK_EX | LOCK_NB) != 0 ||
        ::fstat(lock_.get(), &held) != 0 || ::stat((path_ / "lock").c_str(), &named) != 0) {
      return false;
    }
    errno = ENOENT;
    is_ours_ = held.st_ino == named.st_ino;
    return is_ours_;
  }

  void clear_abandoned_siblings() const {
    struct stat own {};
    ::stat(path_.c_str(), &own);
    for (const fs::path& path : entries_of(path_.parent_path(), stage_prefix)) {
      struct stat other {};
      if (path == path_ || ::lstat(path.c_str(), &other) != 0 || !S_ISDIR(other.st_mode) ||
          other.st_uid != own.st_uid) {
        continue;
      }
      if (Stage stage(path); stage.claim()) stage.finish_commit();
    }
  }

  /// A target that has changed since the commit began is someone's later work, and stays.
  void finish_commit() const {
    for (const fs::path& file : entries_of(ready())) {
      const fs::path target = path_.parent_path() / file.filename();
      std::error_code absent;
      if (fs::last_write_time(target, absent) > fs::last_write_time(file, absent)) continue;
      ::rename(file.c_str(), target.c_str());
    }
  }

  fs::path path_;
  Descriptor lock_;
  bool is_ours_ = false;
};

StagedFiles::StagedFiles() = default;
StagedFiles::~StagedFiles() = default;

StagedFiles::Stage& StagedFiles::stage_for(const fs::path& target) {
  const auto found = stages_.find(folder_of(target));
  if (found != stages_.end()) return *found->second;
  return *stages_.emplace(folder_of(target), Stage::create(target)).first->second;
}

void StagedFiles::add(const fs::path& path, std::string_view contents) {
  stream(path, [&](const ByteSink& sink) { sink(contents); });
}

void StagedFiles::stream(const fs::path& path,
                         const std::function<void(const ByteSink&)>& produce) {
  const fs::path target = replaceable_target(path);
  const fs::path staged = stage_for(target).fresh() / target.filename();
  if (::unlink(staged.c_str()) == 0) std::erase(targets_, target);
  try {
    FileWriter file(staged, path);
    produce([&](std::string_view piece) { file.append(piece); });
    file.finish();
  } catch (...) {
    ::unlink(staged.c_str());
    throw;
  }
  targets_.push_back(target);
}

void StagedFiles::commit() {
  const auto stages = std::exchange(stages_, {});
  struct Move {
    fs::path from, to, backup;
    bool is_new;
  };
  // The second links let the renames before a failed one be undone. They also put off freeing the
  // old files, so that the renames follow each other within microseconds.
  std::vector<Move> moves;
  for (const fs::path& target : std::exchange(targets_, {})) {
    const Stage& stage = *stages.at(folder_of(target));
    const fs::path backup = stage.old() / target.filename();
    const bool is_new = ::link(target.c_str(), backup.c_str()) != 0 && errno == ENOENT;
    moves.push_back({stage.ready() / target.filename(), target, backup, is_new});
  }
  for (const auto& [folder, stage] : stages) {
    if (::rename(stage->fresh().c_str(), stage->ready().c_str()) != 0)
      fail_with_errno(folder, "write");
  }
  for (auto move = moves.begin(); move != moves.end(); ++move) {
    if (::rename(move->from.c_str(), move->to.c_str()) == 0) continue;
    const int cause = errno;
    for (auto done = moves.begin(); done != move; ++done) {
      done->is_new ? ::unlink(done->to.c_str()) : ::rename(done->backup.c_str(), done->to.c_str());
    }
    errno = cause;
    fail_with_errno(move->to, "write");
  }
  for (const auto& entry : stages) sync_folder(entry.first);
}

void check_writable(const fs::path& path, std::uint64_t bytes) {
  StagedFiles().add(path, "\n");  // An empty file would fit on a full disk.
  std::error_code unknown;
  const fs::space_info space = fs::space(folder_of(replaceable_target(path)), unknown);
  constexpr double megabyte = 1e6;
  if (space.capacity > 0 && bytes > space.available) {
    fail(path, "cannot write: it needs {:.1f} MB, and its disk has {:.1f} MB free",
         bytes / megabyte, space.available / megabyte);
  }
  if (rlimit limit{}; ::getrlimit(RLIMIT_FSIZE, &limit) == 0 && bytes > limit.rlim_cur) {
    fail(path, "cannot write: it needs {:.1f} MB, and files are limited to {:.1f} MB (ulimit -f)",
         bytes / megabyte, limit.rlim_cur / megabyte);
  }
}

void write_file(const fs::path& path, std::string_view contents) {
  StagedFiles files;
  files.add(path, contents);
  files.commit();
}

}  // namespace mipgrad::scene
