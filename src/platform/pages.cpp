#include "platform/pages.h"

#include <new>

namespace mipgrad::platform {

std::shared_ptr<void> allocate(std::size_t bytes) {
  const bool large = bytes >= 2 * kHugePageBytes;
  const std::align_val_t alignment{large ? kHugePageBytes : 64};
  void* memory = ::operator new(bytes, alignment);
  if (large) prefer_huge_pages(memory, bytes);
  return {memory, [alignment](void* block) { ::operator delete(block, alignment); }};
}

}  // namespace mipgrad::platform
