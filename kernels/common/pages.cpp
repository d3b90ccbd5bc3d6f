#include "common/pages.h"

#include "common/copy.h"
#include "common/dispatch.h"
#include "runtime/for_each.h"

namespace mipgrad::kernels {
namespace {

template <class T>
struct CopyPage {
  const RealOf<T>* source;  // Null stands for zeros.
  PagedTargets<T> targets;
  Write write;

  MIPGRAD_INLINE void operator()(std::int64_t item) const {
    const std::int64_t first = first_element(item);
    math::Values<RealOf<T>, 4> quads[kRunsPerPage] = {};
    MIPGRAD_UNROLL
    for (int run = 0; run < kRunsPerPage; ++run) {
      if (source != nullptr) quads[run] = load_packed<4>(source + first + 4 * kLanes * run);
    }
    targets.put_page(first, quads, write);
  }
};

void copy_pages(const Context& context, const void* source, std::span<const View> targets,
                Write write) {
  with_storage_type(targets[0].dtype, [&]<class T>(T) {
    for_each(context, items_of(paged_elements(targets)),
             CopyPage<T>{static_cast<const RealOf<T>*>(source), PagedTargets<T>(targets), write});
  });
}

}  // namespace

bool can_be_paged(std::span<const View> levels, DType real) {
  return std::all_of(levels.begin(), levels.end(), [&](const View& level) {
    return level.is_contiguous() && level.dtype == levels[0].dtype &&
           arithmetic_dtype(level.dtype) == real;
  });
}

std::vector<View> paged_views(void* memory, DType real, std::span<const View> levels) {
  std::vector<View> views;
  for (const View& level : levels) {
    views.emplace_back(memory, real, level.shape);
    memory = static_cast<char*>(memory) + paged_elements({&level, 1}) * size_of(real);
  }
  return views;
}

PagedSums::PagedSums(const Context& context, DType real, std::span<const View> targets, int copies)
    : targets_(targets),
      memory_(context.allocate(copies * paged_elements(targets) * size_of(real))),
      whole_(memory_.get(), real, {copies * paged_elements(targets)}),
      views_(paged_views(memory_.get(), real, targets)) {}

void PagedSums::deliver(const Context& context, Write write) const {
  if (context.is_cuda() && can_be_paged(targets_, whole_.dtype)) {
    return copy_pages(context, whole_.data, targets_, write);
  }
  for (std::size_t i = 0; i < views_.size(); ++i) copy(context, views_[i], targets_[i], write);
}

void clear_all(const Context& context, std::span<const View> levels) {
  if (context.is_cuda() && levels.size() > 1 &&
      can_be_paged(levels, arithmetic_dtype(levels[0].dtype))) {
    return copy_pages(context, nullptr, levels, Write::overwrite);
  }
  for (const View& level : levels) clear(context, level);
}

}  // namespace mipgrad::kernels
