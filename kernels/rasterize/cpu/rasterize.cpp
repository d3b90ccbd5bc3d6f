#include "raster/cpu/targets.h"
#include "rasterize/stages.h"
#include "rasterize/wireframe.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "rasterize/cpu/rasterize.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "raster/cpu/schedule-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mipgrad::cpu::HWY_NAMESPACE {
namespace {

using math::FragmentKey;

/// Narrows `box`, of one row, to the pixels that are covered.
HWY_INLINE void narrow_to_span(const math::SubpixelGrid& grid, const Coverage& coverage,
                               PixelBox& box) {
  const int left = box.left, x = grid.x(left), y = grid.y(box.top);
  for (const math::EdgeFunction& edge : coverage.edges) {
    const std::int64_t value = edge(x, y), step = std::int64_t{edge.per_x} << grid.bits;
    if (value < 0) {
      const std::int64_t skipped = step > 0 ? divide_up(-value, step) : kMaxImageSide;
      box.left = std::max(box.left,
                          left + static_cast<int>(std::min<std::int64_t>(skipped, kMaxImageSide)));
    } else if (step < 0) {
      box.right = static_cast<int>(std::min<std::int64_t>(box.right, left + value / -step));
    }
  }
}

/// `last_keys` is null unless a layer is being peeled.
HWY_INLINE void fill(const Drawing& drawing, int triangle, const Coverage& coverage,
                     const PixelBox& box, FragmentKey* keys, const FragmentKey* last_keys) {
  constexpr int kWidestTested = 6;  // Three divisions cost as much as testing so many pixels.
  const math::SubpixelGrid& grid = drawing.grid;
  const bool by_spans = box.width() > kWidestTested;
  for (int row = box.top; row <= box.bottom; ++row) {
    const int y = grid.y(row), start = row % kBandRows * drawing.extent.width;
    PixelBox span{box.left, row, box.right, row};
    if (by_spans) narrow_to_span(grid, coverage, span);
    for (int column = span.left; column <= span.right; ++column) {
      const int x = grid.x(column);
      FragmentKey key = drawing.key(coverage.depth(x, y), triangle);
      if (!by_spans && !coverage.covers(x, y)) key = math::kNoFragment;
      if (last_keys != nullptr && key <= last_keys[start + column]) key = math::kNoFragment;
      kernels::keep_nearest(keys + start + column, key);
    }
  }
}

template <class Real>
void write_band(const Band& band, const kernels::WriteFragments<Real> write,
                const FragmentKey* keys) {
  for (Pixel p{band.image, band.pixels.top, 0}; p.row <= band.pixels.bottom; ++p.row) {
    for (p.column = 0; p.column <= band.pixels.right; ++p.column) write(p, *keys++);
  }
}

void draw_band(const kernels::Rasterization& job, const Band& band) {
  const int width = band.pixels.width(), pixels = width * band.pixels.height();
  std::vector<FragmentKey> keys(pixels, math::kNoFragment), last_keys;
  for (int i = 0; job.behind.triangle && i < pixels; ++i) {
    last_keys.push_back(job.behind.last_key({band.image, band.pixels.top + i / width, i % width}));
  }
  band.for_each_triangle([&](int triangle, const Coverage& coverage, const PixelBox& box) HWY_ATTR {
    fill(band.drawing, triangle, coverage, box, keys.data(),
         last_keys.empty() ? nullptr : last_keys.data());
  });
  const kernels::MeshJob& mesh = job.drawing.mesh;
  with_real_type(mesh.real, [&]<class Real>(Real) HWY_ATTR {
    write_band<Real>(band, {mesh, job.fragments}, keys.data());
  });
}

}  // namespace

void rasterize(const Context& context, const kernels::Rasterization& job) {
  for_each_band(
      context, job.drawing, job.ranges, {}, [](int, const PixelBox&) { return true; },
      [&](const Band& band) HWY_ATTR { draw_band(job, band); });
}

MIPGRAD_FRAGMENT_KERNELS(MIPGRAD_DEFINE_SCHEDULED)

}  // namespace mipgrad::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mipgrad::cpu {
MIPGRAD_FRAGMENT_KERNELS(MIPGRAD_DISPATCH_SCHEDULED)
MIPGRAD_DISPATCH_SCHEDULED(rasterize, Rasterization)
}  // namespace mipgrad::cpu
#endif
