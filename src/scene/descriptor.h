#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

#include "input.h"

namespace mipgrad::scene {

/// Throws "FILE: cannot ACTION: " and the meaning of errno.
[[noreturn]] inline void fail_with_errno(const fs::path& file, const char* action) {
  fail(file, "cannot {}: {}", action, std::generic_category().message(errno));
}

/// An open file, which closes itself.
class Descriptor {
 public:
  Descriptor(const fs::path& path, int flags)
      : value_(::open(path.c_str(), flags | O_CLOEXEC, 0666)) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { close(); }

  bool is_open() const { return value_ >= 0; }
  int get() const { return value_; }
  void close() {
    if (is_open()) ::close(value_);
    value_ = -1;
  }

 private:
  int value_;
};

}  // namespace mipgrad::scene
