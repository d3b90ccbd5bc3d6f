#include "platform/files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "last_error.h"

namespace mipgrad::platform {
namespace {

namespace fs = std::filesystem;
using Status = struct stat;

constexpr std::size_t kWriteBackBytes = 8 << 20;

int open_file(const fs::path& path, int flags) {
  return ::open(path.c_str(), flags | O_CLOEXEC, 0666);
}

Status status_for_reading(const Descriptor& file, const fs::path& path) {
  Status status{};
  if (!file.is_open() || ::fstat(file.get(), &status) != 0)
    throw_file_error(path, "read", last_error());
  return status;
}

int open_nameless(const fs::path& folder) {
  std::string name = folder / ".mipgrad-scratch-XXXXXX";
  const int file = ::mkostemp(name.data(), O_CLOEXEC);
  if (file >= 0) ::unlink(name.c_str());
  return file;
}

FileLock::Outcome try_lock(const Descriptor& file, const fs::path& path) {
  using enum FileLock::Outcome;
  Status locked{}, named{};
  if (!file.is_open() || ::flock(file.get(), LOCK_EX | LOCK_NB) != 0 ||
      ::fstat(file.get(), &locked) != 0 || ::stat(path.c_str(), &named) != 0) {
    return errno == EWOULDBLOCK || errno == ENOENT ? lost : unavailable;
  }
  return locked.st_ino == named.st_ino ? held : lost;
}

}  // namespace

Descriptor::~Descriptor() {
  if (is_open()) ::close(value_);
}

InputFile::InputFile(fs::path path)
    : path_(std::move(path)),
      file_(open_file(path_, O_RDONLY)),
      size_(status_for_reading(file_, path_).st_size) {}

std::size_t InputFile::read(std::span<char> bytes) {
  for (;;) {
    const ssize_t count = ::read(file_.get(), bytes.data(), bytes.size());
    if (count >= 0) return count;
    if (errno != EINTR) throw_file_error(path_, "read", last_error());
  }
}

MappedFile::MappedFile(const fs::path& path) {
  // Opening a pipe would wait for a writer.
  const Descriptor file(open_file(path, O_RDONLY | O_NONBLOCK));
  const Status status = status_for_reading(file, path);
  if (!S_ISREG(status.st_mode)) throw_file_error(path, "cannot read: it is not an ordinary file");
  if (status.st_size == 0) return;
  void* const start = ::mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, file.get(), 0);
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  if (start == MAP_FAILED) throw_file_error(path, "read", last_error());
  contents_ = std::string_view(static_cast<const char*>(start), status.st_size);
}

MappedFile::~MappedFile() {
  if (!contents_.empty()) ::munmap(const_cast<char*>(contents_.data()), contents_.size());
}

OutputFile::OutputFile(const fs::path& path, fs::path target)
    : target_(std::move(target)), file_(open_file(path, O_WRONLY | O_CREAT | O_EXCL)) {
  if (!file_.is_open()) throw_file_error(target_, "write", last_error());
  if (Status old{}; ::stat(target_.c_str(), &old) == 0) ::fchmod(file_.get(), old.st_mode);
}

void OutputFile::finish() {
  write(pending_);
  // Some file systems report a full disk only here.
  if (::fsync(file_.get()) != 0 && errno != EINVAL)
    throw_file_error(target_, "write", last_error());
}

void OutputFile::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count =
        ::write(file_.get(), bytes.data(), std::min(bytes.size(), kWriteBackBytes));
    if (count < 0 && errno == EINTR) continue;
    if (count == 0) errno = ENOSPC;
    if (count <= 0) throw_file_error(target_, "write", last_error());
    bytes.remove_prefix(count);
    written_ += count;
    if (written_ - written_back_ < kWriteBackBytes) continue;
    // The disk works while the rest is made, which leaves fsync() little to wait for.
    ::sync_file_range(file_.get(), written_back_, 0, SYNC_FILE_RANGE_WRITE);
    written_back_ = written_;
  }
}

NamelessFile::NamelessFile(fs::path folder)
    : folder_(std::move(folder)), file_(open_nameless(folder_)) {}

bool NamelessFile::write(std::int64_t offset, std::span<const std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = ::pwrite(file_.get(), bytes.data(), bytes.size(), offset);
    if (count <= 0) return false;
    bytes = bytes.subspan(count);
    offset += count;
  }
  return true;
}

void NamelessFile::read(std::int64_t offset, std::span<std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = ::pread(file_.get(), bytes.data(), bytes.size(), offset);
    if (count == 0) errno = EIO;
    if (count <= 0) throw_file_error(folder_, "read the scratch file", last_error());
    bytes = bytes.subspan(count);
    offset += count;
  }
}

FileLock::FileLock(const fs::path& path)
    : file_(open_file(path, O_RDWR | O_CREAT | O_NOFOLLOW)), outcome_(try_lock(file_, path)) {}

}  // namespace mipgrad::platform
