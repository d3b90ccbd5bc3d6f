// From a mesh's positions to an image, and back for their gradients.
#pragma once

#include <mipgrad/math/portable.h>

namespace mipgrad {

/// What a position's numbers mean.
enum class VertexSpace : std::uint8_t {
  /// (x, y, z, w) in OpenGL's clip space. Row 0 lies at y = −w, and depth is z / w.
  clip,
  /// (column, row, the camera's z), with pixel centres at whole numbers. Depth is that z. Nothing
  /// is clipped: a triangle is left out unless every z is above kLeastCameraDepth.
  pixel
};

inline constexpr float kLeastCameraDepth = 1e-8f;
/// The most pixels along one side of an image.
inline constexpr int kMaxImageSide = 1 << 18;
/// The most triangles in a mesh.
inline constexpr int kMaxTriangles = 1 << 29;
/// The index of a pixel's triangle where it has none.
inline constexpr int kNoTriangle = -1;

}  // namespace mipgrad

namespace mipgrad::math {

/// A point (x, y, w) or a line of the image's projective plane.
template <class Real>
struct Homogeneous {
  Real x, y, w;

  MIPGRAD_INLINE Homogeneous operator+(const Homogeneous& b) const {
    return {x + b.x, y + b.y, w + b.w};
  }
  MIPGRAD_INLINE Homogeneous operator-(const Homogeneous& b) const {
    return {x - b.x, y - b.y, w - b.w};
  }
  MIPGRAD_INLINE Homogeneous operator*(Real b) const { return {x * b, y * b, w * b}; }
};

template <class Real>
MIPGRAD_INLINE Real dot(const Homogeneous<Real>& a, const Homogeneous<Real>& b) {
  return a.x * b.x + a.y * b.y + a.w * b.w;
}

/// The line through two points.
template <class Real>
MIPGRAD_INLINE Homogeneous<Real> cross(const Homogeneous<Real>& a, const Homogeneous<Real>& b) {
  return {a.y * b.w - a.w * b.y, a.w * b.x - a.x * b.w, a.x * b.y - a.y * b.x};
}

/// In pixels from the image's centre.
template <class Real>
struct ScreenPoint {
  Real x, y;
};

/// A position, or its gradient. After Viewport::vertex(), (x, y) / w is a ScreenPoint, and z / w
/// grows with distance and is linear across a triangle's image.
template <class Real>
struct Vertex {
  Real x, y, z, w;

  /// With the origin moved to a nearby point, which keeps small triangles precise.
  MIPGRAD_INLINE Homogeneous<Real> seen_from(const ScreenPoint<Real>& origin) const {
    return {std::fma(-origin.x, w, x), std::fma(-origin.y, w, y), w};
  }

  /// Adds the gradient of seen_from(origin) to this gradient.
  MIPGRAD_INLINE void add_seen_from(const ScreenPoint<Real>& origin, const Homogeneous<Real>& g) {
    x += g.x;
    y += g.y;
    w += g.w - origin.x * g.x - origin.y * g.y;
  }
};

template <class Real>
struct Triangle {
  Vertex<Real> corners[3];

  MIPGRAD_INLINE Vertex<Real>& operator[](int k) { return corners[k]; }
  MIPGRAD_INLINE const Vertex<Real>& operator[](int k) const { return corners[k]; }
};

struct Viewport {
  int width, height;
  VertexSpace space;

  template <class Real>
  MIPGRAD_INLINE ScreenPoint<Real> centre(int column, int row) const {
    return {Real(2 * column + 1 - width) / 2, Real(2 * row + 1 - height) / 2};
  }

  /// In pixel space, `position.w` is not read.
  template <class Real>
  MIPGRAD_INLINE Vertex<Real> vertex(const Vertex<Real>& position) const {
    const auto [x, y, z, w] = position;
    if (space == VertexSpace::clip) return {x * (Real(width) / 2), y * (Real(height) / 2), z, w};
    const ScreenPoint<Real> first = centre<Real>(0, 0);
    return {(x + first.x) * z, (y + first.y) * z, -1, z};
  }

  /// The gradient of a position, from that of its vertex().
  template <class Real>
  MIPGRAD_INLINE Vertex<Real> position_gradient(const Vertex<Real>& position,
                                                const Vertex<Real>& g) const {
    if (space == VertexSpace::clip) return vertex(g);
    const ScreenPoint<Real> first = centre<Real>(0, 0);
    return {g.x * position.z, g.y * position.z,
            g.w + g.x * (position.x + first.x) + g.y * (position.y + first.y), 0};
  }

  /// The depth that users see, from a vertex's or a fragment's z / w. It is its own inverse.
  template <class Real>
  MIPGRAD_INLINE Real depth(Real z_over_w) const {
    return space == VertexSpace::clip ? z_over_w : -1 / z_over_w;
  }
};

}  // namespace mipgrad::math
