// Forward-mode derivatives, so that no formula needs a hand-written twin for its gradient.
#pragma once

#include <mipgrad/math/portable.h>

namespace mipgrad::math {

/// A value and its derivatives with respect to N variables. Comparisons look at the value.
template <class Real, int N>
struct Dual {
  Real value;
  Real slope[N];

  Dual() = default;
  template <class Constant>
  MIPGRAD_INLINE explicit Dual(Constant constant) : value(static_cast<Real>(constant)), slope{} {}

  MIPGRAD_INLINE static Dual variable(Real at, int index) {
    Dual result(at);
    result.slope[index] = 1;
    return result;
  }

  /// f(this), given f and f′ at this value.
  MIPGRAD_INLINE Dual chained(Real f, Real derivative) const {
    Dual result(f);
    MIPGRAD_UNROLL
    for (int k = 0; k < N; ++k) result.slope[k] = derivative * slope[k];
    return result;
  }

  /// f(this, other), given f and its two partial derivatives.
  MIPGRAD_INLINE Dual chained(const Dual& other, Real f, Real by_this, Real by_other) const {
    Dual result(f);
    MIPGRAD_UNROLL
    for (int k = 0; k < N; ++k) result.slope[k] = by_this * slope[k] + by_other * other.slope[k];
    return result;
  }

  MIPGRAD_INLINE explicit operator int() const { return static_cast<int>(value); }

  MIPGRAD_INLINE Dual operator-() const { return chained(-value, -1); }
  MIPGRAD_INLINE Dual operator+(const Dual& b) const { return chained(b, value + b.value, 1, 1); }
  MIPGRAD_INLINE Dual operator-(const Dual& b) const { return chained(b, value - b.value, 1, -1); }
  MIPGRAD_INLINE Dual operator*(const Dual& b) const {
    return chained(b, value * b.value, b.value, value);
  }
  MIPGRAD_INLINE Dual operator/(const Dual& b) const {
    const Real quotient = value / b.value;
    return chained(b, quotient, 1 / b.value, -quotient / b.value);
  }
  MIPGRAD_INLINE Dual operator+(Real b) const { return chained(value + b, 1); }
  MIPGRAD_INLINE Dual operator-(Real b) const { return chained(value - b, 1); }
  MIPGRAD_INLINE Dual operator*(Real b) const { return chained(value * b, b); }

  MIPGRAD_INLINE bool operator<(const Dual& b) const { return value < b.value; }
  MIPGRAD_INLINE bool operator>(const Dual& b) const { return value > b.value; }
  MIPGRAD_INLINE bool operator<=(const Dual& b) const { return value <= b.value; }
  MIPGRAD_INLINE bool operator>=(const Dual& b) const { return value >= b.value; }
  MIPGRAD_INLINE bool operator==(const Dual& b) const { return value == b.value; }
};

MIPGRAD_INLINE float value_of(float x) { return x; }
MIPGRAD_INLINE double value_of(double x) { return x; }
template <class Real, int N>
MIPGRAD_INLINE Real value_of(const Dual<Real, N>& x) {
  return x.value;
}

template <class Real, int N>
MIPGRAD_INLINE Dual<Real, N> select(bool condition, Dual<Real, N> a, Dual<Real, N> b) {
  Dual<Real, N> result(condition ? a.value : b.value);
  MIPGRAD_UNROLL
  for (int k = 0; k < N; ++k) result.slope[k] = condition ? a.slope[k] : b.slope[k];
  return result;
}

template <class Real, int N>
MIPGRAD_INLINE Dual<Real, N> abs(const Dual<Real, N>& x) {
  return x.chained(abs(x.value), x.value < 0 ? -1 : 1);
}
template <class Real, int N>
MIPGRAD_INLINE Dual<Real, N> floor(const Dual<Real, N>& x) {
  return Dual<Real, N>(floor(x.value));
}
template <class Real, int N>
MIPGRAD_INLINE Dual<Real, N> ceil(const Dual<Real, N>& x) {
  return Dual<Real, N>(ceil(x.value));
}
template <class Real, int N>
MIPGRAD_INLINE Dual<Real, N> round_even(const Dual<Real, N>& x) {
  return Dual<Real, N>(round_even(x.value));
}
template <class Real, int N>
MIPGRAD_INLINE Dual<Real, N> sqrt(const Dual<Real, N>& x) {
  const Real root = sqrt(x.value);
  return x.chained(root, Real(0.5) * reciprocal(root));
}
template <class Real, int N>
MIPGRAD_INLINE Dual<Real, N> quick_sqrt(const Dual<Real, N>& x) {
  return x.chained(quick_sqrt(x.value), Real(0.5) * rsqrt(x.value));
}
template <class Real, int N>
MIPGRAD_INLINE Dual<Real, N> rsqrt(const Dual<Real, N>& x) {
  const Real f = rsqrt(x.value);
  return x.chained(f, Real(-0.5) * f * f * f);
}
template <class Real, int N>
MIPGRAD_INLINE Dual<Real, N> reciprocal(const Dual<Real, N>& x) {
  const Real f = reciprocal(x.value);
  return x.chained(f, -f * f);
}
template <class Real, int N>
MIPGRAD_INLINE Dual<Real, N> log2(const Dual<Real, N>& x) {
  return x.chained(log2(x.value), Real(1.4426950408889634) * reciprocal(x.value));
}

}  // namespace mipgrad::math
