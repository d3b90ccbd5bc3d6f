#pragma once

#include <mipgrad/context.h>

#include <filesystem>
#include <mutex>
#include <span>

namespace mipgrad::fit {

/// A file without a name, so that nothing is left of it however the process ends. It is made by the
/// first write. Several threads may use different parts of it at once.
class ScratchFile {
 public:
  explicit ScratchFile(std::filesystem::path folder) : folder_(std::move(folder)) {}
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;
  ~ScratchFile();

  /// Returns false if the disk won't take it.
  bool write(std::int64_t offset, std::span<const std::byte> bytes);
  void read(const Context& context, std::int64_t offset, std::span<std::byte> bytes) const;

 private:
  std::filesystem::path folder_;
  std::once_flag opened_;
  int descriptor_ = -1;
};

}  // namespace mipgrad::fit
