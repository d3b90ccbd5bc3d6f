// The `box` footprint with its four quarters across the lanes of one vector. They share their taps
// and levels, so this does a quarter of the arithmetic. Compiled once per Highway target.
#if defined(MIPGRAD_CPU_SAMPLE_QUARTERS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef MIPGRAD_CPU_SAMPLE_QUARTERS_INL_H_
#undef MIPGRAD_CPU_SAMPLE_QUARTERS_INL_H_
#else
#define MIPGRAD_CPU_SAMPLE_QUARTERS_INL_H_
#endif

#include <hwy/highway.h>
#include <mipgrad/math/texture.h>

HWY_BEFORE_NAMESPACE();
namespace mipgrad::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

#if HWY_TARGET != HWY_SCALAR
/// A number type for the shared mathematics. Its operators are not forced inline, because that
/// mathematics is compiled for no target in particular: the kernel's HWY_FLATTEN inlines them.
struct Four {
  using D = hn::FixedTag<float, 4>;
  hn::Vec<D> lanes;

  Four(hn::Vec<D> values) : lanes(values) {}
  explicit Four(float all) : lanes(hn::Set(D(), all)) {}
  Four operator+(Four other) const { return hn::Add(lanes, other.lanes); }
  Four operator-(Four other) const { return hn::Sub(lanes, other.lanes); }
  Four operator*(Four other) const { return hn::Mul(lanes, other.lanes); }
};

inline Four floor(Four x) { return hn::Floor(x.lanes); }

template <class Level>
HWY_INLINE void walk_quarters(const math::Plan<float>& plan, int side, Wrap wrap,
                              const Level& level) {
  const Four::D d;
  const hn::RebindToSigned<Four::D> whole;
  alignas(16) static constexpr float kSignsX[] = {-1, 1, -1, 1}, kSignsY[] = {-1, -1, 1, 1};
  const Four sign_x = hn::Load(d, kSignsX), sign_y = hn::Load(d, kSignsY);
  const Four centre_u =
      Four(plan.u) + (sign_x * Four(plan.quarter.du_dx) + sign_y * Four(plan.quarter.du_dy));
  const Four centre_v =
      Four(plan.v) + (sign_x * Four(plan.quarter.dv_dx) + sign_y * Four(plan.quarter.dv_dy));
  const float level_weight = (side == 0 ? 1 - plan.coarse_share : plan.coarse_share) / 4;
  const math::TapSpacing<float> spacing(plan.line.span, plan.taps);
  const auto interior = [&](Four x, int size) {
    return hn::And(hn::Gt(x.lanes, hn::Zero(d)),
                   hn::Lt(x.lanes, hn::Set(d, std::min(size - 1, 1 << 24))));
  };

  for (int place = 1 - plan.taps; place < plan.taps; place += 2) {
    const math::Tap<float> tap = spacing[static_cast<float>(place)];
    const Four u = centre_u + Four(tap.offset * plan.line.step_u),
               v = centre_v + Four(tap.offset * plan.line.step_v);
    const Four x = math::texel_position(u, level.width), y = math::texel_position(v, level.height);
    const float weight = level_weight * tap.weight;
    if (HWY_UNLIKELY(
            !hn::AllTrue(d, hn::And(interior(x, level.width), interior(y, level.height))))) {
      alignas(16) float us[4], vs[4];
      hn::Store(u.lanes, d, us);
      hn::Store(v.lanes, d, vs);
      for (int q = 0; q < 4; ++q) {
        math::walk_texels<2>(level.width, level.height, us[q], vs[q], wrap,
                             [&](int column, int row, math::TexelWeight<float> texel) {
                               level.add(column, row, weight * texel.value);
                             });
      }
      continue;
    }
    const auto across = math::filter_weights<2>(x), down = math::filter_weights<2>(y);
    alignas(16) std::int32_t columns[4], rows[4];
    alignas(16) float weights[4][4];
    hn::Store(hn::NearestInt(across.first.lanes), whole, columns);
    hn::Store(hn::NearestInt(down.first.lanes), whole, rows);
    for (int k = 0; k < 4; ++k) {
      hn::Store((Four(weight) * math::texel_weight(across, down, k % 2, k / 2).value).lanes, d,
                weights[k]);
    }
    MIPGRAD_UNROLL
    for (int q = 0; q < 4; ++q) {
      MIPGRAD_UNROLL
      for (int k = 0; k < 4; ++k) level.add(columns[q] + k % 2, rows[q] + k / 2, weights[k][q]);
    }
  }
}
#endif

/// math::walk_weights(), with the quarters vectorized where that applies.
template <int Width, class Real, class OnLevel>
HWY_INLINE void walk_weights(const math::Plan<Real>& plan, Wrap wrap, const OnLevel& on_level) {
#if HWY_TARGET != HWY_SCALAR
  if constexpr (Width == 2 && std::is_same_v<Real, float>) {
    if (plan.parts == 4) {
      for (int side = 0; side < plan.levels(); ++side)
        walk_quarters(plan, side, wrap, on_level(plan.fine_level + side));
      return;
    }
  }
#endif
  math::walk_weights<Width>(plan, wrap, on_level);
}

}  // namespace mipgrad::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
