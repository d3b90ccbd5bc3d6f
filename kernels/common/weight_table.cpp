#include "common/weight_table.h"

#include "runtime/for_each.h"

namespace mipgrad::kernels {
namespace {

/// One axis's share of the tables. An item of work is one target's next `taps_per_item` weights.
template <class Real>
struct AxisWork {
  AxisGather gather;
  math::Window* windows;
  Real* weights;
  double* totals;  // One per output of an antialiased rule, or null.
  int target_stride, tap_stride, taps_per_item;
  std::int64_t items;

  MIPGRAD_INLINE void fill(std::int64_t item) const {
    const math::AxisRule& rule = gather.rule;
    const int part = item < gather.targets() ? 0 : static_cast<int>(item / gather.targets());
    const int target = static_cast<int>(item - std::int64_t{part} * gather.targets());
    const math::Window window = gather.transposed ? rule.readers(target) : rule.window(target);
    if (part == 0) windows[target] = window;
    const int end = math::min(window.size(), (part + 1) * taps_per_item);
    for (int tap = part * taps_per_item; tap < end; ++tap) {
      const int output = gather.transposed ? window.first + tap : target;
      const double weight = rule.weight(output, gather.transposed ? target : window.first + tap);
      weights[std::int64_t{target} * target_stride + std::int64_t{tap} * tap_stride] =
          static_cast<Real>(totals ? weight / totals[output] : weight);
    }
  }

  MIPGRAD_INLINE int total_count() const { return totals ? gather.rule.outputs : 0; }
};

/// The three axes share each launch. Totals come first, since a weight's would cost a whole window.
template <class Real, bool Totals>
struct FillTables {
  AxisWork<Real> axes[3];

  MIPGRAD_INLINE std::int64_t count(int axis) const {
    return Totals ? axes[axis].total_count() : axes[axis].items;
  }

  MIPGRAD_INLINE void operator()(std::int64_t i) const {
    int axis = 0;
    while (i >= count(axis)) i -= count(axis++);
    if constexpr (Totals) {
      axes[axis].totals[i] = axes[axis].gather.rule.total_weight(static_cast<int>(i));
    } else {
      axes[axis].fill(i);
    }
  }

  void run(const Context& context) const {
    for_each(context, count(0) + count(1) + count(2), *this);
  }
};

}  // namespace

template <class Real>
WeightTables<Real> make_weight_tables(const Context& context,
                                      const std::array<AxisGather, 3>& axes) {
  // In units of 8 bytes: the windows, then the totals, then the weights.
  const auto totals_of = [](const AxisGather& axis) -> std::int64_t {
    return axis.rule.is_antialiased() ? axis.rule.outputs : 0;
  };
  const auto words_of = [&](const AxisGather& axis) {
    const std::int64_t weights = std::int64_t{axis.targets()} * axis.sources_for(1);
    return axis.targets() + totals_of(axis) + divide_up(weights * sizeof(Real), 8);
  };
  WeightTables<Real> tables;
  tables.memory = context.allocate(8 * (words_of(axes[0]) + words_of(axes[1]) + words_of(axes[2])));
  auto* next = static_cast<double*>(tables.memory.get());
  AxisWork<Real> work[3];
  for (int k = 0; k < 3; ++k) {
    const int targets = axes[k].targets(), taps = axes[k].sources_for(1);
    const int taps_per_item = context.is_cuda() ? 1 : taps;
    work[k] = {axes[k],
               reinterpret_cast<math::Window*>(next),
               reinterpret_cast<Real*>(next + targets + totals_of(axes[k])),
               totals_of(axes[k]) > 0 ? next + targets : nullptr,
               context.is_cuda() ? 1 : taps,
               context.is_cuda() ? targets : 1,
               taps_per_item,
               targets * divide_up(taps, taps_per_item)};
    tables.axes[k] = {work[k].windows, work[k].weights, work[k].target_stride, work[k].tap_stride};
    next += words_of(axes[k]);
  }
  FillTables<Real, true>{{work[0], work[1], work[2]}}.run(context);
  FillTables<Real, false>{{work[0], work[1], work[2]}}.run(context);
  return tables;
}

template WeightTables<float> make_weight_tables(const Context&, const std::array<AxisGather, 3>&);
template WeightTables<double> make_weight_tables(const Context&, const std::array<AxisGather, 3>&);

}  // namespace mipgrad::kernels
