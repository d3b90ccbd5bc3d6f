// Wrap rules along one axis, in coordinates where texel i has its centre at i.
#pragma once

#include <mipgrad/math/options.h>
#include <mipgrad/math/portable.h>

namespace mipgrad::math {

/// The index of a texel that lies in the `zeros` surround: it must be neither read nor written.
inline constexpr int kOutside = -1;

struct Axis {
  int size;  ///< 1 to kMaxSide.
  Wrap wrap;
  /// Mirrors stand on the outer texels' centres instead of on their outer edges.
  bool align_corners = false;
};

template <class Real>
struct Wrapped {
  Real position;
  Real slope;  ///< d position / d x: 1, 0 or −1.
};

/// x modulo `period`, in [0, period]. Infinity has no phase, and gives 0.
template <class Real>
MIPGRAD_INLINE Real modulo(Real x, Real period) {
  const Real rest = x - floor(x / period) * period;
  return select(rest >= Real(0) && rest <= period, rest, Real(0));
}

/// Moves any x, even an infinite one, to an equivalent position within three texels of the axis.
/// Like PyTorch's grid_sample, the narrow filters clamp the position, and bicubic only its texels.
template <int Width, class Real>
MIPGRAD_INLINE Wrapped<Real> wrap_position(Real x, Axis axis) {
  const Real size = Real(axis.size), last = Real(axis.size - 1);
  Real slope = Real(1);
  if (axis.wrap == Wrap::repeat) return {modulo(x, size), slope};
  if (axis.wrap == Wrap::reflection) {
    const Real mirror = axis.align_corners ? Real(0) : Real(-0.5);
    const Real span = axis.align_corners ? last : size;
    const Real phase = modulo(abs(x - mirror), Real(2) * span);
    if ((x < mirror) != (phase >= span)) slope = Real(-1);
    x = mirror + select(phase >= span, Real(2) * span - phase, phase);
  }
  const Real margin = axis.wrap == Wrap::zeros || Width == 4 ? Real(3) : Real(0);
  const bool clamped = !(x > -margin && x < last + margin);
  return {select(clamped, clamp(x, -margin, last + margin), x), select(clamped, Real(0), slope)};
}

/// The texel that index i stands for, or kOutside.
MIPGRAD_INLINE int wrap_index(int i, Axis axis) {
  if (i >= 0 && i < axis.size) return i;
  if (axis.wrap == Wrap::zeros) return kOutside;
  if (axis.wrap == Wrap::border || axis.size == 1) return i < 0 ? 0 : axis.size - 1;
  const int twins = axis.align_corners ? 0 : 1;  // Whether a mirror repeats the texel beside it.
  const int period = axis.wrap == Wrap::repeat ? axis.size : 2 * (axis.size - 1 + twins);
  i %= period;
  if (i < 0) i += period;
  return i < axis.size ? i : period - twins - i;
}

}  // namespace mipgrad::math
