#include <mipgrad/scene/files.h>
#include <runtime/large_vector.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "descriptor.h"

namespace mipgrad::scene {

std::string read_file(const fs::path& path) {
  const Descriptor file(path, O_RDONLY);
  struct stat status {};
  if (!file.is_open() || ::fstat(file.get(), &status) != 0) fail_with_errno(path, "read");
  // A pipe has no size. The spare byte lets the read that finds the end go without growing.
  std::string contents;
  assign_large(contents, status.st_size + 1);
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
  const Descriptor file(path, O_RDONLY | O_NONBLOCK);  // Opening a pipe would wait for a writer.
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

}  // namespace mipgrad::scene
