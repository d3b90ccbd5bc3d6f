// An axis rule, or its transpose, written out as a table on the device that will gather through it.
#pragma once

#include <mipgrad/context.h>
#include <mipgrad/math/axis_rule.h>
#include <mipgrad/view.h>

#include <algorithm>
#include <array>
#include <memory>
#include <span>

namespace mipgrad::kernels {

/// One axis of a pass. Forward, its targets are the rule's outputs; transposed, its inputs.
struct AxisGather {
  math::AxisRule rule;
  bool transposed = false;

  static AxisGather copying(int size) { return {{.inputs = size, .outputs = size}}; }
  bool copies() const {
    return rule.kind == math::AxisRule::Kind::nearest && rule.ratio == 1 && sources() == targets();
  }
  /// Its windows are the targets that each source goes to.
  AxisGather reversed() const { return {rule, !transposed}; }

  MIPGRAD_INLINE int sources() const { return transposed ? rule.outputs : rule.inputs; }
  MIPGRAD_INLINE int targets() const { return transposed ? rule.inputs : rule.outputs; }

  /// No `count` neighbouring targets span more sources than this, rounded positions included.
  int sources_for(int count) const;
  /// The same for one target, and tight for common ratios: kernels unroll that many taps.
  int taps() const;
};

template <class Real>
struct WeightTable {
  const math::Window* windows;  ///< Each target's sources.
  const Real* weights;
  int pitch;  ///< Weights per target, padded with zeros. On a GPU, they are whole aligned quads.

  /// The weights of sources windows[target].first and on.
  MIPGRAD_INLINE const Real* weights_of(int target) const {
    return weights + std::uint64_t{static_cast<unsigned>(target)} * static_cast<unsigned>(pitch);
  }
  /// The sources of targets [first, end).
  MIPGRAD_INLINE math::Window span(int first, int end) const {
    return {windows[first].first, windows[end - 1].end};
  }
};

inline constexpr int kMostTables = 4;

template <class Real>
struct WeightTables {
  std::shared_ptr<void> memory;
  std::array<WeightTable<Real>, kMostTables> axes;
};

/// For float and double. On a GPU a kernel fills them, so nothing is uploaded or waited for.
template <class Real>
WeightTables<Real> make_weight_tables(const Context& context, std::span<const AxisGather> axes);

}  // namespace mipgrad::kernels
