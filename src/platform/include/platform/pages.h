// Huge pages. Without them, the first use of a large array costs more in page faults than in work,
// and reading a texture at random costs a TLB miss for most texels.
#pragma once

#include <cstddef>
#include <memory>
#include <span>

namespace mipgrad::platform {

inline constexpr std::size_t kHugePageBytes = 2 << 20;

/// Asks that the whole huge pages within this memory be such, and returns them.
std::span<char> prefer_huge_pages(void* first, std::size_t bytes);

/// Has the system clear and map whole pages now, rather than at their first use.
void populate(std::span<char> pages);

/// Uninitialized memory, aligned to 64 bytes, and in huge pages if it is large.
std::shared_ptr<void> allocate(std::size_t bytes);

}  // namespace mipgrad::platform
