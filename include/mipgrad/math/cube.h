// The geometry of a cube map. Faces and their axes are those of the OpenGL 4.6 specification,
// section 8.13: +x, −x, +y, −y, +z, −z. `Number` is a Real, a Dual or, for texels, an int.
#pragma once

#include <mipgrad/math/plan.h>
#include <mipgrad/math/stencil.h>
#include <mipgrad/math/vector3.h>

namespace mipgrad::math {

inline constexpr int kCubeFaces = 6;

/// One sample's coordinates, or their gradients. The direction may have any length.
template <class Number>
struct CubeLookup {
  Vector3<Number> direction;
  Vector3<Number> by_x = {}, by_y = {};  ///< d direction / d pixel.
  Number lod_bias = {};
};

template <class Number>
MIPGRAD_INLINE bool has_nan(const CubeLookup<Number>& at) {
  return has_nan(at.direction, at.by_x, at.by_y) || is_nan(at.lod_bias);
}

/// The solid angle of a texel of a face that is `size` texels wide, to one part in 10⁴.
template <class Real>
MIPGRAD_INLINE Real texel_solid_angle(int column, int row, int size) {
  // The closed form is a difference of arctangents, which cancels in float32. This sums cells of
  // the density q^−3/2, for q = 1 + x² + y², each corrected by its Laplacian.
  const int cells = size >= 16 ? 1 : (15 + size) / size;
  const Real side = Real(2) / Real(size * cells);
  Real sum = 0;
  for (int j = row * cells; j < (row + 1) * cells; ++j) {
    for (int i = column * cells; i < (column + 1) * cells; ++i) {
      const Real x = (Real(i) + Real(0.5)) * side - 1, y = (Real(j) + Real(0.5)) * side - 1;
      const Real root = rsqrt(1 + x * x + y * y), per_q = root * root;
      sum += root * per_q * (1 + side * side * per_q * (9 - 15 * per_q) * Real(1.0 / 24));
    }
  }
  return sum * side * side;
}

/// A vector in a face's axes: along its rows, down its columns, and out of the cube.
template <class Number>
MIPGRAD_INLINE Vector3<Number> to_face(int face, const Vector3<Number>& d) {
  const bool positive = face % 2 == 0;
  if (face < 2) return {positive ? -d.z : d.z, -d.y, positive ? d.x : -d.x};
  if (face < 4) return {d.x, positive ? d.z : -d.z, positive ? d.y : -d.y};
  return {positive ? d.x : -d.x, -d.y, positive ? d.z : -d.z};
}

template <class Number>
MIPGRAD_INLINE Vector3<Number> from_face(int face, const Vector3<Number>& f) {
  const bool positive = face % 2 == 0;
  if (face < 2) return {positive ? f.z : -f.z, -f.y, positive ? -f.x : f.x};
  if (face < 4) return {f.x, positive ? f.z : -f.z, positive ? f.y : -f.y};
  return {positive ? f.x : -f.x, -f.y, positive ? f.z : -f.z};
}

template <class Number>
MIPGRAD_INLINE Vector3<Number> magnitudes(const Vector3<Number>& d) {
  // Not max(x, −x): for sm_90, ptxas 13.0 drops the minus from an int's max(max(x, −x), y).
  const Number zero(0);
  return {d.x < zero ? -d.x : d.x, d.y < zero ? -d.y : d.y, d.z < zero ? -d.z : d.z};
}

/// Of the two faces across `axis`, the one that `d` leans towards.
template <class Number>
MIPGRAD_INLINE int face_on_axis(const Vector3<Number>& d, int axis) {
  return 2 * axis + (d.along(axis) < Number(0) ? 1 : 0);
}

/// The face that `d` points at.
template <class Number>
MIPGRAD_INLINE int face_of(const Vector3<Number>& d) {
  const Vector3<Number> m = magnitudes(d);
  return face_on_axis(d, m.z > max(m.x, m.y) ? 2 : m.y > m.x ? 1 : 0);
}

/// A cube lookup as an ordinary one on the plane of a face.
template <class Number>
MIPGRAD_INLINE Lookup<Number> face_lookup(const CubeLookup<Number>& at, int face) {
  const Vector3<Number> d = to_face(face, at.direction);
  const Vector3<Number> dx = to_face(face, at.by_x), dy = to_face(face, at.by_y);
  const Number half(0.5), s = d.x / d.z, t = d.y / d.z, scale = half / d.z;
  return {s * half + half,
          t * half + half,
          {(dx.x - s * dx.z) * scale, (dx.y - t * dx.z) * scale, (dy.x - s * dy.z) * scale,
           (dy.y - t * dy.z) * scale},
          at.lod_bias};
}

/// Carries the gradient of face_lookup()'s result back to its argument.
template <class Real>
MIPGRAD_INLINE CubeLookup<Real> face_lookup_gradient(const CubeLookup<Real>& at, int face,
                                                     const Lookup<Real>& gradient) {
  const Vector3<Real> d = to_face(face, at.direction);
  const Real s = d.x / d.z, t = d.y / d.z, scale = Real(0.5) / d.z;
  // The projection's transpose. It serves the point and both derivatives.
  const auto lifted = [&](Real u, Real v) {
    return Vector3<Real>{u * scale, v * scale, -(u * s + v * t) * scale};
  };
  const Jacobian<Real>& j = gradient.jacobian;
  const Vector3<Real> dx = to_face(face, at.by_x), dy = to_face(face, at.by_y);
  const Vector3<Real> by_x = lifted(j.du_dx, j.dv_dx), by_y = lifted(j.du_dy, j.dv_dy);
  // The direction also moves the Jacobian: through s and t, and through the scale.
  Vector3<Real> by_d = lifted(gradient.u - 2 * scale * (j.du_dx * dx.z + j.du_dy * dy.z),
                              gradient.v - 2 * scale * (j.dv_dx * dx.z + j.dv_dy * dy.z));
  by_d.z -= 2 * scale * (dot(by_x, dx) + dot(by_y, dy));
  return {from_face(face, by_d), from_face(face, by_x), from_face(face, by_y), gradient.lod_bias};
}

/// How much the face across `axis` counts. Two faces' planes give one pixel different footprints,
/// so within half a texel of an edge their lookups are blended: else the result would jump there.
template <class Number>
MIPGRAD_INLINE Number face_share(const Vector3<Number>& direction, int axis, int size) {
  const Vector3<Number> m = magnitudes(direction);
  const Number most = max(max(m.x, m.y), m.z), sharpness(max(size, 16)), zero(0), one(1);
  const Vector3<Number> weight{max(one - (one - m.x / most) * sharpness, zero),
                               max(one - (one - m.y / most) * sharpness, zero),
                               max(one - (one - m.z / most) * sharpness, zero)};
  return weight.along(axis) / (weight.x + weight.y + weight.z);
}

template <class Number>
struct FacePoint {
  int face;
  Number u, v;
};

/// Where a point of a face's plane, however far past its edges, is seen on the cube.
template <class Number>
MIPGRAD_INLINE FacePoint<Number> onto_cube(const FacePoint<Number>& point) {
  const Number zero(0), half(0.5), one(1);
  if (min(point.u, point.v) >= zero && max(point.u, point.v) <= one) return point;
  const auto direction = from_face<Number>(point.face, {point.u - half, point.v - half, half});
  const int face = face_of(direction);
  const Vector3<Number> d = to_face(face, direction);
  return {face, d.x / d.z * half + half, d.y / d.z * half + half};
}

struct CubeTexel {
  int face, column, row;
};

/// The texel at an index that may lie past one edge of the face, with the cube unfolded there.
MIPGRAD_INLINE CubeTexel over_edge(CubeTexel texel, int size) {
  // In half texels from the cube's centre, so that the faces lie at ±size.
  Vector3<int> f{2 * texel.column + 1 - size, 2 * texel.row + 1 - size, size};
  const Vector3<int> m = magnitudes(f);
  const int overhang = max(m.x, m.y) - size;
  if (overhang < 0) return texel;
  f = {clamp(f.x, -size, size), clamp(f.y, -size, size), max(size - overhang, 1 - size)};
  const Vector3<int> position = from_face(texel.face, f);
  const int face = face_of(position);
  f = to_face(face, position);
  return {face, (f.x + size - 1) / 2, (f.y + size - 1) / 2};
}

/// Calls visit(CubeTexel, share) for the texels that stand for any index near a face.
///
/// Past a corner there is no face. The first texel there is the mean of the three that meet, as in
/// OpenGL. The cubic reaches further, and the weights 2/3 and −1/3 are those that make the three
/// faces agree along their edges. On the diagonal they come to that same mean.
template <class Real, class Visit>
MIPGRAD_INLINE void resolve_texel(CubeTexel texel, int size, Visit&& visit) {
  const int past_x = texel.column < 0 ? -texel.column : texel.column - size + 1;
  const int past_y = texel.row < 0 ? -texel.row : texel.row - size + 1;
  const int terms = min(past_x, past_y) <= 0 ? 1 : past_x == past_y ? 3 : 6;
  // `depth` texels beyond the edge that `index` lies past, or as many inside it.
  const auto mirrored = [size](int index, int depth, bool beyond) {
    const int from_edge = beyond ? -depth : min(depth, size) - 1;
    return index < 0 ? from_edge : size - 1 - from_edge;
  };
  MIPGRAD_DONT_UNROLL
  for (int k = 0; k < terms; ++k) {
    CubeTexel source = texel;
    if (terms > 1) {
      source.column = mirrored(texel.column, k < 3 ? past_y : past_x, k % 3 == 1);
      source.row = mirrored(texel.row, k < 3 ? past_x : past_y, k % 3 == 2);
    }
    const int thirds = terms == 1 ? 3 : terms == 3 ? 1 : k < 3 ? 2 : -1;
    visit(over_edge(source, size), Real(thirds) / Real(3));
  }
}

/// The weights of either smooth filter in one type, so that one loop serves both.
template <class Real>
MIPGRAD_INLINE FilterWeights<4, Real> smooth_weights(Real x, bool cubic) {
  if (cubic) return filter_weights<4>(x);
  const FilterWeights<2, Real> linear = filter_weights<2>(x);
  return {linear.first, {linear.weight[0], linear.weight[1]}, {linear.slope[0], linear.slope[1]}};
}

/// Calls visit(CubeTexel, TexelWeight) for each texel that a filtered read touches, on any face.
/// u and v are in [0, 1].
template <class Real, class Visit>
MIPGRAD_INLINE void walk_cube_texels(const FacePoint<Real>& point, int size, Filter filter,
                                     Visit&& visit) {
  if (filter == Filter::nearest) {
    const auto index = [size](Real u) { return min(static_cast<int>(u * Real(size)), size - 1); };
    return visit(CubeTexel{point.face, index(point.u), index(point.v)},
                 TexelWeight<Real>{Real(1), Real(0), Real(0)});
  }
  const Real x = point.u * Real(size) - Real(0.5), y = point.v * Real(size) - Real(0.5);
  // On faces of one texel, the cubic would reach past the neighbours.
  const bool cubic = filter == Filter::bicubic && size > 1;
  const auto across = smooth_weights(x, cubic), down = smooth_weights(y, cubic);
  const int column = static_cast<int>(across.first), row = static_cast<int>(down.first);
  if (!cubic && is_interior<2>(x, size) && is_interior<2>(y, size)) {
    MIPGRAD_UNROLL
    for (int k = 0; k < 4; ++k) {
      visit(CubeTexel{point.face, column + k % 2, row + k / 2},
            texel_weight(across, down, k % 2, k / 2));
    }
    return;
  }
  const int bits = cubic ? 2 : 1;
  MIPGRAD_DONT_UNROLL
  for (int k = 0; k < 1 << 2 * bits; ++k) {
    const int j = k >> bits, i = k - (j << bits);
    const TexelWeight<Real> w = texel_weight(across, down, i, j);
    resolve_texel<Real>({point.face, column + i, row + j}, size, [&](CubeTexel texel, Real share) {
      visit(texel, TexelWeight<Real>{w.value * share, w.slope_x * share, w.slope_y * share});
    });
  }
}

}  // namespace mipgrad::math
