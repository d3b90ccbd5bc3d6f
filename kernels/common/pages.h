// A list of levels as one range of elements, so that a single launch serves them all: on a GPU, a
// launch for each small level would cost more than its work.
#pragma once

#include <mipgrad/context.h>

#include <span>
#include <vector>

#include "common/packed.h"
#include "common/volume.h"
#include "runtime/parallel.h"

namespace mipgrad::kernels {

/// Each level starts on a page. A warp takes a page, and each lane a quad from each run of it.
inline constexpr int kLanes = 32, kRunsPerPage = 4, kPage = 4 * kLanes * kRunsPerPage;
inline constexpr unsigned kAllRuns = (1 << kRunsPerPage) - 1;

inline std::int64_t paged_elements(std::span<const View> levels) {
  std::int64_t total = 0;
  for (const View& level : levels) total += divide_up(level.elements(), kPage) * kPage;
  return total;
}

inline std::int64_t items_of(std::int64_t elements) { return elements / kPage * kLanes; }
MIPGRAD_INLINE std::int64_t first_element(std::int64_t item) {
  return item / kLanes * kPage + item % kLanes * 4;
}

/// Whether the levels are dense, and of one type whose arithmetic type is `real`.
bool can_be_paged(std::span<const View> levels, DType real);

/// Dense views of `real` in `memory`, with the levels' shapes and pages.
std::vector<View> paged_views(void* memory, DType real, std::span<const View> levels);

template <class T>
class PagedTargets {
 public:
  explicit PagedTargets(std::span<const View> levels) {
    for (std::size_t i = 0; i < levels.size(); ++i) {
      data_[i] = levels[i].as<T>();
      sizes_[i] = levels[i].elements();
      starts_[i + 1] = starts_[i] + paged_elements(levels.subspan(i, 1));
    }
  }

  /// One item's quads, in the runs whose bits are set.
  MIPGRAD_INLINE void put_page(std::int64_t first,
                               const math::Values<RealOf<T>, 4> (&quads)[kRunsPerPage], Write write,
                               unsigned runs = kAllRuns) const {
    int level = 0;
    while (first >= starts_[level + 1]) ++level;
    T* const target = data_[level] + (first - starts_[level]);
    const std::int64_t room = sizes_[level] - (first - starts_[level]);
    MIPGRAD_UNROLL
    for (int run = 0; run < kRunsPerPage; ++run) {
      const int offset = 4 * kLanes * run;
      if ((runs >> run & 1) == 0) continue;
      if (offset + 4 <= room && is_aligned<4>(target)) {
        put_packed(target + offset, quads[run], write);
        continue;
      }
      MIPGRAD_UNROLL
      for (int k = 0; k < 4; ++k) {
        if (offset + k < room) put(target + offset + k, quads[run][k], write);
      }
    }
  }

 private:
  T* data_[kMaxLevels] = {};
  std::int64_t starts_[kMaxLevels + 1] = {}, sizes_[kMaxLevels] = {};
};

/// Uninitialized sums of the arithmetic type, for targets of any type and strides. Further copies
/// follow the first.
class PagedSums {
 public:
  PagedSums(const Context& context, DType real, std::span<const View> targets, int copies = 1);

  const View& whole() const { return whole_; }
  std::span<const View> views() const { return views_; }
  void deliver(const Context& context, Write write) const;

 private:
  std::span<const View> targets_;
  std::shared_ptr<void> memory_;
  View whole_;
  std::vector<View> views_;
};

void clear_all(const Context& context, std::span<const View> levels);

}  // namespace mipgrad::kernels
