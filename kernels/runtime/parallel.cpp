#include "runtime/parallel.h"

#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

namespace mipgrad {

void run_ranges(const Context& context, std::int64_t count, std::int64_t grain,
                RangeFunction function, const void* closure) {
  if (count <= 0) return;
  if (count <= grain || context.threads() == 1) return function(closure, 0, count);
  const auto run = [&] {
    using Range = tbb::blocked_range<std::int64_t>;
    tbb::parallel_for(Range(0, count, std::max<std::int64_t>(grain, 1)),
                      [&](const Range& range) { function(closure, range.begin(), range.end()); });
  };
  if (context.is_cuda() || context.resources() == nullptr) return run();
  static_cast<tbb::task_arena*>(context.resources())->execute(run);
}

}  // namespace mipgrad
