// Sorts triangles into bands of rows, each of which one task then draws in its own cache.
// Highway includes this file once per instruction set.
#if defined(MIPGRAD_RASTERIZE_BANDS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef MIPGRAD_RASTERIZE_BANDS_INL_H
#undef MIPGRAD_RASTERIZE_BANDS_INL_H
#else
#define MIPGRAD_RASTERIZE_BANDS_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <vector>

#include "rasterize/drawing.h"
#include "runtime/parallel.h"

HWY_BEFORE_NAMESPACE();
namespace mipgrad::cpu::HWY_NAMESPACE {

using kernels::Drawing;
using kernels::Extent;
using kernels::Pixel;
using kernels::TriangleSpan;
using math::Coverage;
using math::PixelBox;

inline constexpr int kBandRows = 32;

struct Band {
  const Drawing& drawing;
  int image;
  PixelBox pixels;
  math::PointSpread spread;
  std::span<const std::vector<int>> lists;

  /// A band's triangles may lie anywhere in the mesh, so their indices and then their positions are
  /// loaded ahead.
  HWY_INLINE void expect(std::span<const int> coming) const {
    constexpr std::size_t kAhead = 4;
    const kernels::MeshJob& mesh = drawing.mesh;
    if (coming.size() > 2 * kAhead) {
      __builtin_prefetch(mesh.triangles.corners_of(image, coming[2 * kAhead]));
    }
    kernels::Corners corners;
    if (coming.size() <= kAhead || !mesh.triangles.load(image, coming[kAhead], corners)) return;
    const std::size_t bytes =
        size_of(mesh.real) * (mesh.viewport.space == VertexSpace::pixel ? 3 : 4);
    for (const int vertex : corners) {
      __builtin_prefetch(static_cast<const char*>(mesh.positions) +
                         mesh.vertex_index(image, vertex) * bytes);
    }
  }

  /// Calls visit(triangle, coverage, its box within the band).
  template <class Visit>
  HWY_INLINE void for_each_triangle(const Visit& visit) const {
    for (const std::vector<int>& list : lists) {
      for (std::size_t i = 0; i < list.size(); ++i) {
        expect(std::span(list).subspan(i));
        const int triangle = list[i];
        math::GridTriangle placed;
        Coverage coverage;
        if (!drawing.place(image, triangle, placed) || !set_up_coverage(placed, coverage)) continue;
        visit(triangle, coverage, placed.bounds(drawing.grid, spread).within(pixels));
      }
    }
  }
};

/// Calls draw(band) for every band, with the triangles for which wants(image, box).
template <class Wants, class Draw>
void for_each_band(const Context& context, const Drawing& drawing,
                   std::span<const TriangleSpan> ranges, math::PointSpread spread,
                   const Wants& wants, const Draw& draw) {
  // Images go in groups, so that the lists stay small however many there are.
  constexpr int kTrianglesPerChunk = 4096, kMostChunks = 64, kTrianglesPerGroup = 1 << 20;
  const Extent& extent = drawing.extent;
  const int all = drawing.mesh.triangles.count;
  const std::int64_t bands = divide_up(extent.height, kBandRows);
  const std::int64_t chunks = std::clamp(all / kTrianglesPerChunk, 1, kMostChunks);
  const std::int64_t group = std::clamp<std::int64_t>(kTrianglesPerGroup / (all + bands), 1, 256);
  std::vector<std::vector<int>> lists(std::min<std::int64_t>(group, extent.images) * bands *
                                      chunks);

  for (std::int64_t first = 0; first < extent.images; first += group) {
    const std::int64_t images = std::min(group, extent.images - first);
    parallel_ranges(context, images * chunks, 1, [&](auto begin, auto end) HWY_ATTR {
      const Drawing local = drawing;
      // Lists of its own, since neighbouring tasks' would share cache lines.
      std::vector<std::vector<int>> own(bands);
      for (std::int64_t task = begin; task < end; ++task) {
        const std::int64_t slot = task / chunks, chunk = task % chunks;
        const auto image = static_cast<int>(first + slot);
        const TriangleSpan range = ranges.empty() ? TriangleSpan{0, all} : ranges[image];
        const auto last = static_cast<int>(range.first + range.count * (chunk + 1) / chunks);
        for (auto t = static_cast<int>(range.first + range.count * chunk / chunks); t < last; ++t) {
          math::GridTriangle placed;
          if (!local.place(image, t, placed)) continue;
          const PixelBox box = placed.bounds(local.grid, spread);
          if (box.is_empty() || !wants(image, box)) continue;
          for (int b = box.top / kBandRows; b <= box.bottom / kBandRows; ++b) own[b].push_back(t);
        }
        for (std::int64_t b = 0; b < bands; ++b) {
          lists[(slot * bands + b) * chunks + chunk].swap(own[b]);
          own[b].clear();
        }
      }
    });
    parallel_ranges(context, images * bands, 1, [&](auto begin, auto end) HWY_ATTR {
      const Drawing local = drawing;
      for (std::int64_t task = begin; task < end; ++task) {
        const auto top = static_cast<int>(task % bands * kBandRows);
        draw(Band{local,
                  static_cast<int>(first + task / bands),
                  {0, top, extent.width - 1, std::min(top + kBandRows, extent.height) - 1},
                  spread,
                  std::span(lists).subspan(task * chunks, chunks)});
      }
    });
  }
}

}  // namespace mipgrad::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
