// A container's limits: the tightest of this process's control groups and those above them, in
// either version. `root` is the folder that holds proc/ and sys/.
#pragma once

#include <cstdint>
#include <filesystem>

namespace mipgrad::platform {

/// In cores, rounded up. INT_MAX if there is none.
int cpu_quota(const std::filesystem::path& root = "/");

/// In bytes. Both are INT64_MAX, or close to it, if there is no limit.
struct MemoryQuota {
  std::int64_t limit = INT64_MAX;
  std::int64_t left = INT64_MAX;  ///< Cached files don't count against it, since they give way.
};

MemoryQuota memory_quota(const std::filesystem::path& root = "/");

}  // namespace mipgrad::platform
