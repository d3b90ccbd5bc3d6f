// Perspective-correct barycentric weights, after M. Olano and T. Greer, "Triangle scan conversion
// using 2D homogeneous coordinates", 1997. Nothing is divided by a vertex's w, so a triangle may
// reach behind the camera.
#pragma once

#include <mipgrad/math/viewport.h>

namespace mipgrad::math {

/// The corners' weights at a point, or their gradient.
template <class Real>
struct Barycentrics {
  Real weight[3];
  /// [axis][k]: the change of weight k per pixel along x or y. The third's is minus their sum.
  Real slope[2][2];
};

/// A triangle's weights around one point of the image.
template <class Real>
class BarycentricFrame {
 public:
  MIPGRAD_INLINE BarycentricFrame(const Triangle<Real>& triangle, const ScreenPoint<Real>& point)
      : point_(point),
        corner_{triangle[0].seen_from(point), triangle[1].seen_from(point),
                triangle[2].seen_from(point)} {
    const Homogeneous<Real> edge[3] = {cross(corner_[1], corner_[2]), cross(corner_[2], corner_[0]),
                                       cross(corner_[0], corner_[1])};
    sum_ = edge[0] + edge[1] + edge[2];
    per_sum_ = reciprocal(sum_.w);
    if (!(abs(per_sum_) < Real(INFINITY))) per_sum_ = 0;  // Seen edge-on.
    MIPGRAD_UNROLL
    for (int k = 0; k < 2; ++k) {
      at_.weight[k] = edge[k].w * per_sum_;
      at_.slope[0][k] = (edge[k].x - at_.weight[k] * sum_.x) * per_sum_;
      at_.slope[1][k] = (edge[k].y - at_.weight[k] * sum_.y) * per_sum_;
    }
    at_.weight[2] = 1 - at_.weight[0] - at_.weight[1];
  }

  /// Some are negative where the point lies outside.
  MIPGRAD_INLINE const Barycentrics<Real>& exact() const { return at_; }

  /// For a point that the triangle covers: whatever the rounding, no weight is negative, and the
  /// first two add up to 1 or less.
  MIPGRAD_INLINE Barycentrics<Real> inside() const {
    Barycentrics<Real> result = at_;
    Real(&weight)[3] = result.weight;
    weight[0] = clamp<Real>(weight[0], 0, 1);
    weight[1] = clamp<Real>(weight[1], 0, 1 - weight[0]);
    weight[2] = (1 - weight[0]) - weight[1];
    return result;
  }

  /// Adds to the gradient of the corners. Without `kSlopes`, those of `g` are taken to be 0.
  template <bool kSlopes>
  MIPGRAD_INLINE void pull_back(const Barycentrics<Real>& g, Triangle<Real>& gradient) const {
    Homogeneous<Real> of_edge[3] = {}, of_sum = {};
    MIPGRAD_UNROLL
    for (int k = 0; k < 2; ++k) {
      Real of_weight = g.weight[k] - g.weight[2];
      if constexpr (kSlopes) {
        of_edge[k].x = g.slope[0][k] * per_sum_;
        of_edge[k].y = g.slope[1][k] * per_sum_;
        of_weight -= of_edge[k].x * sum_.x + of_edge[k].y * sum_.y;
        of_sum.x -= of_edge[k].x * at_.weight[k];
        of_sum.y -= of_edge[k].y * at_.weight[k];
        of_sum.w -= of_edge[k].x * at_.slope[0][k] + of_edge[k].y * at_.slope[1][k];
      }
      of_edge[k].w = of_weight * per_sum_;
      of_sum.w -= of_edge[k].w * at_.weight[k];
    }
    MIPGRAD_UNROLL
    for (int k = 0; k < 3; ++k) {
      const int next = (k + 1) % 3, last = (k + 2) % 3;
      const Homogeneous<Real> before = of_edge[next] + of_sum, after = of_edge[last] + of_sum;
      if constexpr (kSlopes) {
        gradient[k].add_seen_from(point_,
                                  cross(corner_[next], after) + cross(before, corner_[last]));
      } else {
        gradient[k].add_seen_from(point_,
                                  {corner_[next].y * after.w - before.w * corner_[last].y,
                                   before.w * corner_[last].x - corner_[next].x * after.w, 0});
      }
    }
  }

 private:
  ScreenPoint<Real> point_;
  Homogeneous<Real> corner_[3], sum_;
  Real per_sum_;
  Barycentrics<Real> at_;
};

/// The depth that users see at these weights.
template <class Real>
struct FragmentDepth {
  Real z = 0, w = 0;

  MIPGRAD_INLINE FragmentDepth(const Triangle<Real>& triangle, const Barycentrics<Real>& at) {
    MIPGRAD_UNROLL
    for (int k = 0; k < 3; ++k) {
      z += at.weight[k] * triangle[k].z;
      w += at.weight[k] * triangle[k].w;
    }
  }

  MIPGRAD_INLINE Real value(VertexSpace space) const {
    return space == VertexSpace::clip ? z / w : w;
  }

  /// Adds to the gradients of the weights and the corners.
  MIPGRAD_INLINE void pull_back(VertexSpace space, const Triangle<Real>& triangle,
                                const Barycentrics<Real>& at, Real g,
                                Barycentrics<Real>& of_weights, Triangle<Real>& gradient) const {
    const Real of_z = space == VertexSpace::clip ? g / w : 0;
    const Real of_w = space == VertexSpace::clip ? -of_z * z / w : g;
    MIPGRAD_UNROLL
    for (int k = 0; k < 3; ++k) {
      of_weights.weight[k] +=
          of_z * (triangle[k].z - triangle[2].z) + of_w * (triangle[k].w - triangle[2].w);
      gradient[k].z += of_z * at.weight[k];
      gradient[k].w += of_w * at.weight[k];
    }
  }
};

}  // namespace mipgrad::math
