// Reconstruction filters along one axis, in coordinates where texel i has its centre at i.
// The cubic is from R. Keys, "Cubic convolution interpolation for digital image processing", 1981.
#pragma once

#include <mipgrad/math/options.h>
#include <mipgrad/math/portable.h>

namespace mipgrad::math {

/// The texels that a filter reads along one axis. Templates take this number as `Width`.
MIPGRAD_INLINE constexpr int width_of(Filter filter) {
  return filter == Filter::nearest ? 1 : filter == Filter::bilinear ? 2 : 4;
}

/// Keys' kernel at distance d in [0, 1], and in [1, 2].
template <class Real>
MIPGRAD_INLINE Real cubic_inner(Real d, Real a) {
  return ((a + Real(2)) * d - (a + Real(3))) * d * d + Real(1);
}
template <class Real>
MIPGRAD_INLINE Real cubic_outer(Real d, Real a) {
  return a * (d - Real(1)) * (d - Real(2)) * (d - Real(2));
}

template <class Real>
MIPGRAD_INLINE Real cubic_inner_slope(Real d, Real a) {
  return (Real(3) * (a + Real(2)) * d - Real(2) * (a + Real(3))) * d;
}
template <class Real>
MIPGRAD_INLINE Real cubic_outer_slope(Real d, Real a) {
  return a * (d - Real(2)) * (Real(3) * d - Real(4));
}

/// The weights of texels first, first + 1, … for one position.
template <int Width, class Real>
struct FilterWeights {
  Real first;  ///< A whole number.
  Real weight[Width];
  Real slope[Width];  ///< d weight / d position.
};

template <int Width, class Real>
MIPGRAD_INLINE FilterWeights<Width, Real> filter_weights(Real x) {
  if constexpr (Width == 1) {
    return {round_even(x), {Real(1)}, {Real(0)}};
  } else {
    const Real left = floor(x), t = x - left, s = Real(1) - t;
    if constexpr (Width == 2) {
      return {left, {s, t}, {Real(-1), Real(1)}};
    } else {
      static_assert(Width == 4);
      const Real a = Real(-0.75), one = Real(1);
      return {
          left - one,
          {cubic_outer(t + one, a), cubic_inner(t, a), cubic_inner(s, a), cubic_outer(s + one, a)},
          {cubic_outer_slope(t + one, a), cubic_inner_slope(t, a), -cubic_inner_slope(s, a),
           -cubic_outer_slope(s + one, a)}};
    }
  }
}

}  // namespace mipgrad::math
