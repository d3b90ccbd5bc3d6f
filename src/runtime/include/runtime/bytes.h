// Runs of bytes on a context's device.
#pragma once

#include <mipgrad/context.h>

#include <cstdint>

namespace mipgrad {

void copy_bytes(const Context& context, void* target, const void* source, std::int64_t bytes);
void fill_bytes(const Context& context, void* target, std::uint8_t value, std::int64_t bytes);

inline void clear_bytes(const Context& context, void* target, std::int64_t bytes) {
  fill_bytes(context, target, 0, bytes);
}

}  // namespace mipgrad
