#include "platform/pages.h"

#include <sys/mman.h>

#include <cstdint>
#include <new>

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

std::shared_ptr<void> allocate(std::size_t bytes) {
  const bool large = bytes >= 2 * kHugePageBytes;
  const std::align_val_t alignment{large ? kHugePageBytes : 64};
  void* memory = ::operator new(bytes, alignment);
  if (large) prefer_huge_pages(memory, bytes);
  return {memory, [alignment](void* block) { ::operator delete(block, alignment); }};
}

}  // namespace mipgrad::platform
