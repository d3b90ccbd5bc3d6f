// The windows of max pooling along one axis, and which value wins in them.
#pragma once

#include <mipgrad/math/portable.h>

namespace mipgrad::math {

/// The index of the winner of a window that dilation has left with nothing but padding.
inline constexpr std::int64_t kNoWinner = -1;

/// Whether `value` replaces the `best` so far. Scanning a window row by row, this keeps the first
/// of its largest values, or else its last NaN.
template <class Real>
MIPGRAD_INLINE bool beats(Real value, Real best) {
  return (value > best) | is_nan(value);
}

/// `count` indices from `first` on, with a spacing that the function returning them names.
struct Taps {
  int first, count;
};

/// Sizes, padding and the dilated kernel are at most kMaxSide, so that no sum here overflows.
struct MaxWindows {
  int inputs, outputs, kernel, stride, padding, dilation;

  /// The position of an output's first tap, which may lie in the padding.
  MIPGRAD_INLINE int start(int output) const { return output * stride - padding; }
  /// From a window's first tap to its last.
  MIPGRAD_INLINE int span() const { return (kernel - 1) * dilation; }

  /// The inputs that an output reads, `dilation` apart. `first` is an input even if there are none.
  MIPGRAD_INLINE Taps taps(int output) const {
    const int from = start(output);
    if (from >= 0 && from + span() < inputs) return {from, kernel};
    const int skipped = (max(-from, 0) + dilation - 1) / dilation;
    const int first = from + skipped * dilation;
    if (first >= inputs) return {0, 0};
    return {first, min(kernel - skipped, (inputs - 1 - first) / dilation + 1)};
  }
};

}  // namespace mipgrad::math
