// After the Linux kernel's admin guide: cgroup-v2, cgroup-v1/memory and scheduler/sched-bwc.
#include "platform/control_groups.h"

#include <algorithm>
#include <climits>
#include <fstream>
#include <string>
#include <vector>

#include "kernel_files.h"

namespace mipgrad::platform {
namespace {

namespace fs = std::filesystem;

struct Group {
  fs::path folder;
  bool unified;  ///< Version 2.
};

/// From lines such as "0::/a/b" and "4:cpu,cpuacct:/a/b". A container may see its own group
/// mounted as the top one, and then only that folder exists.
std::vector<Group> groups_with(const std::string& controller, const fs::path& root) {
  std::vector<Group> groups;
  std::ifstream lines(root / "proc/self/cgroup");
  for (std::string line; std::getline(lines, line);) {
    const std::size_t first = line.find(':') + 1, second = line.find(":/", first);
    if (second == std::string::npos) continue;
    const std::string controllers = line.substr(first, second - first);
    const bool unified = controllers.empty();
    if (!unified && (',' + controllers + ',').find(',' + controller + ',') == std::string::npos) {
      continue;
    }
    const fs::path mount = root / "sys/fs/cgroup" / (unified ? "" : controller);
    for (fs::path group = line.substr(second + 2);; group = group.parent_path()) {
      groups.push_back({mount / group, unified});
      if (!group.has_relative_path()) break;
    }
  }
  return groups;
}

/// -1 for a missing file or "max", which is also how version 1 spells "no quota".
std::int64_t number_in(const fs::path& file) {
  std::int64_t number = 0;
  return std::ifstream(file) >> number ? number : -1;
}

std::int64_t memory_in_use(const Group& group) {
  const fs::path statistics = group.folder / "memory.stat";
  const std::string with_children = group.unified ? "" : "total_";
  const std::int64_t cached = number_after(statistics, with_children + "active_file ") +
                              number_after(statistics, with_children + "inactive_file ");
  const char* const usage = group.unified ? "memory.current" : "memory.usage_in_bytes";
  return std::max<std::int64_t>(number_in(group.folder / usage) - cached, 0);
}

}  // namespace

int cpu_quota(const fs::path& root) {
  std::int64_t cores = INT_MAX;
  for (const auto& [folder, unified] : groups_with("cpu", root)) {
    std::int64_t quota = 0, period = 0;
    if (unified) {
      std::ifstream(folder / "cpu.max") >> quota >> period;
    } else {
      quota = number_in(folder / "cpu.cfs_quota_us");
      period = number_in(folder / "cpu.cfs_period_us");
    }
    if (quota > 0 && period > 0) cores = std::min(cores, (quota + period - 1) / period);
  }
  return static_cast<int>(cores);
}

MemoryQuota memory_quota(const fs::path& root) {
  MemoryQuota quota;
  for (const Group& group : groups_with("memory", root)) {
    const std::int64_t limit =
        number_in(group.folder / (group.unified ? "memory.max" : "memory.limit_in_bytes"));
    if (limit < 0) continue;
    quota.limit = std::min(quota.limit, limit);
    quota.left = std::clamp<std::int64_t>(limit - memory_in_use(group), 0, quota.left);
  }
  return quota;
}

}  // namespace mipgrad::platform
