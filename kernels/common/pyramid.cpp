// Both directions gather, and are bound by memory, so one stage each serves both devices.
#include "common/pyramid.h"

#include <mipgrad/math/reduction.h>

#include <span>

#include "common/dispatch.h"
#include "common/packed.h"
#include "runtime/for_each.h"

namespace mipgrad::kernels {
namespace {

template <class T, class Void>
math::Level<T> level_of(const BasicView<Void>& view) {
  return math::pyramid_view<T>(std::span(&view, 1)).levels[0];
}

/// Calls body(Int<Count>{}) with the number of channels that one item of a stage handles.
template <class Body>
void with_channel_group(std::initializer_list<ConstView> views, Body&& body) {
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

/// Runs a stage on the GPU, where each item works out its own place.
template <class Stage, class Index>
struct AtFlatIndex {
  Stage stage;
  Index rows, columns, groups;

  MIPGRAD_INLINE void operator()(std::int64_t item) const {
    const auto i = static_cast<Index>(item);
    const Index texel = i / groups, line = texel / columns, image = line / rows;
    stage(image, line - image * rows, texel - line * columns, i - texel * groups);
  }
};

template <class Stage>
void for_each_texel(const Context& context, const Shape& shape, int count, const Stage& stage) {
  const int rows = shape[1], columns = shape[2], groups = shape[3] / count;
  if (context.is_cuda()) {
    const std::int64_t items = shape.elements() / count;
    const auto run = [&]<class Index>(Index) {
      for_each(context, items,
               AtFlatIndex<Stage, Index>{stage, Index(rows), Index(columns), Index(groups)});
    };
    return items >> 32 ? run(std::uint64_t{}) : run(std::uint32_t{});
  }
  const std::int64_t grain = divide_up(16384, std::int64_t{columns} * groups);
  parallel_ranges(context, shape[0] * rows, grain, [&](std::int64_t begin, std::int64_t end) {
    const Stage local = stage;
    for (std::int64_t line = begin; line < end; ++line) {
      const std::int64_t image = line / rows;
      const int y = static_cast<int>(line % rows);
      for (int group = 0; group < groups; ++group) {
        for (int x = 0; x < columns; ++x) local(image, y, x, group);
      }
    }
  });
}

}  // namespace

void reduce_level(const Context& context, const ConstView& fine, const View& coarse) {
  with_storage_type(fine.dtype, [&]<class T>(T) {
    with_channel_group({fine, coarse}, [&]<int Count>(Int<Count>) {
      for_each_texel(context, coarse.shape, Count,
                     Reduce<T, Count>{level_of<const T>(fine), level_of<T>(coarse)});
    });
  });
}

void expand_level(const Context& context, const ConstView& above, const ConstView& own,
                  const View& sum, Write write) {
  with_storage_type(own.dtype, [&]<class T>(T) {
    with_channel_group({above, own, sum}, [&]<int Count>(Int<Count>) {
      const auto into = [&]<class Sum>(Sum) {
        for_each_texel(context, own.shape, Count,
                       Expand<T, Sum, Count>{level_of<const RealOf<T>>(above),
                                             level_of<const T>(own), level_of<Sum>(sum), write});
      };
      sum.dtype == own.dtype ? into(T{}) : into(RealOf<T>{});
    });
  });
}

}  // namespace mipgrad::kernels
