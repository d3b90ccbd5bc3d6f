#include "platform/pages.h"

#include <sys/mman.h>

#include <cstdint>

namespace mipgrad::platform {

std::span<char> prefer_huge_pages(void* first, std::size_t bytes) {
  const std::size_t skipped = -reinterpret_cast<std::uintptr_t>(first) % kHugePageBytes;
  if (bytes < skipped + kHugePageBytes) return {};
  const std::span pages(static_cast<char*>(first) + skipped,
                        (bytes - skipped) / kHugePageBytes * kHugePageBytes);
  ::madvise(pages.data(), pages.size(), MADV_HUGEPAGE);
  return pages;
}

void populate(std::span<char> pages) {
  constexpr int kPopulateWrite = 23;  // MADV_POPULATE_WRITE, which older C libraries don't name.
  ::madvise(pages.data(), pages.size(), kPopulateWrite);
}

}  // namespace mipgrad::platform
