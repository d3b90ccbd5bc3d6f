// The CPU's Schedule: see raster/schedule.h. Highway includes this file once per instruction set.
#if defined(MIPGRAD_RASTER_SCHEDULE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef MIPGRAD_RASTER_SCHEDULE_INL_H
#undef MIPGRAD_RASTER_SCHEDULE_INL_H
#else
#define MIPGRAD_RASTER_SCHEDULE_INL_H
#endif

#include <hwy/highway.h>

#include "raster/schedule.h"
#include "rasterize/cpu/bands-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mipgrad::cpu::HWY_NAMESPACE {

using kernels::Adder;

template <class Stage>
struct Confirmed : Stage {
  MIPGRAD_INLINE void operator()(const Pixel& p, int k, int) const {
    if (Stage::confirm(p, k)) Stage::operator()(p, k);
  }
};

struct Schedule {
  template <class Stage>
  static void pixels(const Context& context, const Extent& extent, const Stage& stage) {
    const std::int64_t grain = divide_up(kPixelsPerTask, extent.width);
    parallel_ranges(context, rows(extent), grain, [&](auto begin, auto end) HWY_ATTR {
      const Stage local = stage;  // A copy that no store can alias stays in registers.
      for (std::int64_t row = begin; row < end; ++row) {
        for (Pixel p = first_of(extent, row); p.column < extent.width; ++p.column) local(p);
      }
    });
  }

  template <class Stage>
  static void sparse(const Context& context, const Extent& extent, const Adder* adder,
                     const Stage& stage) {
    rows_by_copy(context, extent, adder ? *adder : kernels::free_tasks(context), stage,
                 [&](const Stage& local, Pixel p, int copy) HWY_ATTR {
                   for (; p.column < extent.width; ++p.column) {
                     for (unsigned bits = local.select(p); bits != 0; bits &= bits - 1) {
                       local(p, bits & 1 ? 0 : 1, copy);
                     }
                   }
                 });
  }

  template <class Stage>
  static void sifted(const Context& context, const Extent& extent, const Stage& stage) {
    sparse(context, extent, nullptr, Confirmed<Stage>{stage});
  }

  template <class Stage>
  static void listed(const Context& context, std::int64_t, const Adder* adder, const Stage& stage) {
    constexpr int kItemsPerTask = 256;
    const std::int64_t count = stage.count();
    const std::int64_t tasks = adder ? adder->copies : divide_up(count, kItemsPerTask);
    parallel_ranges(context, count > 0 ? tasks : 0, 1, [&](auto begin, auto end) HWY_ATTR {
      for (std::int64_t task = begin; task < end; ++task) {
        for (std::int64_t i = count * task / tasks; i < count * (task + 1) / tasks; ++i) {
          stage(i, adder ? static_cast<int>(task) : 0);
        }
      }
    });
  }

  template <class Stage>
  static void runs(const Context& context, const Extent& extent, const Adder& adder,
                   const Stage& stage) {
    rows_by_copy(context, extent, adder, stage,
                 [&](const Stage& local, Pixel p, int copy) HWY_ATTR {
                   for (int part = 0; part < local.parts(); ++part) {
                     for (p.column = 0; p.column < extent.width;) {
                       const int triangle = local.triangle(p);
                       typename Stage::Sums sums{};
                       do {
                         local.add(p, triangle, part, sums);
                       } while (++p.column < extent.width && local.triangle(p) == triangle);
                       if (triangle >= 0) local.flush(p.image, triangle, part, sums, copy);
                     }
                   }
                 });
  }

  template <class Stage>
  static void triangles(const Context& context, int images, int count, const Stage& stage) {
    parallel_ranges(
        context, std::int64_t{images} * count, 1024, [&](auto begin, auto end) HWY_ATTR {
          const Stage local = stage;
          auto image = static_cast<int>(begin / count), triangle = static_cast<int>(begin % count);
          for (std::int64_t i = begin; i < end; ++i) {
            const unsigned bits = local.select(image, triangle).bits;
            if (bits != 0) local(image, triangle, bits, kernels::Share{0, 1});
            if (++triangle == count) triangle = 0, ++image;
          }
        });
  }

  template <class Target>
  static void draw(const Context& context, const Target& target) {
    if (target.is_idle()) return;
    const auto wants = [&](int image, const PixelBox& box)
                           HWY_ATTR { return may_have_points(target, image, box); };
    const auto draw_band = [&](const Band& band) HWY_ATTR {
      band.for_each_triangle(
          [&](int triangle, const Coverage& coverage, const PixelBox& box) HWY_ATTR {
            Pixel p{};
            for (kernels::PixelCursor cursor(band.image, box); !cursor.is_done();) {
              if (cursor.advance(target, p) && target.may_touch(p, coverage)) {
                target.draw(p, triangle, coverage);
              }
            }
          });
    };
    for_each_band(context, target.drawing(), {}, Target::spread(), wants, draw_band);
  }

 private:
  static constexpr int kPixelsPerTask = 4096;

  static std::int64_t rows(const Extent& extent) {
    return std::int64_t{extent.images} * extent.height;
  }
  static Pixel first_of(const Extent& extent, std::int64_t row) {
    return {static_cast<int>(row / extent.height), static_cast<int>(row % extent.height), 0};
  }

  /// Deals groups of rows to the copies in turn, which evens out their work.
  template <class Stage, class Body>
  static void rows_by_copy(const Context& context, const Extent& extent, const Adder& adder,
                           const Stage& stage, const Body& body) {
    constexpr int kGroup = 8;
    parallel_ranges(context, adder.copies, 1, [&](auto begin, auto end) HWY_ATTR {
      const Stage local = stage;
      for (auto copy = static_cast<int>(begin); copy < end; ++copy) {
        for (std::int64_t first = copy * kGroup; first < rows(extent);
             first += adder.copies * kGroup) {
          for (std::int64_t row = first; row < std::min(first + kGroup, rows(extent)); ++row) {
            body(local, first_of(extent, row), copy);
          }
        }
      }
    });
  }
};

}  // namespace mipgrad::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
