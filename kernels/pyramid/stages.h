// From one level to the next, and back. Both directions gather, a group of channels at a time.
#pragma once

#include <mipgrad/math/reduction.h>

#include <algorithm>
#include <span>

#include "common/dispatch.h"
#include "common/packed.h"

namespace mipgrad::kernels {

template <class T, class Void>
math::Level<T> level_of(const BasicView<Void>& view) {
  return math::pyramid_view<T>(std::span(&view, 1)).levels[0];
}

/// Calls body(Int<Count>{}) with the number of channels that one item of a stage handles.
template <class Body>
void with_channel_group(std::span<const ConstView> views, Body&& body) {
  if (std::all_of(views.begin(), views.end(), packs_in_quads)) return body(Int<4>{});
  const auto is_rgb = [](const ConstView& view) {
    return view.shape[3] == 3 && view.strides[3] == 1;
  };
  if (std::all_of(views.begin(), views.end(), is_rgb)) return body(Int<3>{});
  body(Int<1>{});
}

template <class T, int Count>
struct Reduce {
  math::Level<const T> fine;
  math::Level<T> coarse;

  MIPGRAD_INLINE void operator()(std::int64_t image, int y, int x, int group) const {
    using Real = RealOf<T>;
    const math::Level<const T> source = fine.at(image, group * Count);
    const int across = math::reduction_taps(fine.width), down = math::reduction_taps(fine.height);
    math::Values<Real, Count> sum{};
    MIPGRAD_UNROLL
    for (int j = 0; j < 3; ++j) {
      MIPGRAD_UNROLL
      for (int i = 0; i < 3; ++i) {
        if (i >= across || j >= down) continue;
        const Real weight = math::reduction_weight<Real>(fine.width, x, i) *
                            math::reduction_weight<Real>(fine.height, y, j);
        const auto texel = load_packed<Count>(source.texel(2 * x + i, 2 * y + j));
        for (int c = 0; c < Count; ++c) sum[c] += weight * texel[c];
      }
    }
    store_packed(coarse.at(image, group * Count).texel(x, y), sum);
  }
};

template <class T, class Sum, int Count>
struct Expand {
  math::Level<const RealOf<T>> above;
  math::Level<const T> own;
  math::Level<Sum> target;
  Write write;

  MIPGRAD_INLINE void operator()(std::int64_t image, int y, int x, int group) const {
    using Real = RealOf<T>;
    const auto across = math::parents_of<Real>(own.width, x);
    const auto down = math::parents_of<Real>(own.height, y);
    const math::Level<const Real> parents = above.at(image, group * Count);
    auto sum = load_packed<Count>(own.at(image, group * Count).texel(x, y));
    MIPGRAD_UNROLL
    for (int j = 0; j < 2; ++j) {
      MIPGRAD_UNROLL
      for (int i = 0; i < 2; ++i) {
        if (i >= across.count || j >= down.count) continue;
        const auto texel = load_packed<Count>(parents.texel(across.first + i, down.first + j));
        for (int c = 0; c < Count; ++c) sum[c] += across.weight[i] * down.weight[j] * texel[c];
      }
    }
    Sum* result = target.at(image, group * Count).texel(x, y);
    if (write == Write::accumulate) {
      const auto before = load_packed<Count>(static_cast<const Sum*>(result));
      for (int c = 0; c < Count; ++c) sum[c] += before[c];
    }
    store_packed(result, sum);
  }
};

}  // namespace mipgrad::kernels
