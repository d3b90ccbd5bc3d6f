// Host threads, without oneTBB's headers.
#pragma once

#include <mipgrad/context.h>

#include <cstdint>

namespace mipgrad {

using RangeFunction = void (*)(const void* closure, std::int64_t begin, std::int64_t end);

void run_ranges(const Context& context, std::int64_t count, std::int64_t grain,
                RangeFunction function, const void* closure);

/// Calls body(begin, end) on ranges that cover [0, count), on up to context.threads() host threads.
/// A job of `grain` items or fewer stays on the calling thread. Exceptions reach the caller.
template <class Body>
void parallel_ranges(const Context& context, std::int64_t count, std::int64_t grain,
                     const Body& body) {
  const RangeFunction call = [](const void* closure, std::int64_t begin, std::int64_t end) {
    (*static_cast<const Body*>(closure))(begin, end);
  };
  run_ranges(context, count, grain, call, &body);
}

constexpr std::int64_t divide_up(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }

}  // namespace mipgrad
