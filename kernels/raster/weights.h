// Images of barycentric weights and their slopes, or of their gradients.
#pragma once

#include <mipgrad/math/barycentric.h>

#include "raster/image.h"

namespace mipgrad::kernels {

/// Weights are (N, H, W, 2 or 3), and slopes (N, H, W, 2, 2). Either may be absent.
template <class T>
struct WeightImages {
  using Real = std::remove_const_t<T>;

  Image<T> weights, slopes;
  /// Whether a pixel's slopes are one aligned quad, and whether its axis changes fastest there.
  bool slopes_in_quad = false, axis_last = false;

  template <class OptionalView>
  WeightImages(const OptionalView& weight_view, const OptionalView& slope_view)
      : weights(weight_view), slopes(slope_view) {
    if (!slopes) return;
    axis_last = slopes.axis_stride == 1;
    slopes_in_quad = slopes.axis_stride * slopes.channels.stride == 2 && slopes.axis_stride > 0 &&
                     (slopes.image_stride | slopes.row_stride | slopes.column_stride) % 4 == 0 &&
                     is_quad_aligned(slopes.data, dtype_of<Real>());
  }

  /// A missing third weight is what the others leave, or for a gradient 0.
  template <bool kSlopes, bool kGradient = false>
  MIPGRAD_INLINE math::Barycentrics<Real> load(const Pixel& p) const {
    math::Barycentrics<Real> at{};
    if (weights) {
      const Real* first = weights.at(p);
      at.weight[0] = first[0];
      at.weight[1] = first[weights.channels.stride];
      at.weight[2] = weights.channels.count == 3 ? first[std::int64_t{2} * weights.channels.stride]
                     : kGradient                 ? 0
                                                 : (1 - at.weight[0]) - at.weight[1];
    }
    if (!kSlopes || !slopes) return at;
    if (slopes_in_quad) {
      const Values<Real, 4> quad = load_packed<4>(slopes.at(p));
      set_slopes(at, quad[0], axis_last ? quad[2] : quad[1], axis_last ? quad[1] : quad[2],
                 quad[3]);
    } else {
      const auto x = slopes.template load<2>(p, 0, 0), y = slopes.template load<2>(p, 0, 1);
      set_slopes(at, x[0], x[1], y[0], y[1]);
    }
    return at;
  }

  MIPGRAD_INLINE void store_weights(const Pixel& p, const Real (&weight)[3]) const {
    weights.store(p, 0, Values<Real, 3>{{weight[0], weight[1], weight[2]}});
  }

  MIPGRAD_INLINE void store_slopes(const Pixel& p, const Real (&slope)[2][2]) const {
    if (slopes_in_quad) {
      return store_quads(slopes.at(p),
                         Values<Real, 4>{{slope[0][0], axis_last ? slope[1][0] : slope[0][1],
                                          axis_last ? slope[0][1] : slope[1][0], slope[1][1]}});
    }
    slopes.store(p, 0, Values<Real, 2>{{slope[0][0], slope[0][1]}}, 0);
    slopes.store(p, 0, Values<Real, 2>{{slope[1][0], slope[1][1]}}, 1);
  }

 private:
  MIPGRAD_INLINE static void set_slopes(math::Barycentrics<Real>& at, Real x0, Real x1, Real y0,
                                        Real y1) {
    at.slope[0][0] = x0;
    at.slope[0][1] = x1;
    at.slope[1][0] = y0;
    at.slope[1][1] = y1;
  }
};

}  // namespace mipgrad::kernels
