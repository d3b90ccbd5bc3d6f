// A chunk of channels. A GPU works on one channel at a time, and a CPU on all as one vector, which
// its compiler doesn't find by itself among a stage's scalar code.
#pragma once

#include <cstring>

#include "common/dispatch.h"
#include "common/packed.h"

namespace mipgrad::kernels {

using math::Values;

#ifdef __CUDACC__

/// Channel c is channel(c).
template <class Real, int Count, class Channel>
MIPGRAD_INLINE Values<Real, Count> gather(const Channel& channel) {
  Values<Real, Count> values;
  MIPGRAD_UNROLL
  for (int c = 0; c < Count; ++c) values[c] = channel(c);
  return values;
}

template <int Count, class Real>
MIPGRAD_INLINE Values<Real, Count> load_quads(const Real* first) {
  return load_packed<Count>(first);
}

/// As store_packed(). nvcc would merge that with the stores of single channels, and so lose it.
template <class Real, int Count>
MIPGRAD_INLINE void store_quads(Real* first, const Values<Real, Count>& values) {
#ifdef __CUDA_ARCH__
  if constexpr (std::is_same_v<Real, float>) {
    MIPGRAD_UNROLL
    for (int c = 0; c < Count; c += 4) {
      __stwb(reinterpret_cast<float4*>(first + c),
             float4{values[c], values[c + 1], values[c + 2], values[c + 3]});
    }
  } else
#endif
  {
    store_packed(first, values);
  }
}

template <class Real, int Count>
MIPGRAD_INLINE void add_scaled(Values<Real, Count>& sum, Real weight,
                               const Values<Real, Count>& term) {
  MIPGRAD_UNROLL
  for (int c = 0; c < Count; ++c) sum[c] += weight * term[c];
}

template <class Real, int Count>
MIPGRAD_INLINE Values<Real, Count> operator-(Values<Real, Count> a, const Values<Real, Count>& b) {
  MIPGRAD_UNROLL
  for (int c = 0; c < Count; ++c) a[c] -= b[c];
  return a;
}

template <class Real, int Count>
MIPGRAD_INLINE Real dot(const Values<Real, Count>& a, const Values<Real, Count>& b) {
  Real sum = a[0] * b[0];
  MIPGRAD_UNROLL
  for (int c = 1; c < Count; ++c) sum += a[c] * b[c];
  return sum;
}

#else

template <class Real, int Count>
struct Lanes {
  using Vector [[gnu::vector_size(sizeof(Real) * Count)]] = Real;
  Vector all{};

  Lanes() = default;
  MIPGRAD_INLINE explicit Lanes(const Real* first) { std::memcpy(&all, first, sizeof all); }
  MIPGRAD_INLINE Lanes(const Values<Real, Count>& values) : Lanes(values.values) {}

  MIPGRAD_INLINE void store(Real* first) const { std::memcpy(first, &all, sizeof all); }
  MIPGRAD_INLINE Values<Real, Count> values() const {
    Values<Real, Count> result;
    store(result.values);
    return result;
  }
};

template <class Real, int Count, class Channel>
MIPGRAD_INLINE Values<Real, Count> gather(const Channel& channel) {
  Lanes<Real, Count> lanes;
  MIPGRAD_UNROLL
  for (int c = 0; c < Count; ++c) lanes.all[c] = channel(c);
  return lanes.values();
}

template <int Count, class Real>
MIPGRAD_INLINE Values<Real, Count> load_quads(const Real* first) {
  return Lanes<Real, Count>(first).values();
}

template <class Real, int Count>
MIPGRAD_INLINE void store_quads(Real* first, const Values<Real, Count>& values) {
  Lanes(values).store(first);
}

template <class Real, int Count>
MIPGRAD_INLINE void add_scaled(Values<Real, Count>& sum, Real weight,
                               const Values<Real, Count>& term) {
  Lanes lanes(sum);
  lanes.all += weight * Lanes(term).all;
  lanes.store(sum.values);
}

template <class Real, int Count>
MIPGRAD_INLINE Values<Real, Count> operator-(const Values<Real, Count>& a,
                                             const Values<Real, Count>& b) {
  Lanes lanes(a);
  lanes.all -= Lanes(b).all;
  return lanes.values();
}

template <class Real, int Count>
MIPGRAD_INLINE Real dot(const Values<Real, Count>& a, const Values<Real, Count>& b) {
  static_assert(Count == 2 || Count % 4 == 0);
  using Part = Lanes<Real, Count == 2 ? 2 : 4>;
  auto sums = Part(a.values).all * Part(b.values).all;
  MIPGRAD_UNROLL
  for (int c = 4; c < Count; c += 4) sums += Part(a.values + c).all * Part(b.values + c).all;
  if constexpr (Count == 2) {
    return sums[0] + sums[1];
  } else {
    return (sums[0] + sums[2]) + (sums[1] + sums[3]);
  }
}

#endif

}  // namespace mipgrad::kernels
