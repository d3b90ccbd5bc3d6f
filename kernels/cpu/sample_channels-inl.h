// One sample's channels on the CPU, in a register where they fit. Compiled once per Highway target.
#if defined(MIPGRAD_CPU_SAMPLE_CHANNELS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef MIPGRAD_CPU_SAMPLE_CHANNELS_INL_H_
#undef MIPGRAD_CPU_SAMPLE_CHANNELS_INL_H_
#else
#define MIPGRAD_CPU_SAMPLE_CHANNELS_INL_H_
#endif

#include <hwy/highway.h>
#include <mipgrad/math/half.h>

#include <algorithm>
#include <vector>

HWY_BEFORE_NAMESPACE();
namespace mipgrad::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class D, class T>
HWY_INLINE hn::Vec<D> load_widened(D d, const T* first) {
  if constexpr (std::is_same_v<T, Half>) {
    const auto* halves = reinterpret_cast<const hwy::float16_t*>(first);
    return hn::PromoteTo(d, hn::LoadU(hn::Rebind<hwy::float16_t, D>(), halves));
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    const auto bits = hn::LoadU(hn::Rebind<std::uint16_t, D>(), &first->bits);
    return hn::BitCast(d, hn::ShiftLeft<16>(hn::PromoteTo(hn::Rebind<std::uint32_t, D>(), bits)));
  } else {
    return hn::LoadU(d, first);
  }
}

/// Any number of channels, any stride apart.
template <class Real>
class AnyChannels {
 public:
  explicit AnyChannels(std::int64_t count) : values_(count), count_(count) {}

  HWY_INLINE void clear() { std::fill(values_.begin(), values_.end(), Real(0)); }

  template <class T>
  HWY_INLINE void load(const T* first) {
    for (std::int64_t c = 0; c < count_; ++c) values_[c] = math::widen(first[c]);
  }
  template <class T>
  HWY_INLINE void store(T* first) const {
    for (std::int64_t c = 0; c < count_; ++c) first[c] = math::narrow<T>(values_[c]);
  }

  template <class T>
  HWY_INLINE void gather(const T* texel, std::int64_t stride, Real weight) {
    add_scaled(values_.data(), 1, texel, stride, weight);
  }
  HWY_INLINE void scatter(Real* texel, std::int64_t stride, Real weight) const {
    add_scaled(texel, stride, values_.data(), 1, weight);
  }

  template <class T>
  HWY_NOINLINE Real dot(const T* texel, std::int64_t stride) const {
    const std::int64_t whole = stride == 1 ? vectorized() : 0;
    auto sums = hn::Zero(D());
    for (std::int64_t c = 0; c < whole; c += kLanes) {
      sums = hn::MulAdd(hn::LoadU(D(), &values_[c]), load_widened(D(), texel + c), sums);
    }
    Real sum = hn::GetLane(hn::SumOfLanes(D(), sums));
    for (std::int64_t c = whole; c < count_; ++c)
      sum += values_[c] * math::widen(texel[c * stride]);
    return sum;
  }

 private:
  using D = hn::CappedTag<Real, 8>;
  static constexpr std::int64_t kLanes = hn::MaxLanes(D());

  // Highway's one-lane fallback doesn't convert infinite halves, so it leaves all to the tail.
  HWY_INLINE std::int64_t vectorized() const { return kLanes > 1 ? count_ / kLanes * kLanes : 0; }

  template <class T>
  HWY_NOINLINE void add_scaled(Real* sum, std::int64_t sum_stride, const T* term,
                               std::int64_t term_stride, Real weight) const {
    const std::int64_t whole = sum_stride == 1 && term_stride == 1 ? vectorized() : 0;
    for (std::int64_t c = 0; c < whole; c += kLanes) {
      const auto before = hn::LoadU(D(), sum + c);
      hn::StoreU(hn::MulAdd(hn::Set(D(), weight), load_widened(D(), term + c), before), D(),
                 sum + c);
    }
    for (std::int64_t c = whole; c < count_; ++c) {
      sum[c * sum_stride] += weight * math::widen(term[c * term_stride]);
    }
  }

  std::vector<Real> values_;
  std::int64_t count_;
};

#if HWY_TARGET != HWY_SCALAR
/// One, three or four adjacent channels, in one register.
template <int Count>
class FewChannels {
 public:
  explicit FewChannels(std::int64_t) : values_(hn::Zero(D())) {}

  HWY_INLINE void clear() { values_ = hn::Zero(D()); }

  template <class T>
  HWY_INLINE void load(const T* first) {
    values_ = read(first);
  }
  template <class T>
  HWY_INLINE void store(T* first) const {
    if constexpr (std::is_same_v<T, float>) {
      write(values_, first);
    } else {
      float wide[Count];
      write(values_, wide);
      for (int c = 0; c < Count; ++c) first[c] = math::narrow<T>(wide[c]);
    }
  }

  template <class T>
  HWY_INLINE void gather(const T* texel, std::int64_t, float weight) {
    values_ = hn::MulAdd(hn::Set(D(), weight), read(texel), values_);
  }
  HWY_INLINE void scatter(float* texel, std::int64_t, float weight) const {
    write(hn::MulAdd(hn::Set(D(), weight), values_, read(texel)), texel);
  }
  template <class T>
  HWY_INLINE float dot(const T* texel, std::int64_t) const {
    return hn::GetLane(hn::SumOfLanes(D(), hn::Mul(values_, read(texel))));
  }

 private:
  using D = hn::FixedTag<float, Count == 1 ? 1 : 4>;
  using Two = hn::FixedTag<float, 2>;

  template <class T>
  HWY_INLINE static hn::Vec<D> read(const T* first) {
    if constexpr (Count == 3) {
      return hn::InsertLane(hn::ZeroExtendVector(D(), hn::LoadU(Two(), first)), 2, first[2]);
    } else {
      return load_widened(D(), first);
    }
  }
  HWY_INLINE static void write(hn::Vec<D> values, float* first) {
    if constexpr (Count == 3) {
      hn::StoreU(hn::LowerHalf(Two(), values), Two(), first);
      first[2] = hn::GetLane(hn::UpperHalf(Two(), values));
    } else {
      hn::StoreU(values, D(), first);
    }
  }

  hn::Vec<D> values_;
};
#endif

/// Calls body(std::type_identity<Channels>{}) with the fastest class that suits texels of type T.
template <class T, class Body>
void with_channels(std::int64_t count, [[maybe_unused]] bool adjacent, const Body& body) {
#if HWY_TARGET != HWY_SCALAR
  if constexpr (!std::is_same_v<T, double>) {
    if (adjacent && count == 4) return body(std::type_identity<FewChannels<4>>{});
  }
  if constexpr (std::is_same_v<T, float>) {
    if (adjacent && count == 3) return body(std::type_identity<FewChannels<3>>{});
    if (count == 1) return body(std::type_identity<FewChannels<1>>{});
  }
#endif
  static_cast<void>(count);
  body(std::type_identity<AnyChannels<RealOf<T>>>{});
}

}  // namespace mipgrad::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
