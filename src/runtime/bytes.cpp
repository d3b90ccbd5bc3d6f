#include "runtime/bytes.h"

#include <cstring>

#include "runtime/cuda_device.h"
#include "runtime/parallel.h"

namespace mipgrad {

constexpr std::int64_t kBytesPerTask = 1 << 20;

void copy_bytes(const Context& context, void* target, const void* source, std::int64_t bytes) {
  if (bytes == 0) return;
  if (context.is_cuda()) return cuda::copy_async(context, target, source, bytes);
  parallel_ranges(context, bytes, kBytesPerTask, [&](std::int64_t begin, std::int64_t end) {
    std::memcpy(static_cast<char*>(target) + begin, static_cast<const char*>(source) + begin,
                end - begin);
  });
}

void fill_bytes(const Context& context, void* target, std::uint8_t value, std::int64_t bytes) {
  if (bytes == 0) return;
  if (context.is_cuda()) return cuda::fill_async(context, target, value, bytes);
  parallel_ranges(context, bytes, kBytesPerTask, [&](std::int64_t begin, std::int64_t end) {
    std::memset(static_cast<char*>(target) + begin, value, end - begin);
  });
}

}  // namespace mipgrad
