// Triangles of three sizes. A thread draws a small one, and a warp a middling one, straight to the
// target; one atomic on a packed depth and index settles what is seen, as in B. Karis et al., "A
// deep dive into Nanite virtualized geometry", 2021. Large ones are listed, and each tile of the
// image then picks its own from the list. The list has room for every triangle, so nothing
// overflows and the host never waits.
#pragma once

#include <algorithm>

#include "common/cuda/device.cuh"
#include "rasterize/drawing.h"
#include "runtime/bytes.h"
#include "runtime/parallel.h"

namespace mipgrad::cuda {

using kernels::Drawing;
using kernels::Extent;
using kernels::Pixel;
using kernels::TriangleSpan;
using math::Coverage;
using math::PixelBox;

/// The most blocks along a grid's second or third axis.
inline constexpr int kMostImages = 65535;

inline unsigned blocks_for(std::int64_t count, int per_block) {
  return static_cast<unsigned>(divide_up(count, per_block));
}

/// Calls body(first, count).
template <class Body>
void for_image_groups(int images, int most, const Body& body) {
  for (std::int64_t first = 0; first < images; first += most) {
    body(static_cast<int>(first),
         static_cast<unsigned>(std::min<std::int64_t>(most, images - first)));
  }
}

inline constexpr int kDrawThreads = 128;
inline constexpr int kTileSide = 32, kTileWarps = 4, kTileRows = kTileSide / kTileWarps;

/// Ranges travel as a kernel's parameters, which a CUDA graph keeps.
struct ImageGroup {
  static constexpr int kMostRanges = 128;

  int first_image;
  bool has_ranges;
  TriangleSpan ranges[kMostRanges];
};

/// Each image's large triangles, with boxes in steps of 2^shift pixels.
struct LargeList {
  struct alignas(8) Entry {
    int triangle;
    std::uint8_t left, top, right, bottom;
  };

  int* last;  ///< For each image of the group, the index of its last entry.
  Entry* entries;
  std::int64_t room;  ///< For each image.
  std::int64_t least_pixels;
  int shift;
};

struct SetUpTriangle {
  Coverage coverage;
  PixelBox box;
  int triangle;
};

template <class Target>
__global__ void __launch_bounds__(kDrawThreads)
    draw_kernel(const __grid_constant__ Drawing drawing, const __grid_constant__ ImageGroup group,
                const __grid_constant__ Target target, LargeList large, int per_warp) {
  constexpr int kMostPixelsAlone = 32;
  __shared__ SetUpTriangle shared[kDrawThreads];
  if (target.is_idle()) return;
  const int lane = threadIdx.x % kWarpSize, image = group.first_image + blockIdx.y;
  const TriangleSpan range =
      group.has_ranges ? group.ranges[blockIdx.y] : TriangleSpan{0, drawing.mesh.triangles.count};
  const int i =
      (blockIdx.x * (kDrawThreads / kWarpSize) + threadIdx.x / kWarpSize) * per_warp + lane;
  const int triangle = range.first + i;

  bool middling = false;
  math::GridTriangle placed;
  if (lane < per_warp && i < range.count && drawing.place(image, triangle, placed)) {
    const PixelBox box = placed.bounds(drawing.grid, Target::spread());
    Coverage coverage;
    if (!box.is_empty() && target.wants(image, box) && set_up_coverage(placed, coverage)) {
      const std::int64_t pixels = std::int64_t{box.width()} * box.height();
      if (pixels >= large.least_pixels) {
        const auto step = [&](int pixel) {
          return static_cast<std::uint8_t>(pixel >> large.shift);
        };
        large.entries[blockIdx.y * large.room + atomicAdd(large.last + blockIdx.y, 1) + 1] = {
            triangle, step(box.left), step(box.top), step(box.right), step(box.bottom)};
      } else if (pixels > kMostPixelsAlone) {
        shared[threadIdx.x] = {coverage, box, triangle};
        middling = true;
      } else {
        for (Pixel p{image, box.top, box.left}; p.row <= box.bottom;) {
          target.draw(p, triangle, coverage);
          if (++p.column > box.right) p = {image, p.row + 1, box.left};
        }
      }
    }
  }
  unsigned waiting = __ballot_sync(kFullWarp, middling);
  __syncwarp();
  for (; waiting != 0; waiting &= waiting - 1) {
    const SetUpTriangle next = shared[threadIdx.x - lane + __ffs(waiting) - 1];
    const int width = next.box.width();
    const int rows = small_quotient(kWarpSize, width), columns = kWarpSize - rows * width;
    const int row = small_quotient(lane, width);
    for (Pixel p{image, next.box.top + row, next.box.left + lane - row * width};
         p.row <= next.box.bottom;) {
      target.draw(p, next.triangle, next.coverage);
      p = {image, p.row + rows, p.column + columns};
      if (p.column > next.box.right) p = {image, p.row + 1, p.column - width};
    }
  }
}

/// A Tile keeps a State for each pixel: begin(pixel), then draw(state, pixel, triangle, coverage)
/// for each large triangle, then end(state, pixel).
template <class Target>
struct DrawToTarget {
  struct State {};

  Target target;

  __device__ bool wants(int image, const PixelBox& box) const {
    return !target.is_idle() && target.wants(image, box);
  }
  __device__ State begin(const Pixel&) const { return {}; }
  __device__ void draw(State&, const Pixel& p, int triangle, const Coverage& coverage) const {
    target.draw(p, triangle, coverage);
  }
  __device__ void end(const State&, const Pixel&) const {}
};

template <class Tile>
__global__ void __launch_bounds__(kTileSide* kTileWarps)
    tile_kernel(const __grid_constant__ Drawing drawing, const __grid_constant__ Tile tile,
                LargeList large, int first_image) {
  constexpr int kThreads = kTileSide * kTileWarps;
  __shared__ SetUpTriangle found[kThreads];
  __shared__ int found_count;
  const int image = first_image + blockIdx.z, thread = threadIdx.y * kTileSide + threadIdx.x;
  const int left = blockIdx.x * kTileSide, top = blockIdx.y * kTileSide;
  const PixelBox box =
      PixelBox{left, top, left + kTileSide - 1, top + kTileSide - 1}.within(drawing.grid.image());
  if (!tile.wants(image, box)) return;
  const auto for_own_pixels = [&](auto visit) {
#pragma unroll
    for (int k = 0; k < kTileRows; ++k) {
      const Pixel p{image, static_cast<int>(top + k * kTileWarps + threadIdx.y),
                    static_cast<int>(left + threadIdx.x)};
      if (p.row <= box.bottom && p.column <= box.right) visit(k, p);
    }
  };

  typename Tile::State states[kTileRows];
  for_own_pixels([&](int k, const Pixel& p) { states[k] = tile.begin(p); });
  const int count = large.last[blockIdx.z] + 1;
  for (int first = 0; first < count; first += kThreads) {
    __syncthreads();
    if (thread == 0) found_count = 0;
    __syncthreads();
    if (first + thread < count) {
      const LargeList::Entry entry = large.entries[blockIdx.z * large.room + first + thread];
      const math::SubpixelGrid& grid = drawing.grid;
      math::GridTriangle placed;
      Coverage coverage;
      if (entry.left <= box.right >> large.shift && entry.right >= box.left >> large.shift &&
          entry.top <= box.bottom >> large.shift && entry.bottom >= box.top >> large.shift &&
          drawing.place(image, entry.triangle, placed) && set_up_coverage(placed, coverage) &&
          coverage.may_cover(grid.x(left - 1), grid.y(top - 1), grid.x(box.right + 1),
                             grid.y(box.bottom + 1))) {
        found[atomicAdd(&found_count, 1)] = {coverage, box, entry.triangle};
      }
    }
    __syncthreads();
    for (int i = 0; i < found_count; ++i) {
      const SetUpTriangle next = found[i];
      for_own_pixels(
          [&](int k, const Pixel& p) { tile.draw(states[k], p, next.triangle, next.coverage); });
    }
  }
  for_own_pixels([&](int k, const Pixel& p) { tile.end(states[k], p); });
}

/// `last_entries`, one for each image and all −1, saves clearing them here.
template <class Target, class Tile>
void draw_triangles(const Context& context, const Drawing& drawing,
                    std::span<const TriangleSpan> ranges, const Target& target, const Tile& tile,
                    int* last_entries = nullptr) {
  const Extent& extent = drawing.extent;
  int most = ranges.empty() ? drawing.mesh.triangles.count : 0;
  for (const TriangleSpan& range : ranges) most = std::max(most, range.count);
  const int per_group =
      std::min(ranges.empty() ? kMostImages : ImageGroup::kMostRanges, extent.images);
  const dim3 tiles(blocks_for(extent.width, kTileSide), blocks_for(extent.height, kTileSide));

  // Every tile looks at every listed triangle, which must therefore have pixels enough to pay.
  constexpr std::int64_t kLeastLarge = 2048, kEnoughWarps = 8192;
  LargeList large{nullptr, nullptr, most,
                  std::max(kLeastLarge, std::int64_t{tiles.x} * tiles.y / 2), 0};
  while ((std::max(extent.width, extent.height) - 1) >> large.shift > UINT8_MAX) ++large.shift;
  const std::int64_t entry_bytes = sizeof(LargeList::Entry) * large.room * per_group;
  const std::shared_ptr<void> memory = context.allocate(entry_bytes + sizeof(int) * extent.images);
  large.entries = static_cast<LargeList::Entry*>(memory.get());
  if (last_entries == nullptr) {
    last_entries = reinterpret_cast<int*>(large.entries + large.room * per_group);
    fill_bytes(context, last_entries, 0xFF, sizeof(int) * extent.images);
  }

  for_image_groups(extent.images, per_group, [&](int first, unsigned images) {
    ImageGroup group{first, !ranges.empty(), {}};
    if (group.has_ranges) std::copy_n(ranges.begin() + first, images, group.ranges);
    large.last = last_entries + first;
    // The few triangles of a coarse mesh are spread over more warps.
    const auto per_warp = static_cast<int>(
        std::clamp<std::int64_t>(large.room * images / kEnoughWarps, 1, kWarpSize));
    if (most > 0) {
      const dim3 blocks(blocks_for(most, per_warp * (kDrawThreads / kWarpSize)), images);
      launch(context, draw_kernel<Target>, {blocks, kDrawThreads}, drawing, group, target, large,
             per_warp);
    }
    launch(context, tile_kernel<Tile>, {{tiles.x, tiles.y, images}, {kTileSide, kTileWarps}},
           drawing, tile, large, first);
  });
}

}  // namespace mipgrad::cuda
