// What this machine has to offer. Sizes are in bytes.
#pragma once

#include <cstdint>
#include <filesystem>

namespace mipgrad::platform {

struct HostMemory {
  std::int64_t resident;   ///< This process's, now.
  std::int64_t available;  ///< Beyond that, without swapping or passing a container's limit.
  std::int64_t total;      ///< With swap, or the container's limit.
};

/// On Linux, `root` is the folder that holds proc/ and sys/.
HostMemory host_memory(const std::filesystem::path& root = "/");

/// The most that this process has held at once.
std::int64_t peak_resident_memory();
/// Counts that from now on. False where the system doesn't allow it.
bool reset_peak_resident_memory();

/// Hands freed memory back to the system, where it would otherwise count as resident.
void return_freed_memory();

/// 0 for a folder that is missing, or is itself held in memory.
std::int64_t free_disk_space(const std::filesystem::path& folder);

}  // namespace mipgrad::platform
