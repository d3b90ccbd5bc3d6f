#include "resample/weight_table.h"

#include <utility>

#include "runtime/for_each.h"

namespace mipgrad::kernels {
namespace {

/// One axis's share of the tables. An item of work is one target's next `taps_per_item` weights.
template <class Real>
struct AxisWork {
  AxisGather gather;
  math::Window* windows = nullptr;
  Real* weights = nullptr;
  double* totals = nullptr;  // One per output of an antialiased rule.
  int total_count = 0, pitch = 0, taps_per_item = 1;
  std::int64_t items = 0;

  MIPGRAD_INLINE void fill(std::int64_t item) const {
    const math::AxisRule& rule = gather.rule;
    const int part = item < gather.targets() ? 0 : static_cast<int>(item / gather.targets());
    const int target = static_cast<int>(item - std::int64_t{part} * gather.targets());
    const math::Window window = gather.transposed ? rule.readers(target) : rule.window(target);
    if (part == 0) windows[target] = window;
    for (int tap = part * taps_per_item; tap < (part + 1) * taps_per_item; ++tap) {
      double weight = 0;
      if (tap < window.size()) {
        const int output = gather.transposed ? window.first + tap : target;
        weight = rule.weight(output, gather.transposed ? target : window.first + tap);
        if (total_count > 0) weight /= totals[output];
      }
      weights[std::int64_t{target} * pitch + tap] = static_cast<Real>(weight);
    }
  }
};

/// The axes share each launch. Totals come first, since a weight's would cost a whole window.
template <class Real, bool Totals>
struct FillTables {
  std::array<AxisWork<Real>, kMostTables> axes;

  MIPGRAD_INLINE std::int64_t count(int axis) const {
    return Totals ? axes[axis].total_count : axes[axis].items;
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
    std::int64_t all = 0;
    for (int axis = 0; axis < kMostTables; ++axis) all += count(axis);
    for_each(context, all, *this);
  }
};

/// Whether every position is a multiple of 2⁻⁹ that its type holds exactly.
bool has_exact_positions(const math::AxisRule& rule) {
  return 256 * rule.ratio == math::floor(256 * rule.ratio) &&
         (!rule.rounds_position || std::max(rule.inputs, rule.outputs) <= 1 << 14);
}

}  // namespace

int AxisGather::sources_for(int count) const {
  if (transposed && rule.ratio == 0) return sources();
  const double readers = (count - 1 + rule.reach()) / rule.ratio;
  const double inputs = math::ceil((count - 1) * rule.ratio) + rule.reach();
  double bound = transposed ? math::floor(readers) + 2 : inputs + 1;
  if (has_exact_positions(rule) && rule.kind != math::AxisRule::Kind::area) {
    bound = transposed ? math::ceil(readers) : inputs;
  }
  return static_cast<int>(std::min<double>(bound, sources()));
}

int AxisGather::taps() const {
  const bool exact = has_exact_positions(rule);
  double bound = sources();
  if (rule.kind == math::AxisRule::Kind::area) {
    // Targets divide the sources evenly, or else a window can take in a part of one more.
    bound = divide_up(sources(), targets()) +
            (sources() % targets() != 0 && targets() % sources() != 0);
  } else if (!transposed) {
    bound = rule.reach() + (rule.is_antialiased() && !exact);
  } else if (rule.ratio > 0) {
    // An input's readers lie in a half-open range of positions, which rounding can stretch.
    const double readers = (rule.is_antialiased() ? 2 * rule.radius() : rule.reach()) / rule.ratio;
    bound = exact ? math::ceil(readers) : math::floor(readers + 1e-6) + (rule.ratio < 1 ? 2 : 1);
  }
  return static_cast<int>(std::min<double>(bound, sources()));
}

template <class Real>
WeightTables<Real> make_weight_tables(const Context& context, std::span<const AxisGather> axes) {
  std::array<AxisWork<Real>, kMostTables> work;
  std::int64_t weights_at[kMostTables] = {}, totals_at[kMostTables] = {};
  std::int64_t windows_at[kMostTables] = {}, bytes = 0;
  const auto set_aside = [&](std::int64_t count, std::int64_t size) {
    return std::exchange(bytes, bytes + 16 * divide_up(count * size, 16));
  };
  for (std::size_t k = 0; k < axes.size(); ++k) {
    const std::int64_t targets = axes[k].targets();
    AxisWork<Real>& axis = work[k];
    axis.gather = axes[k];
    axis.total_count = axes[k].rule.is_antialiased() ? axes[k].rule.outputs : 0;
    axis.pitch = context.is_cuda() ? (axes[k].taps() + 3) / 4 * 4 : axes[k].taps();
    axis.taps_per_item = context.is_cuda() ? 2 : axis.pitch;
    axis.items = targets * (axis.pitch / axis.taps_per_item);
    windows_at[k] = set_aside(targets, sizeof(math::Window));
    totals_at[k] = set_aside(axis.total_count, sizeof(double));
    weights_at[k] = set_aside(targets * axis.pitch, sizeof(Real));
  }
  WeightTables<Real> tables{context.allocate(bytes), {}};
  char* const memory = static_cast<char*>(tables.memory.get());
  for (std::size_t k = 0; k < axes.size(); ++k) {
    work[k].windows = reinterpret_cast<math::Window*>(memory + windows_at[k]);
    work[k].totals = reinterpret_cast<double*>(memory + totals_at[k]);
    work[k].weights = reinterpret_cast<Real*>(memory + weights_at[k]);
    tables.axes[k] = {work[k].windows, work[k].weights, work[k].pitch};
  }
  FillTables<Real, true>{work}.run(context);
  FillTables<Real, false>{work}.run(context);
  return tables;
}

template WeightTables<float> make_weight_tables(const Context&, std::span<const AxisGather>);
template WeightTables<double> make_weight_tables(const Context&, std::span<const AxisGather>);

}  // namespace mipgrad::kernels
