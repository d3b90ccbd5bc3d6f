// The pyramid on the CPU, a level at a time.
#include "pyramid/pyramid.h"

#include <array>

#include "pyramid/stages.h"
#include "runtime/parallel.h"

namespace mipgrad::cpu {
namespace {

using kernels::level_of;

/// `Fine` is the stage's member for the finer level.
template <auto Fine, class Stage>
void for_each_texel(const Context& context, const Shape& shape, int count, const Stage& stage) {
  const int rows = shape[1], columns = shape[2], groups = shape[3] / count;
  const std::int64_t grain = divide_up(16384, std::int64_t{columns} * groups);
  parallel_ranges(context, shape[0] * rows, grain, [&](std::int64_t begin, std::int64_t end) {
    const auto run = [=](const Stage local) __attribute__((always_inline)) {
      for (std::int64_t line = begin; line < end; ++line) {
        const std::int64_t image = line / rows;
        const int y = static_cast<int>(line % rows);
        for (int group = 0; group < groups; ++group) {
          for (int x = 0; x < columns; ++x) local(image, y, x, group);
        }
      }
    };
    if (((stage.*Fine).width | (stage.*Fine).height) % 2 != 0) return run(stage);
    // This changes nothing, but shows the compiler that the taps and their weights are constant.
    Stage even = stage;
    (even.*Fine).width &= ~1;
    (even.*Fine).height &= ~1;
    run(even);
  });
}

}  // namespace

void reduce_levels(const Context& context, ConstView fine, std::span<const View> coarser) {
  for (const View& coarse : coarser) {
    with_storage_type(fine.dtype, [&]<class T>(T) {
      kernels::with_channel_group(
          std::array<ConstView, 2>{fine, coarse}, [&]<int Count>(Int<Count>) {
            using Stage = kernels::Reduce<T, Count>;
            for_each_texel<&Stage::fine>(context, coarse.shape, Count,
                                         Stage{level_of<const T>(fine), level_of<T>(coarse)});
          });
    });
    fine = coarse;
  }
}

void expand_levels(const Context& context, Levels own, std::span<const View> sums, Write write) {
  for (int i = own.size() - 2; i >= 0; --i) {
    const View &above = sums[i + 1], &sum = sums[i];
    with_storage_type(own[i].dtype, [&]<class T>(T) {
      kernels::with_channel_group(
          std::array<ConstView, 3>{above, own[i], sum}, [&]<int Count>(Int<Count>) {
            const auto into = [&]<class Sum>(Sum) {
              using Stage = kernels::Expand<T, Sum, Count>;
              for_each_texel<&Stage::own>(
                  context, sum.shape, Count,
                  Stage{level_of<const RealOf<T>>(above), level_of<const T>(own[i]),
                        level_of<Sum>(sum), i == 0 ? write : Write::overwrite});
            };
            sum.dtype == own[i].dtype ? into(T{}) : into(RealOf<T>{});
          });
    });
  }
}

}  // namespace mipgrad::cpu
