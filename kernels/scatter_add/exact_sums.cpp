#include "scatter_add/exact_sums.h"

#include <limits>
#include <vector>

#include "common/copy.h"
#include "common/dispatch.h"
#include "common/pages.h"
#include "runtime/for_each.h"

namespace mipgrad::kernels {
namespace {

constexpr int kRun = ExactSums::kRun;
static_assert(kRun == 4 * kLanes);

MIPGRAD_INLINE Packed<int, kRunsPerPage> page_exponents(const ExactSums& sums, std::int64_t page) {
  return reinterpret_cast<const Packed<int, kRunsPerPage>*>(sums.exponents)[page];
}

struct ClearNotedRuns {
  ExactSums sums;
  int words_per_element;

  MIPGRAD_INLINE void operator()(std::int64_t item) const {
    const auto exponents = page_exponents(sums, item / kLanes);
    for (int k = 0; k < words_per_element; ++k) {
      auto* pair = reinterpret_cast<Packed<unsigned long long, 2>*>(sums.words + k * sums.elements +
                                                                    item / kLanes * kPage) +
                   item % kLanes;
      for (const int exponent : exponents.items) {
        if (exponent != 0) pair[0] = pair[kLanes] = {};
        pair += 2 * kLanes;
      }
    }
  }
};

template <class T>
struct DeliverSums {
  using Real = RealOf<T>;

  ExactSums sums;
  Write write;
  PagedTargets<T> targets;

  MIPGRAD_INLINE Real value(std::int64_t element, int exponent) const {
    const unsigned long long* word = sums.word(element);
    const auto whole = static_cast<long long>(*word);
    const Real per_unit = math::reciprocal(static_cast<Real>(sums.units));
    Real sum = static_cast<Real>(whole) / ExactSums::kUnit;
    if constexpr (sizeof(Real) == 8) {
      sum += static_cast<Real>(static_cast<long long>(word[sums.elements])) * per_unit;
    }
    constexpr Real kInfinity = std::numeric_limits<Real>::infinity();
    return sum * (per_unit / 2) * Exponents<Real>::power(exponent) +
           (whole & ExactSums::kPlusInfinity ? kInfinity : 0) -
           (whole & ExactSums::kMinusInfinity ? kInfinity : 0);
  }

  MIPGRAD_INLINE void operator()(std::int64_t item) const {
    const auto exponents = page_exponents(sums, item / kLanes);
    const std::int64_t first = first_element(item);
    math::Values<Real, 4> quads[kRunsPerPage] = {};
    unsigned runs = write == Write::overwrite ? kAllRuns : 0;
    MIPGRAD_UNROLL
    for (int run = 0; run < kRunsPerPage; ++run) {
      if (exponents.items[run] == 0) continue;
      runs |= 1 << run;
      MIPGRAD_UNROLL
      for (int k = 0; k < 4; ++k) {
        quads[run][k] = value(first + run * kRun + k, exponents.items[run]);
      }
    }
    if (runs != 0) targets.put_page(first, quads, write, runs);
  }
};

void deliver(const Context& context, const ExactSums& sums, std::span<const View> targets,
             Write write) {
  with_storage_type(targets[0].dtype, [&]<class T>(T) {
    for_each(context, items_of(sums.elements),
             DeliverSums<T>{sums, write, PagedTargets<T>(targets)});
  });
}

}  // namespace

void sum_exactly(const Context& context, const ExactSumJob& job,
                 const std::function<void(std::span<const View>, const ExactSums&)>& scatter) {
  ExactSums sums{SumPass::survey, job.by_quads};
  sums.elements = paged_elements(job.targets);
  const std::int64_t runs = sums.elements / kRun, bytes = sums.elements * size_of(job.real);
  const std::shared_ptr<void> memory = context.allocate(2 * bytes + runs * sizeof(int));
  sums.words = static_cast<unsigned long long*>(memory.get());
  sums.exponents = reinterpret_cast<int*>(static_cast<char*>(memory.get()) + 2 * bytes);
  // A noted magnitude is scaled to under 4, and the word's sign and flags take three more bits.
  sums.units = std::ldexp(1.0f, 58 - std::ilogb(job.headroom));
  const std::vector<View> stand_ins = paged_views(memory.get(), job.real, job.targets);

  clear(context, View(sums.exponents, DType::float32, {runs}));
  scatter(stand_ins, sums);
  for_each(context, items_of(sums.elements),
           ClearNotedRuns{sums, job.real == DType::float64 ? 2 : 1});
  sums.pass = SumPass::exact;
  scatter(stand_ins, sums);

  if (can_be_paged(job.targets, job.real)) return deliver(context, sums, job.targets, job.write);
  const PagedSums staged(context, job.real, job.targets);
  deliver(context, sums, staged.views(), Write::overwrite);
  staged.deliver(context, job.write);
}

}  // namespace mipgrad::kernels
