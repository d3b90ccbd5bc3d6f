// From a Jacobian to a line of taps and a level. docs/sampler.md states the rules.
// Approximating an ellipse by probes along its major axis is from J. McCormack, R. Perry,
// K. Farkas and N. Jouppi, "Feline: fast elliptical lines for anisotropic texture mapping", 1999.
//
// `Number` is a Real or a Dual. Nothing here branches on data, so CPU loops over it vectorize.
#pragma once

#include <mipgrad/math/dual.h>
#include <mipgrad/math/options.h>

namespace mipgrad::math {

/// In the order of a (2, 2) tensor whose [i][j] is d uv[j] / d pixel[i].
template <class Number>
struct Jacobian {
  Number du_dx, dv_dx, du_dy, dv_dy;
};

/// What a footprint needs to know of a pyramid.
template <class Real>
struct TextureScale {
  Real width, height;              ///< Of level 0, in texels.
  Real texel_width, texel_height;  ///< Their reciprocals.
  int last_level;

  TextureScale() = default;
  MIPGRAD_INLINE TextureScale(int columns, int rows, int levels)
      : width(Real(columns)),
        height(Real(rows)),
        texel_width(1 / width),
        texel_height(1 / height),
        last_level(levels - 1) {}
};

/// ceil(span) taps on a line through the sample, a step apart except in the middle.
template <class Number>
struct TapLine {
  Number step_u, step_v;
  Number span;  ///< 1 to max_anisotropy.
  Number lod;   ///< Before bias and clamping.
};

template <class Number>
struct Tap {
  Number offset;  ///< In steps.
  Number weight;
};

/// Taps fill the line from both ends. So as the span grows past a whole number, either the middle
/// tap splits in two or a new one fades in there, and the sum never jumps.
template <class Number>
class TapSpacing {
 public:
  using Real = decltype(value_of(Number()));

  MIPGRAD_INLINE TapSpacing(Number span, int count)
      : pull_((span - Real(count)) * Real(0.5)),
        outer_weight_(reciprocal(span)),
        middle_weight_((pull_ * Real(count % 2 ? 2 : 1) + Real(1)) * outer_weight_) {}

  /// `place` runs from 1 − count to count − 1, in twos.
  MIPGRAD_INLINE Tap<Number> operator[](Real place) const {
    return {pull_ * clamp(place, Real(-1), Real(1)) + place * Real(0.5),
            select(abs(place) < 2, middle_weight_, outer_weight_)};
  }

 private:
  Number pull_;  // How far each half of the line lies from whole steps: −½ to 0.
  Number outer_weight_, middle_weight_;
};

/// A tap line in texels of level 0, and the width of the filter at each tap.
template <class Number>
struct TexelLine {
  Number step_x, step_y, span, width;
};

template <class Number>
MIPGRAD_INLINE TexelLine<Number> opengl_line(const Jacobian<Number>& j, int most_taps, bool force) {
  using Real = decltype(value_of(j.du_dx));
  const Number px = sqrt(j.du_dx * j.du_dx + j.dv_dx * j.dv_dx + Real(1e-12));
  const Number py = sqrt(j.du_dy * j.du_dy + j.dv_dy * j.dv_dy + Real(1e-12));
  const Number longer = max(px, py);
  const Real needed = min(ceil(value_of(longer) / value_of(min(px, py))), Real(most_taps));
  const Real count = select(force, Real(most_taps), needed);
  const Real spacing = reciprocal(count + 1);
  return {select(px > py, j.du_dx, j.du_dy) * spacing, select(px > py, j.dv_dx, j.dv_dy) * spacing,
          Number(count), longer * reciprocal(needed)};
}

// These constants were fitted together, to supersampled renders of photos, patterns and noise.
/// A tap's width² is (this × the minor axis)² and a constant. A trilinear tap blurs more than a box
/// as wide as its level's texels, but on level 0 it adds nothing to the reconstruction's own blur.
inline constexpr double kMinorAxisShare = 0.64, kLeastWidth2 = 0.58;
/// From tap to tap, in widths.
inline constexpr double kTapStep = 1.1;
/// How span² grows with the excess. Two taps that nearly meet blur less than a box of their span,
/// so it rises steeply at first.
inline constexpr double kSteepGrowth = 2.5, kLongGrowth = 0.9, kHeadStart = 0.85;

template <class Number>
MIPGRAD_INLINE TexelLine<Number> ellipse_line(const Jacobian<Number>& j, int most_taps,
                                              bool force) {
  using Real = decltype(value_of(j.du_dx));
  const Number one(1);
  const auto most = static_cast<Real>(most_taps);

  // The eigenvalues of JᵀJ, mean ± spread, are the squares of the singular values.
  const Number uu = j.du_dx * j.du_dx + j.du_dy * j.du_dy;
  const Number vv = j.dv_dx * j.dv_dx + j.dv_dy * j.dv_dy;
  const Number uv = j.du_dx * j.dv_dx + j.du_dy * j.dv_dy;
  const Number mean = (uu + vv) * Real(0.5), skew = (uu - vv) * Real(0.5);
  const Number spread = quick_sqrt(skew * skew + uv * uv + Real(1e-16));
  const Number major2 = mean + spread, minor2 = mean - spread;

  const Number across2 = minor2 * Real(kMinorAxisShare * kMinorAxisShare) + Real(kLeastWidth2);
  const Number width2 = max(max(across2, major2 * reciprocal(most * most)), one);
  const Number per_width = rsqrt(width2), width = width2 * per_width;
  // The line supplies what the major axis has beyond the minor one and beyond each tap's own blur,
  // in steps². That vanishes on a circle, which is why its undefined direction does no harm.
  const Number per_step = per_width * Real(1 / kTapStep);
  const Number excess = max(major2 - max(minor2, width2), Number(0)) * per_step * per_step;
  const Number growth =
      min(excess * Real(kSteepGrowth), excess * Real(kLongGrowth) + Real(kHeadStart));
  const Number span = min(quick_sqrt(growth + Real(1)), Number(most));

  const Number along = spread + abs(skew);
  const Number squeeze = select(force, (span - Real(1)) * reciprocal(max(most - 1, Real(1))), one);
  const Number scale = rsqrt(along * along + uv * uv) * width * Real(kTapStep) * squeeze;
  const bool wide = skew >= Number(0);
  return {select(wide, along, uv) * scale, select(wide, uv, along) * scale,
          select(force, Number(most), span), width};
}

/// Keeps the fourth powers above within float32. No texture is this many texels wide.
inline constexpr double kLongestFootprint = 1e9;

/// The Jacobian in texels of level 0, made finite.
template <class Number, class Real>
MIPGRAD_INLINE Jacobian<Number> in_texels(const Jacobian<Number>& j,
                                          const TextureScale<Real>& scale) {
  const Number high(kLongestFootprint), low(-kLongestFootprint);
  return {clamp(j.du_dx * scale.width, low, high), clamp(j.dv_dx * scale.height, low, high),
          clamp(j.du_dy * scale.width, low, high), clamp(j.dv_dy * scale.height, low, high)};
}

/// The taps of a footprint or, for `box`, of each quarter of the pixel.
template <class Number, class Real>
MIPGRAD_INLINE TapLine<Number> tap_line(const Jacobian<Number>& jacobian,
                                        const TextureScale<Real>& scale,
                                        const SampleOptions& options) {
  const Jacobian<Number> j = in_texels(jacobian, scale);
  TexelLine<Number> line;
  if (options.footprint == Footprint::opengl) {
    line = opengl_line(j, options.max_anisotropy, options.force_max_taps);
  } else {
    const Real part = options.footprint == Footprint::box ? Real(0.5) : Real(1);
    line = ellipse_line<Number>({j.du_dx * part, j.dv_dx * part, j.du_dy * part, j.dv_dy * part},
                                options.max_anisotropy, options.force_max_taps);
  }
  const auto widest = static_cast<Real>(1U << scale.last_level);
  const Number clip = select(options.clip_footprint & (line.width > Number(widest)),
                             reciprocal(line.width) * widest, Number(1));
  return {line.step_x * clip * scale.texel_width, line.step_y * clip * scale.texel_height,
          line.span, log2(line.width)};
}

}  // namespace mipgrad::math
