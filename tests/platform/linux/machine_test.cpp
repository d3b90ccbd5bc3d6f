// A machine's limits, from /proc and /sys as each kind of container shows them.
#include "platform/machine.h"

#include <gtest/gtest.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include <climits>
#include <fstream>
#include <optional>
#include <random>

#include "platform/control_groups.h"

namespace {
std::optional<struct statfs> mock_file_system;
}

// The linker sends the library's calls of statfs here.
extern "C" int __real_statfs(const char* path, struct statfs* status);
extern "C" int __wrap_statfs(const char* path, struct statfs* status) {
  if (!mock_file_system) return __real_statfs(path, status);
  *status = *mock_file_system;
  return 0;
}

namespace mipgrad::platform {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t kGiB = 1 << 30;

std::string gib(int count) { return std::to_string(count * kGiB) + "\n"; }

/// A host with 64 GiB, of which 60 are available, and a process that holds 1.
class MachineTest : public ::testing::Test {
 protected:
  MachineTest() {
    put("proc/meminfo", "MemTotal: 67108864 kB\nMemAvailable: 62914560 kB\nSwapTotal: 0 kB\n");
    put("proc/self/status", "Name:\ttest\nVmRSS:\t 1048576 kB\n");
  }
  ~MachineTest() override {
    mock_file_system.reset();
    fs::remove_all(root);
  }

  void put(const std::string& name, const std::string& text) const {
    fs::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text;
  }

  const fs::path root =
      fs::temp_directory_path() / ("mipgrad machine " + std::to_string(std::random_device()()));
};

TEST_F(MachineTest, WithoutLimitsTheHostCounts) {
  EXPECT_EQ(cpu_quota(root), INT_MAX);
  put("proc/self/cgroup", "3:cpu,cpuacct:/\n2:memory:/\n0::/job\n");
  put("sys/fs/cgroup/job/cpu.max", "max 100000\n");
  put("sys/fs/cgroup/job/memory.max", "max\n");
  put("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  put("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  put("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
  EXPECT_EQ(cpu_quota(root), INT_MAX);
  EXPECT_EQ(host_memory(root).resident, kGiB);
  EXPECT_EQ(host_memory(root).available, 60 * kGiB);
  EXPECT_EQ(host_memory(root).total, 64 * kGiB);
}

TEST_F(MachineTest, TheTightestCpuQuotaCountsRoundedUp) {
  put("proc/self/cgroup", "0::/pod/job\n");
  put("sys/fs/cgroup/pod/job/cpu.max", "400000 100000\n");
  EXPECT_EQ(cpu_quota(root), 4);
  put("sys/fs/cgroup/pod/cpu.max", "125000 50000\n");
  EXPECT_EQ(cpu_quota(root), 3);
  put("sys/fs/cgroup/cpu.max", "10000 100000\n");
  EXPECT_EQ(cpu_quota(root), 1);
}

TEST_F(MachineTest, AVersion1ContainerSeesItsGroupAsTheTopOne) {
  put("proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/docker/a\n3:memory:/docker/a\n");
  put("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "400000\n");
  put("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  put("sys/fs/cgroup/cpu/other/cpu.cfs_quota_us", "100000\n");
  put("sys/fs/cgroup/cpu/other/cpu.cfs_period_us", "100000\n");
  put("sys/fs/cgroup/memory/memory.limit_in_bytes", gib(16));
  put("sys/fs/cgroup/memory/memory.usage_in_bytes", gib(15));
  put("sys/fs/cgroup/memory/memory.stat",
      "inactive_file 0\ntotal_inactive_file " + gib(2) + "total_active_file " + gib(1));
  EXPECT_EQ(cpu_quota(root), 4);
  EXPECT_EQ(host_memory(root).available, 4 * kGiB);
  EXPECT_EQ(host_memory(root).total, 16 * kGiB);
}

TEST_F(MachineTest, MemoryInUseIsNotAvailableUnlessItIsCachedFiles) {
  put("proc/self/cgroup", "0::/pod/job\n");
  put("sys/fs/cgroup/pod/job/memory.max", gib(16));
  put("sys/fs/cgroup/pod/job/memory.current", gib(14));
  EXPECT_EQ(host_memory(root).available, 2 * kGiB);
  put("sys/fs/cgroup/pod/job/memory.stat",
      "file " + gib(9) + "shmem " + gib(4) + "inactive_file " + gib(3) + "active_file " + gib(2));
  EXPECT_EQ(host_memory(root).available, 7 * kGiB);

  put("sys/fs/cgroup/pod/memory.max", gib(32));
  put("sys/fs/cgroup/pod/memory.current", gib(29));
  EXPECT_EQ(host_memory(root).available, 3 * kGiB);
  put("sys/fs/cgroup/pod/memory.current", gib(33));
  EXPECT_EQ(host_memory(root).available, 0);
  EXPECT_EQ(host_memory(root).total, 16 * kGiB);
}

TEST_F(MachineTest, FreeDiskSpaceCountsInFragments) {
  EXPECT_EQ(free_disk_space(root / "missing"), 0);
  struct statfs& virtiofs = mock_file_system.emplace();
  virtiofs.f_type = FUSE_SUPER_MAGIC;
  virtiofs.f_bsize = 1 << 20;
  virtiofs.f_frsize = 4096;
  virtiofs.f_bavail = 1000;
  EXPECT_EQ(free_disk_space(root), 4096000);
  mock_file_system->f_type = TMPFS_MAGIC;
  EXPECT_EQ(free_disk_space(root), 0);
}

}  // namespace
}  // namespace mipgrad::platform
