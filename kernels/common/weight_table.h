// An axis rule, or its transpose, written out as a table on the device that will gather through it.
#pragma once

#include <mipgrad/context.h>
#include <mipgrad/math/axis_rule.h>
#include <mipgrad/view.h>

#include <algorithm>
#include <array>
#include <memory>

namespace mipgrad::kernels {

/// One axis of a pass. Forward, its targets are the rule's outputs; transposed, its inputs.
struct AxisGather {
  math::AxisRule rule;
  bool transposed = false;

  static AxisGather copying(int size) { return {{.inputs = size, .outputs = size}}; }
  bool copies() const {
    return rule.kind == math::AxisRule::Kind::nearest && rule.ratio == 1 && sources() == targets();
  }

  MIPGRAD_INLINE int sources() const { return transposed ? rule.outputs : rule.inputs; }
  MIPGRAD_INLINE int targets() const { return transposed ? rule.inputs : rule.outputs; }

  /// No `count` neighbouring targets span more sources than this, rounded positions included.
  int sources_for(int count) const {
    if (transposed && rule.ratio == 0) return sources();
    const double bound = transposed ? math::floor((count - 1 + rule.reach()) / rule.ratio) + 2
                                    : math::ceil((count - 1) * rule.ratio) + rule.reach() + 1;
    return static_cast<int>(std::min<double>(bound, sources()));
  }
};

template <class Real>
struct WeightTable {
  const math::Window* windows;  ///< Each target's sources.
  const Real* weights;
  /// A CPU keeps each target's weights together, and a GPU those of neighbouring targets.
  int target_stride, tap_stride;

  MIPGRAD_INLINE const Real* weights_of(int target) const {
    return weights + std::int64_t{target} * target_stride;
  }
  /// The weight of source windows[target].first + tap.
  MIPGRAD_INLINE Real weight(int target, int tap) const {
    return weights_of(target)[std::int64_t{tap} * tap_stride];
  }
  /// The sources of targets [first, end).
  MIPGRAD_INLINE math::Window span(int first, int end) const {
    return {windows[first].first, windows[end - 1].end};
  }
};

template <class Real>
struct WeightTables {
  std::shared_ptr<void> memory;
  std::array<WeightTable<Real>, 3> axes;
};

/// For float and double. On a GPU a kernel fills them, so nothing is uploaded or waited for.
template <class Real>
WeightTables<Real> make_weight_tables(const Context& context,
                                      const std::array<AxisGather, 3>& axes);

}  // namespace mipgrad::kernels
