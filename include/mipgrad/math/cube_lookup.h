// lookup.h for cube maps. Levels are (6 N, S, S, C), and options.wrap is not read.
// A direction that is zero or infinite reads nothing.
#pragma once

#include <mipgrad/math/cube.h>
#include <mipgrad/math/lookup.h>

namespace mipgrad::math {
namespace detail {

/// What brings a direction's largest part to between 1 and 2, or 0 if it is zero or not finite.
/// A power of two, so that it changes no result.
template <class Number>
MIPGRAD_INLINE auto normalizer(const Vector3<Number>& direction) {
  const Vector3<Number> m = magnitudes(direction);
  const auto most = value_of(max(max(m.x, m.y), m.z));
  using Real = std::remove_const_t<decltype(most)>;
  if (!(most > Real(1e-37) && most < Real(1e38))) return Real(0);
  return Real(bit_cast<float>(0x7F000000 - (bit_cast<int>(static_cast<float>(most)) & 0x7F800000)));
}

/// Whether the lookup's numbers neither overflow nor vanish. False if one is NaN.
template <class Number>
MIPGRAD_INLINE bool is_ordinary(const CubeLookup<Number>& at) {
  const Number length2 = dot(at.direction, at.direction);
  const Number all2 =
      length2 + dot(at.by_x, at.by_x) + dot(at.by_y, at.by_y) + at.lod_bias * at.lod_bias;
  return length2 > Number(1e-6) && all2 < Number(1e12);
}

/// The same lookup, times a `factor` that makes it so.
template <class Number, class Real>
MIPGRAD_INLINE CubeLookup<Number> normalized(const CubeLookup<Number>& at, Real& factor) {
  factor = 1;
  if (is_ordinary(at)) [[likely]]
    return at;
  factor = has_nan(at) ? 0 : normalizer(at.direction);
  if (factor == 0) return {};
  const auto finite = [](const Vector3<Number>& d) {
    const Number high(kLongestFootprint), low(-kLongestFootprint);
    return Vector3<Number>{clamp(d.x, low, high), clamp(d.y, low, high), clamp(d.z, low, high)};
  };
  return {at.direction * factor, finite(at.by_x * factor), finite(at.by_y * factor), at.lod_bias};
}

/// Calls visit(face, share, Plan) for each face that takes part in a normalized() lookup.
template <class T, class Number, class Visit>
MIPGRAD_INLINE void walk_faces(const PyramidView<T>& cube, const CubeLookup<Number>& at,
                               SampleOptions options, Visit&& visit) {
  if (!(dot(at.direction, at.direction) > Number(0))) return;
  options.wrap = Wrap::cube;
  const int size = cube.levels[0].width, nearest_axis = face_of(at.direction) / 2;
  const TextureScale<Number> scale(size, size, cube.scale.last_level + 1);
  MIPGRAD_DONT_UNROLL
  for (int k = 0; k < 3; ++k) {
    // A single tap is OpenGL's and nvdiffrast's trilinear filter, which looks at one face only.
    if (k > 0 && options.max_anisotropy == 1) break;
    const int axis = (nearest_axis + k) % 3, face = face_on_axis(at.direction, axis);
    const Number share =
        options.max_anisotropy == 1 ? Number(1) : face_share(at.direction, axis, size);
    if (share > Number(0)) visit(face, share, make_plan(face_lookup(at, face), scale, options));
  }
}

/// What one probe reads through dot(level, CubeTexel), with slopes on the plane of `face`.
template <class Real, class Dot>
MIPGRAD_INLINE ProbeReading<Real> read_probe(const Probe<Real>& probe, int face, int level,
                                             int size, Filter filter, Dot& dot) {
  using Number = Dual<Real, 2>;
  const FacePoint<Number> point =
      onto_cube<Number>({face, Number::variable(probe.u, 0), Number::variable(probe.v, 1)});
  TexelWeight<Real> sum{};
  walk_cube_texels<Real>({point.face, point.u.value, point.v.value}, size, filter,
                         [&](CubeTexel texel, const TexelWeight<Real>& weight) {
                           const Real value = dot(level, texel);
                           sum.value += weight.value * value;
                           sum.slope_x += weight.slope_x * value;
                           sum.slope_y += weight.slope_y * value;
                         });
  const Number moved = (point.u * sum.slope_x + point.v * sum.slope_y) * Real(size);
  return {sum.value, moved.slope[0], moved.slope[1]};
}

}  // namespace detail

/// Calls visit(level, CubeTexel, weight) for each texel read. A texel may come several times.
template <class T, class Number, class Visit>
MIPGRAD_INLINE void visit_cube_lookup(const PyramidView<T>& cube, const CubeLookup<Number>& at,
                                      const SampleOptions& options, Visit visit) {
  decltype(value_of(at.lod_bias)) factor;
  detail::walk_faces(cube, detail::normalized(at, factor), options,
                     [&](int face, Number share, const Plan<Number>& plan) {
                       MIPGRAD_DONT_UNROLL
                       for (int side = 0; side < plan.levels(); ++side) {
                         const int level = plan.fine_level + side;
                         walk_probes(plan, side, [&](const Probe<Number>& probe) {
                           const Number probe_weight = share * probe.weight;
                           walk_cube_texels(
                               onto_cube<Number>({face, probe.u, probe.v}),
                               cube.levels[level].width, options.filter,
                               [&](CubeTexel texel, const TexelWeight<Number>& weight) {
                                 visit(level, texel, probe_weight * weight.value);
                               });
                         });
                       }
                     });
}

/// The gradient of the sum of dot(level, CubeTexel) × weight over the texels read.
template <class T, class Real, class Dot>
MIPGRAD_INLINE CubeLookup<Real> visit_cube_gradient(const PyramidView<T>& cube,
                                                    const CubeLookup<Real>& given,
                                                    const SampleOptions& options, Dot dot) {
  if (has_nan(given)) return {{NAN, NAN, NAN}, {NAN, NAN, NAN}, {NAN, NAN, NAN}, NAN};
  Real factor;
  const CubeLookup<Real> at = detail::normalized(given, factor);
  CubeLookup<Real> total{};
  detail::walk_faces(cube, at, options, [&](int face, Real share, const Plan<Real>& plan) {
    PlanGradient<Real> by_plan;
    Real value = 0;
    const bool free_lod = plan.lod_is_free(cube.scale, true);
    MIPGRAD_DONT_UNROLL
    for (int side = 0; side < (free_lod ? 2 : plan.levels()); ++side) {
      const int level = plan.fine_level + side, size = cube.levels[level].width;
      walk_probes(plan, side, [&](const Probe<Real>& probe) {
        const auto reading = detail::read_probe(probe, face, level, size, options.filter, dot);
        by_plan.template add<Slopes::all>(plan, probe, reading, free_lod);
        value += probe.weight * reading.value;
      });
    }
    const Jacobian<Real> by_j =
        jacobian_gradient(face_lookup(at, face).jacobian, by_plan, cube.scale, options);
    const CubeLookup<Real> own =
        face_lookup_gradient(at, face, {by_plan.u, by_plan.v, by_j, by_plan.line.lod});
    total = {total.direction + own.direction * share, total.by_x + own.by_x * share,
             total.by_y + own.by_y * share, total.lod_bias + own.lod_bias * share};
    if (share < 1) {
      const Dual<Real, 3> moved =
          face_share(variables<Dual<Real, 3>>(at.direction, 0), face / 2, cube.levels[0].width);
      total.direction =
          total.direction + Vector3<Real>{moved.slope[0], moved.slope[1], moved.slope[2]} * value;
    }
  });
  const auto scaled = [factor](Real x) {
    const Real largest = sizeof(Real) == 4 ? 3e38 : 1e300;
    return abs(x) < largest ? clamp(x * factor, -largest, largest) : x * factor;
  };
  const auto as_given = [&](const Vector3<Real>& d) {
    return Vector3<Real>{scaled(d.x), scaled(d.y), scaled(d.z)};
  };
  return {as_given(total.direction), as_given(total.by_x), as_given(total.by_y), total.lod_bias};
}

/// Where a texel of cube `image` begins.
template <class T>
MIPGRAD_INLINE T* cube_texel(const Level<T>& level, std::int64_t image, CubeTexel texel) {
  return level.at(kCubeFaces * image + texel.face).texel(texel.column, texel.row);
}

/// The first `Channels` channels of one sample of cube `image`.
template <int Channels, class T>
MIPGRAD_INLINE Values<RealOf<T>, Channels> cube_lookup(const PyramidView<T>& cube,
                                                       const CubeLookup<RealOf<T>>& at,
                                                       const SampleOptions& options = {},
                                                       std::int64_t image = 0) {
  auto sum = detail::start_of_sum<RealOf<T>, Channels>(at);
  visit_cube_lookup(cube, at, options, [&](int i, CubeTexel where, RealOf<T> weight) {
    detail::add_texel(sum, weight, cube, i, cube_texel(cube.levels[i], image, where));
  });
  return sum;
}

/// Adds one sample's share to the levels' gradient, atomically.
template <int Channels, class Real>
MIPGRAD_INLINE void scatter_cube_lookup(const PyramidView<Real>& grad_levels,
                                        const CubeLookup<Real>& at,
                                        const Values<Real, Channels>& grad_output,
                                        const SampleOptions& options = {}, std::int64_t image = 0) {
  visit_cube_lookup(grad_levels, at, options, [&](int i, CubeTexel where, Real weight) {
    detail::add_to_texel(grad_output, weight, grad_levels, i,
                         cube_texel(grad_levels.levels[i], image, where));
  });
}

/// The gradients of one sample's direction, its derivatives and the bias.
template <int Channels, class T>
MIPGRAD_INLINE CubeLookup<RealOf<T>> cube_lookup_gradient(
    const PyramidView<T>& cube, const CubeLookup<RealOf<T>>& at,
    const Values<RealOf<T>, Channels>& grad_output, const SampleOptions& options = {},
    std::int64_t image = 0) {
  return visit_cube_gradient(cube, at, options, [&](int i, CubeTexel where) {
    return detail::dot_texel(grad_output, cube, i, cube_texel(cube.levels[i], image, where));
  });
}

}  // namespace mipgrad::math
