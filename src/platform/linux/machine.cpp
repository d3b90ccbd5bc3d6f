#include "platform/machine.h"

#include <linux/magic.h>
#include <malloc.h>
#include <sys/vfs.h>

#include <algorithm>
#include <fstream>

#include "kernel_files.h"
#include "platform/control_groups.h"

namespace mipgrad::platform {

constexpr std::int64_t kKiB = 1024;

HostMemory host_memory(const std::filesystem::path& root) {
  const auto system = [&](std::string_view key) {
    return number_after(root / "proc/meminfo", key) * kKiB;
  };
  const std::int64_t resident = number_after(root / "proc/self/status", "VmRSS:") * kKiB;
  const MemoryQuota quota = memory_quota(root);
  return {resident, std::min({system("MemAvailable:"), quota.left, quota.limit - resident}),
          std::min(system("MemTotal:") + system("SwapTotal:"), quota.limit)};
}

std::int64_t peak_resident_memory() { return number_after("/proc/self/status", "VmHWM:") * kKiB; }

bool reset_peak_resident_memory() {
  return static_cast<bool>(std::ofstream("/proc/self/clear_refs") << "5" << std::flush);
}

void return_freed_memory() { ::malloc_trim(0); }

std::int64_t free_disk_space(const std::filesystem::path& folder) {
  struct statfs status {};
  if (::statfs(folder.c_str(), &status) != 0 || status.f_type == TMPFS_MAGIC) return 0;
  // Blocks are counted in f_frsize. f_bsize is the best size of a transfer, 1 MiB on virtiofs.
  return static_cast<std::int64_t>(status.f_bavail * status.f_frsize);
}

}  // namespace mipgrad::platform
