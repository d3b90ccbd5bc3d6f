#include "platform/machine.h"

#include <malloc.h>
#include <windows.h>
// It needs windows.h first.
#include <psapi.h>

#include <mutex>

namespace mipgrad::platform {
namespace {

PROCESS_MEMORY_COUNTERS own_memory() {
  PROCESS_MEMORY_COUNTERS counters{};
  ::K32GetProcessMemoryInfo(::GetCurrentProcess(), &counters, sizeof counters);
  return counters;
}

}  // namespace

HostMemory host_memory(const std::filesystem::path& /*root*/) {
  static std::mutex mutex;  // Wine caches its answer without a lock.
  const std::scoped_lock lock(mutex);
  MEMORYSTATUSEX system{};
  system.dwLength = sizeof system;
  ::GlobalMemoryStatusEx(&system);
  return {static_cast<std::int64_t>(own_memory().WorkingSetSize),
          static_cast<std::int64_t>(system.ullAvailPhys),
          static_cast<std::int64_t>(system.ullTotalPageFile)};
}

std::int64_t peak_resident_memory() {
  return static_cast<std::int64_t>(own_memory().PeakWorkingSetSize);
}

bool reset_peak_resident_memory() { return false; }

void return_freed_memory() { ::_heapmin(); }

std::int64_t free_disk_space(const std::filesystem::path& folder) {
  ULARGE_INTEGER bytes{};
  ::GetDiskFreeSpaceExW(folder.c_str(), &bytes, nullptr, nullptr);
  return static_cast<std::int64_t>(bytes.QuadPart);
}

}  // namespace mipgrad::platform
