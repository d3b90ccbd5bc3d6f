// grid_sample's coordinates, in which −1 to 1 spans an axis.
#pragma once

#include <mipgrad/math/stencil.h>

namespace mipgrad::math {

/// d position / d coordinate.
template <class Real>
MIPGRAD_INLINE Real grid_scale(Axis axis) {
  return Real(axis.align_corners ? axis.size - 1 : axis.size) * Real(0.5);
}

/// The position that axis_stencil() takes, where texel i has its centre at i.
template <class Real>
MIPGRAD_INLINE Real grid_position(Real coordinate, Axis axis) {
  return (coordinate + Real(1)) * grid_scale<Real>(axis) - Real(axis.align_corners ? 0 : 0.5);
}

/// axis_stencil() where is_interior() holds, without its branches.
template <int Width, class Real>
MIPGRAD_INLINE AxisStencil<Width, Real> interior_stencil(Real x) {
  const FilterWeights<Width, Real> filter = filter_weights<Width>(x);
  AxisStencil<Width, Real> stencil;
  MIPGRAD_UNROLL
  for (int k = 0; k < Width; ++k) {
    stencil.index[k] = static_cast<int>(filter.first) + k;
    stencil.weight[k] = filter.weight[k];
    stencil.slope[k] = filter.slope[k];
  }
  return stencil;
}

}  // namespace mipgrad::math
