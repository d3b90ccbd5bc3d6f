// A chunk of attributes at a triangle's corners: their mix at a point, and its gradients.
#pragma once

#include <mipgrad/math/barycentric.h>

#include "attributes/attributes.h"

namespace mipgrad::kernels {

/// The gradient of a mix and, with `kSlopes`, of its changes per pixel.
template <class Real, int Chunk>
struct MixGradient {
  Values<Real, Chunk> value, slope[2];
};

template <class Real, int Chunk>
struct CornerValues {
  Values<Real, Chunk> corner[3];

  MIPGRAD_INLINE Values<Real, Chunk> mix(const math::Barycentrics<Real>& at) const {
    Values<Real, Chunk> sum{};
    MIPGRAD_UNROLL
    for (int k = 0; k < 3; ++k) add_scaled(sum, at.weight[k], corner[k]);
    return sum;
  }

  MIPGRAD_INLINE Values<Real, Chunk> slope(const math::Barycentrics<Real>& at, int axis) const {
    Values<Real, Chunk> sum{};
    MIPGRAD_UNROLL
    for (int k = 0; k < 2; ++k) add_scaled(sum, at.slope[axis][k], corner[k] - corner[2]);
    return sum;
  }

  /// With the third weight taken as what the others leave.
  template <bool kSlopes>
  MIPGRAD_INLINE math::Barycentrics<Real> weights_gradient(
      const MixGradient<Real, Chunk>& g) const {
    math::Barycentrics<Real> result{};
    MIPGRAD_UNROLL
    for (int k = 0; k < 2; ++k) {
      const Values<Real, Chunk> step = corner[k] - corner[2];
      result.weight[k] = dot(g.value, step);
      if constexpr (kSlopes) {
        result.slope[0][k] = dot(g.slope[0], step);
        result.slope[1][k] = dot(g.slope[1], step);
      }
    }
    return result;
  }

  /// As the gradient of the corners: adds that of one mix.
  template <bool kSlopes>
  MIPGRAD_INLINE void add(const math::Barycentrics<Real>& at, const MixGradient<Real, Chunk>& g) {
    MIPGRAD_UNROLL
    for (int k = 0; k < 3; ++k) add_scaled(corner[k], at.weight[k], g.value);
    MIPGRAD_UNROLL
    for (int axis = 0; axis < (kSlopes ? 2 : 0); ++axis) {
      add_scaled(corner[0], at.slope[axis][0], g.slope[axis]);
      add_scaled(corner[1], at.slope[axis][1], g.slope[axis]);
      add_scaled(corner[2], -at.slope[axis][0] - at.slope[axis][1], g.slope[axis]);
    }
  }
};

template <class Real>
struct Attributes {
  const Real* data;
  std::int64_t image_stride;
  int vertex_stride;
  Channels channels;
  Triangles triangles;

  Attributes(const VertexAttributes& given)
      : data(given.values.as<Real>()),
        image_stride(given.values.shape[0] == 1 ? 0 : given.values.strides[0]),
        vertex_stride(short_stride(given.values, 1)),
        channels(given.values),
        triangles(given.triangles) {}

  template <int Chunk>
  MIPGRAD_INLINE bool load(int image, int triangle, int first,
                           CornerValues<Real, Chunk>& values) const {
    Corners corners;
    if (!triangles.load(image, triangle, corners)) return false;
    MIPGRAD_UNROLL
    for (int k = 0; k < 3; ++k) {
      values.corner[k] = channels.load<Chunk>(
          data + image * image_stride + std::int64_t{corners[k]} * vertex_stride, first);
    }
    return true;
  }

  template <int Chunk>
  MIPGRAD_INLINE void add_gradient(const VertexSums<Real>& sums, int copy, int image, int triangle,
                                   int first, const CornerValues<Real, Chunk>& gradient) const {
    Corners corners;
    if (!sums || !triangles.load(image, triangle, corners)) return;
    MIPGRAD_UNROLL
    for (int k = 0; k < 3; ++k) sums.add(copy, image, corners[k], first, gradient.corner[k]);
  }
};

}  // namespace mipgrad::kernels
