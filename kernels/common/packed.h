// Several adjacent elements that move as one load or store.
#pragma once

#include <mipgrad/math/lookup.h>

namespace mipgrad::kernels {

template <class T, int Count>
struct alignas(sizeof(T) * Count % 16 == 0 ? 16
               : Count == 3                ? sizeof(T)
                                           : sizeof(T) * Count) Packed {
  T items[Count];
};

template <int Count, class T>
MIPGRAD_INLINE math::Values<RealOf<T>, Count> load_packed(const T* first) {
  const auto packed = *reinterpret_cast<const Packed<T, Count>*>(first);
  math::Values<RealOf<T>, Count> values;
  MIPGRAD_UNROLL
  for (int c = 0; c < Count; ++c) values[c] = math::widen(packed.items[c]);
  return values;
}

template <class T, class Real, int Count>
MIPGRAD_INLINE void store_packed(T* first, const math::Values<Real, Count>& values) {
  Packed<T, Count> packed;
  MIPGRAD_UNROLL
  for (int c = 0; c < Count; ++c) packed.items[c] = math::narrow<T>(values[c]);
  *reinterpret_cast<Packed<T, Count>*>(first) = packed;
}

/// Stores or adds adjacent, aligned sums, rounding each once.
template <class T, class Real, int Count>
MIPGRAD_INLINE void put_packed(T* first, math::Values<Real, Count> sums, Write write) {
  if (write == Write::accumulate) {
    const auto held = load_packed<Count>(first);
    MIPGRAD_UNROLL
    for (int k = 0; k < Count; ++k) sums[k] += held[k];
  }
  store_packed(first, sums);
}

template <int Count, class T>
MIPGRAD_INLINE bool is_aligned(const T* first) {
  return reinterpret_cast<std::uintptr_t>(first) % alignof(Packed<T, Count>) == 0;
}

inline bool is_quad_aligned(const void* data, DType dtype) {
  return reinterpret_cast<std::uintptr_t>(data) % math::min<std::size_t>(16, 4 * size_of(dtype)) ==
         0;
}

/// Whether the last axis of a view splits into aligned groups of four.
inline bool packs_in_quads(const ConstView& view) {
  for (int axis = 0; axis + 1 < view.rank(); ++axis) {
    if (view.shape[axis] > 1 && view.strides[axis] % 4 != 0) return false;
  }
  return view.shape[-1] % 4 == 0 && view.strides[-1] == 1 && is_quad_aligned(view.data, view.dtype);
}

}  // namespace mipgrad::kernels
