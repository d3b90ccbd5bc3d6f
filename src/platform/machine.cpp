#include "platform/machine.h"

#include <linux/magic.h>
#include <malloc.h>
#include <sys/vfs.h>

#include <algorithm>
#include <fstream>
#include <string>

namespace mipgrad::platform {
namespace {

namespace fs = std::filesystem;

/// From a line such as "MemTotal:  8000 kB".
std::int64_t bytes_after(const char* file, std::string_view key) {
  std::ifstream lines(file);
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(key)) return std::stoll(line.substr(key.size())) * 1024;
  }
  return 0;
}

/// The lowest limit of this process's control groups and those above them, in either version.
std::int64_t container_limit() {
  std::int64_t lowest = INT64_MAX;
  std::ifstream lines("/proc/self/cgroup");
  for (std::string line; std::getline(lines, line);) {
    const bool unified = line.starts_with("0::");
    if (!unified && line.find(":memory:") == std::string::npos) continue;
    const fs::path root = unified ? "/sys/fs/cgroup" : "/sys/fs/cgroup/memory";
    for (fs::path group = line.substr(line.find('/') + 1);; group = group.parent_path()) {
      std::ifstream file(root / group / (unified ? "memory.max" : "memory.limit_in_bytes"));
      if (std::int64_t limit = 0; file >> limit) lowest = std::min(lowest, limit);
      if (group.empty()) break;
    }
  }
  return lowest;
}

}  // namespace

HostMemory host_memory() {
  const auto system = [](std::string_view key) { return bytes_after("/proc/meminfo", key); };
  const std::int64_t resident = bytes_after("/proc/self/status", "VmRSS:");
  const std::int64_t limit = container_limit();
  return {resident, std::min(system("MemAvailable:"), limit - resident),
          std::min(system("MemTotal:") + system("SwapTotal:"), limit)};
}

void return_freed_memory() { ::malloc_trim(0); }

std::int64_t free_disk_space(const fs::path& folder) {
  struct statfs status {};
  if (::statfs(folder.c_str(), &status) != 0 || status.f_type == TMPFS_MAGIC) return 0;
  return static_cast<std::int64_t>(status.f_bavail * status.f_bsize);
}

}  // namespace mipgrad::platform
