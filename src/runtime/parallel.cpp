#include "runtime/parallel.h"

#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include <future>
#include <vector>

#include "cores.h"

namespace mipgrad {
namespace {

#if defined(__SANITIZE_THREAD__)
#define MIPGRAD_THREAD_SANITIZER true
#elif defined(__has_feature)
#define MIPGRAD_THREAD_SANITIZER __has_feature(thread_sanitizer)
#else
#define MIPGRAD_THREAD_SANITIZER false
#endif

/// ThreadSanitizer can't see how a prebuilt oneTBB hands work over, but it knows threads that start
/// and join. Neighbouring ranges always go to different ones, with nothing to order them, so it
/// finds a race between ranges however they happen to be timed.
void run_on_new_threads(std::int64_t count, std::int64_t grain, RangeFunction function,
                        const void* closure) {
  constexpr int kThreads = 3, kMostRanges = 64;
  const std::int64_t size = std::max(grain, divide_up(count, kMostRanges));
  std::vector<std::future<void>> threads;
  for (std::int64_t first = 0; first < std::min(count, kThreads * size); first += size) {
    threads.push_back(std::async(std::launch::async, [=] {
      for (std::int64_t begin = first; begin < count; begin += kThreads * size)
        function(closure, begin, std::min(begin + size, count));
    }));
  }
  for (std::future<void>& thread : threads) thread.get();
}

}  // namespace

void run_ranges(const Context& context, std::int64_t count, std::int64_t grain,
                RangeFunction function, const void* closure) {
  if (count <= 0) return;
  if (count <= grain || context.threads() == 1) return function(closure, 0, count);
  if (MIPGRAD_THREAD_SANITIZER) return run_on_new_threads(count, grain, function, closure);
  const auto run = [&] {
    using Range = tbb::blocked_range<std::int64_t>;
    tbb::parallel_for(Range(0, count, std::max<std::int64_t>(grain, 1)),
                      [&](const Range& range) { function(closure, range.begin(), range.end()); });
  };
  auto* const own =
      context.is_cuda() ? nullptr : static_cast<tbb::task_arena*>(context.resources());
  tbb::task_arena* const arena = own != nullptr ? own : arena_within_quota();
  if (arena == nullptr) return run();
  arena->execute(run);
}

}  // namespace mipgrad
