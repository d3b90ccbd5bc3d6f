// Windows gives large pages only to accounts with a special right, and never to memory in use.
#include "platform/pages.h"

namespace mipgrad::platform {

std::span<char> prefer_huge_pages(void* /*first*/, std::size_t /*bytes*/) { return {}; }

void populate(std::span<char> /*pages*/) {}

}  // namespace mipgrad::platform
