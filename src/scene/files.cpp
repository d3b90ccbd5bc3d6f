#include <fcntl.h>
#include <mipgrad/scene/files.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <random>

#include "input.h"

namespace mipgrad::scene {
namespace {

/// Throws "FILE: cannot ACTION: " and the meaning of errno.
[[noreturn]] void fail_with_errno(const fs::path& file, const char* action) {
  fail(file, "cannot {}: {}", action, std::generic_category().message(errno));
}

/// An open file, which closes itself.
class Descriptor {
 public:
  Descriptor(const fs::path& path, int flags)
      : value_(::open(path.c_str(), flags | O_CLOEXEC, 0666)) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (is_open()) ::close(value_);
  }

  bool is_open() const { return value_ >= 0; }
  int get() const { return value_; }

 private:
  int value_;
};

fs::path hidden_sibling(const fs::path& path) {
  std::random_device random;
  return path.parent_path() / fmt::format(".mipgrad-{:08x}{:08x}.tmp", random(), random());
}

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

}  // namespace

std::string read_file(const fs::path& path) {
  const Descriptor file(path, O_RDONLY);
  struct stat status {};
  if (!file.is_open() || ::fstat(file.get(), &status) != 0) fail_with_errno(path, "read");
  // A pipe has no size. The spare byte lets the read that finds the end go without growing.
  std::string contents(status.st_size + 1, '\0');
  for (std::size_t size = 0;;) {
    if (size == contents.size()) contents.resize(2 * size);
    const ssize_t count = ::read(file.get(), contents.data() + size, contents.size() - size);
    if (count < 0 && errno != EINTR) fail_with_errno(path, "read");
    if (count == 0) {
      contents.resize(size);
      return contents;
    }
    size += std::max<ssize_t>(count, 0);
  }
}

MappedFile::MappedFile(const fs::path& path) {
  const Descriptor file(path, O_RDONLY);
  struct stat status {};
  if (!file.is_open() || ::fstat(file.get(), &status) != 0) fail_with_errno(path, "read");
  if (!S_ISREG(status.st_mode)) fail(path, "cannot read: it is not an ordinary file");
  if (status.st_size == 0) return;
  void* const start = ::mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (start == MAP_FAILED) fail_with_errno(path, "read");  // NOLINT(performance-no-int-to-ptr)
  contents_ = std::string_view(static_cast<const char*>(start), status.st_size);
}

MappedFile::~MappedFile() {
  if (!contents_.empty()) ::munmap(const_cast<char*>(contents_.data()), contents_.size());
}

void check_writable(const fs::path& path) { StagedFiles().add(path, ""); }

StagedFiles::~StagedFiles() {
  for (const File& file : files_) ::unlink(file.staged.c_str());
}

void StagedFiles::add(const fs::path& path, std::string_view contents) {
  const fs::path target = replaceable_target(path), staged = hidden_sibling(target);
  const Descriptor file(staged, O_WRONLY | O_CREAT | O_EXCL);
  if (!file.is_open()) {
    if (errno == ENOENT) fail(path, "cannot write: its folder does not exist");
    fail_with_errno(path, "write");
  }
  files_.push_back({staged, target});
  if (struct stat old{}; ::stat(target.c_str(), &old) == 0) ::fchmod(file.get(), old.st_mode);
  if (contents.empty()) return;
  while (!contents.empty()) {
    const ssize_t count = ::write(file.get(), contents.data(), contents.size());
    if (count < 0 && errno != EINTR) fail_with_errno(path, "write");
    contents.remove_prefix(std::max<ssize_t>(count, 0));
  }
  // Some file systems report a full disk only here.
  if (::fsync(file.get()) != 0 && errno != EINVAL) fail_with_errno(path, "write");
}

void StagedFiles::commit() {
  // A second link to each old file lets the renames before a failed one be undone.
  StagedFiles old_files;
  std::vector<fs::path> new_files;
  for (const File& file : files_) {
    const fs::path backup = hidden_sibling(file.target);
    if (::link(file.target.c_str(), backup.c_str()) == 0) {
      old_files.files_.push_back({backup, file.target});
    } else if (errno == ENOENT) {
      new_files.push_back(file.target);
    }
    if (::rename(file.staged.c_str(), file.target.c_str()) == 0) continue;
    const int cause = errno;
    for (const File& old : old_files.files_) ::rename(old.staged.c_str(), old.target.c_str());
    for (const fs::path& path : new_files) ::unlink(path.c_str());
    errno = cause;
    fail_with_errno(file.target, "write");
  }
  files_.clear();
}

void write_file(const fs::path& path, std::string_view contents) {
  StagedFiles files;
  files.add(path, contents);
  files.commit();
}

}  // namespace mipgrad::scene
