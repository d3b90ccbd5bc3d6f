#include "scatter_add/cpu/sums.h"

#include "common/copy.h"
#include "runtime/parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "scatter_add/cpu/sums.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "common/cpu/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mipgrad::cpu::HWY_NAMESPACE {

/// Leaves the total in the first copy, and in `target` unless that is null.
void deliver_range(const View& sums, int copies, std::int64_t copy_stride, const View* target,
                   Write write, std::int64_t begin, std::int64_t end) {
  const auto deliver = [&]<class Real>(Real* first) HWY_ATTR {
    for (int copy = 1; copy < copies; ++copy) {
      add_scaled(first + copy * copy_stride, Real(1), end - begin, first);
    }
    if (target == nullptr) return;
    with_storage_for<Real>(target->dtype, [&]<class T>(T) HWY_ATTR {
      put_run(first, end - begin, target->as<T>() + begin, write);
    });
  };
  if (sums.dtype == DType::float64) return deliver(sums.as<double>() + begin);
  deliver(sums.as<float>() + begin);
}

}  // namespace mipgrad::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mipgrad::cpu {

HWY_EXPORT(deliver_range);

void deliver_sums(const Context& context, const View& sums, int copies, std::int64_t copy_stride,
                  const View& target, Write write) {
  const bool in_runs = target.is_contiguous() && arithmetic_dtype(target.dtype) == sums.dtype;
  parallel_ranges(context, sums.elements(), 1 << 15, [&](std::int64_t begin, std::int64_t end) {
    HWY_DYNAMIC_DISPATCH(deliver_range)
    (sums, copies, copy_stride, in_runs ? &target : nullptr, write, begin, end);
  });
  if (!in_runs) kernels::copy(context, sums, target, write);
}

}  // namespace mipgrad::cpu
#endif
