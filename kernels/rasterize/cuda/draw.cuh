// Triangles by their size. Small ones go straight to the target, a warp's worth at a
// time; one atomic on a packed depth and index settles what is seen, as in B. Karis et al., "A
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

struct alignas(16) SetUpTriangle {
  Coverage coverage;
  PixelBox box;
  int triangle;
  bool covers_box;
};

/// What the kernels below ask of a Target. A warp paints the Patches that its lanes have. A tile
/// keeps a State for each pixel: begin(), then draw() for each large triangle, then end().
template <class Target>
struct Painter : Target {
  /// If so, the grid is kept small, and its warps loop. That costs registers.
  static constexpr bool kIsOftenIdle = true;
  static constexpr int kBlocksAtOnce = 6;
  static constexpr bool kSkipsEdges = false;  ///< Whether draw() gains from `covers_box`.
  using Patch = SetUpTriangle;
  struct State {};

  __device__ bool wants(int image, const PixelBox& box) const {
    return kernels::may_have_points(*this, image, box);
  }
  __device__ Patch patch(const PixelBox& box, int triangle, const Coverage& coverage) const {
    return {coverage, box, triangle, false};
  }

  /// The lanes queue their triangles' pixels, and draw them a warp's worth at a time.
  __device__ __forceinline__ void paint(int image, bool has_patch, const Patch& own, int) const {
    struct Item {
      int row, column, owner;
    };
    __shared__ Patch patches[kDrawThreads];
    __shared__ Item queues[kDrawThreads / kWarpSize][2 * kWarpSize];
    Item* const queue = queues[threadIdx.x / kWarpSize];
    const int lane = threadIdx.x % kWarpSize;
    if (has_patch) patches[threadIdx.x] = own;
    kernels::PixelCursor cursor(image, has_patch ? own.box : PixelBox{});
    int count = 0;
    for (bool searching = true; searching || count > 0;) {
      Pixel p{};
      has_patch = has_patch && !cursor.is_done();
      searching = __ballot_sync(kFullWarp, has_patch) != 0;
      const bool found =
          has_patch && cursor.advance(*this, p) && Target::may_touch(p, own.coverage);
      const unsigned finders = __ballot_sync(kFullWarp, found);
      const Item item{p.row, p.column, static_cast<int>(threadIdx.x)};
      if (found) queue[count + __popc(finders & ((1u << lane) - 1))] = item;
      count += __popc(finders);
      if (searching && count < kWarpSize) continue;
      __syncwarp();
      const int rest = math::max(count - kWarpSize, 0);
      if (rest + lane < count) {
        const Item next = queue[rest + lane];
        const Coverage coverage = patches[next.owner].coverage;
        Target::draw({image, next.row, next.column}, patches[next.owner].triangle, coverage);
      }
      count = rest;
      __syncwarp();
    }
  }

  __device__ bool has_tile(int image, const PixelBox& box, int large) const {
    return large > 0 && wants(image, box);
  }
  __device__ State begin(const Pixel&) const { return {}; }
  __device__ __forceinline__ void draw(State&, const Pixel& p, const SetUpTriangle& drawn) const {
    constexpr int kSide = kernels::PixelCursor::kSide;
    const std::uint64_t tile = Target::tile(p.image, p.row / kSide, p.column / kSide);
    if ((tile >> (p.row % kSide * kSide + p.column % kSide) & 1) != 0 &&
        Target::may_touch(p, drawn.coverage)) {
      Target::draw(p, drawn.triangle, drawn.coverage);
    }
  }
  __device__ void end(const State&, const Pixel&) const {}
};

/// Images are the grid's first axis, so that those which share a mesh read it at the same time.
template <class Painter>
__global__ void __launch_bounds__(kDrawThreads,
                                  blocks_that_fit(Painter::kBlocksAtOnce, kDrawThreads))
    draw_kernel(const __grid_constant__ ImageGroup group, const __grid_constant__ Painter painter,
                LargeList large, int per_warp) {
  if (painter.is_idle()) return;
  const Drawing drawing = painter.drawing();
  const int lane = threadIdx.x % kWarpSize, image = group.first_image + blockIdx.x;
  const TriangleSpan range =
      group.has_ranges ? group.ranges[blockIdx.x] : TriangleSpan{0, drawing.mesh.triangles.count};
  constexpr int kWarps = kDrawThreads / kWarpSize;
  const unsigned block = blockIdx.z * gridDim.y + blockIdx.y;
#pragma unroll 1
  for (int first = (block * kWarps + threadIdx.x / kWarpSize) * per_warp; first < range.count;
       first += gridDim.y * kWarps * per_warp) {
    const int triangle = range.first + first + lane;
    bool has_patch = false;
    typename Painter::Patch patch;
    math::GridTriangle placed;
    if (lane < per_warp && first + lane < range.count && drawing.place(image, triangle, placed)) {
      const PixelBox box = placed.bounds(drawing.grid, Painter::spread());
      const bool wanted = !box.is_empty() && painter.wants(image, box);
      Coverage coverage;
      if (wanted && (std::int64_t{box.width()} * box.height() >= large.least_pixels ||
                     !placed.is_small(drawing.grid))) {
        const auto step = [&](int pixel) {
          return static_cast<std::uint8_t>(pixel >> large.shift);
        };
        large.entries[blockIdx.x * large.room + atomicAdd(large.last + blockIdx.x, 1) + 1] = {
            triangle, step(box.left), step(box.top), step(box.right), step(box.bottom)};
      } else if (wanted && set_up_snapped(placed, coverage)) {
        patch = painter.patch(box, triangle, coverage);
        has_patch = true;
      }
    }
    if (__ballot_sync(kFullWarp, has_patch) != 0) painter.paint(image, has_patch, patch, per_warp);
    if constexpr (!Painter::kIsOftenIdle) break;
  }
}

template <class Painter>
__global__ void __launch_bounds__(kTileSide* kTileWarps, 6)
    tile_kernel(const __grid_constant__ Painter painter, LargeList large, int first_image) {
  constexpr int kThreads = kTileSide * kTileWarps;
  __shared__ SetUpTriangle found[kThreads];
  __shared__ int found_count;
  const Drawing drawing = painter.drawing();
  const math::SubpixelGrid& grid = drawing.grid;
  const int image = first_image + blockIdx.z, thread = threadIdx.y * kTileSide + threadIdx.x;
  const int left = blockIdx.x * kTileSide, top = blockIdx.y * kTileSide;
  const PixelBox box =
      PixelBox{left, top, left + kTileSide - 1, top + kTileSide - 1}.within(grid.image());
  const int count = large.last[blockIdx.z] + 1;
  if (!painter.has_tile(image, box, count)) return;
  const auto for_own_pixels = [&](auto visit) {
#pragma unroll
    for (int k = 0; k < kTileRows; ++k) {
      const Pixel p{image, static_cast<int>(top + k * kTileWarps + threadIdx.y),
                    static_cast<int>(left + threadIdx.x)};
      if (p.row <= box.bottom && p.column <= box.right) visit(k, p);
    }
  };

  typename Painter::State states[kTileRows];
  for_own_pixels([&](int k, const Pixel& p) { states[k] = painter.begin(p); });
  for (int first = 0; first < count; first += kThreads) {
    __syncthreads();
    if (thread == 0) found_count = 0;
    __syncthreads();
    if (first + thread < count) {
      const LargeList::Entry entry = large.entries[blockIdx.z * large.room + first + thread];
      math::GridTriangle placed;
      Coverage coverage;
      if (entry.left <= box.right >> large.shift && entry.right >= box.left >> large.shift &&
          entry.top <= box.bottom >> large.shift && entry.bottom >= box.top >> large.shift &&
          drawing.place(image, entry.triangle, placed) && set_up_coverage(placed, coverage) &&
          coverage.may_cover(grid.x(left - 1), grid.y(top - 1), grid.x(box.right + 1),
                             grid.y(box.bottom + 1))) {
        found[atomicAdd(&found_count, 1)] = {
            coverage, box, entry.triangle,
            coverage.covers_all(grid.x(left), grid.y(top), grid.x(box.right), grid.y(box.bottom))};
      }
    }
    __syncthreads();
    for (int i = 0; i < found_count; ++i) {
      SetUpTriangle next = found[i];
      const auto draw = [&](int k, const Pixel& p) { painter.draw(states[k], p, next); };
      if (Painter::kSkipsEdges && next.covers_box) {
        for_own_pixels(draw);
      } else {
        next.covers_box = false;  // So that the compiler knows it in both branches.
        for_own_pixels(draw);
      }
    }
  }
  for_own_pixels([&](int k, const Pixel& p) { painter.end(states[k], p); });
}

/// `last_entries`, one for each image and all −1, saves clearing them here.
template <class Painter>
void draw_triangles(const Context& context, std::span<const TriangleSpan> ranges,
                    const Painter& painter, int* last_entries = nullptr) {
  const Drawing drawing = painter.drawing();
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
      constexpr unsigned kFewBlocks = 4096;
      unsigned each = blocks_for(most, per_warp * (kDrawThreads / kWarpSize));
      if (Painter::kIsOftenIdle) each = std::clamp(kFewBlocks / images, 1u, each);
      const unsigned layers = blocks_for(each, kMostImages);
      const dim3 blocks(images, blocks_for(each, static_cast<int>(layers)), layers);
      launch(context, draw_kernel<Painter>, {blocks, kDrawThreads}, group, painter, large,
             per_warp);
    }
    launch(context, tile_kernel<Painter>, {{tiles.x, tiles.y, images}, {kTileSide, kTileWarps}},
           painter, large, first);
  });
}

}  // namespace mipgrad::cuda
