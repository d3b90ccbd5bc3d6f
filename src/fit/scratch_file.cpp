#include "scratch_file.h"

#include <fcntl.h>
#include <mipgrad/error.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "runtime/parallel.h"

namespace mipgrad::fit {

ScratchFile::~ScratchFile() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

bool ScratchFile::write(std::int64_t offset, std::span<const std::byte> bytes) {
  std::call_once(opened_, [&] {
    std::string name = folder_ / ".mipgrad-scratch-XXXXXX";
    descriptor_ = ::mkostemp(name.data(), O_CLOEXEC);
    if (descriptor_ >= 0) ::unlink(name.c_str());
  });
  while (!bytes.empty()) {
    const ssize_t count = ::pwrite(descriptor_, bytes.data(), bytes.size(), offset);
    if (count <= 0) return false;
    bytes = bytes.subspan(count);
    offset += count;
  }
  return true;
}

void ScratchFile::read(const Context& context, std::int64_t offset,
                       std::span<std::byte> bytes) const {
  parallel_ranges(context, std::ssize(bytes), 1 << 20, [&](std::int64_t begin, std::int64_t end) {
    while (begin < end) {
      const ssize_t count = ::pread(descriptor_, &bytes[begin], end - begin, offset + begin);
      if (count <= 0) {
        throw Error(folder_.string() + ": cannot read the scratch file: " +
                    std::generic_category().message(count < 0 ? errno : EIO));
      }
      begin += count;
    }
  });
}

}  // namespace mipgrad::fit
