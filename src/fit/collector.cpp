#include "collector.h"

#include "lanes.h"

namespace mipgrad::fit {
namespace {

using TileSums = Collector::TileSums;

struct CountTiles {
  TracedImage image;
  TileSums* of_tile;

  MIPGRAD_INLINE void operator()(int tile) const {
    const int columns = image.grid().tile_columns();
    const int first =
        image.offset_of(tile % columns * kTile, image.strip.top() + tile / columns * kTile);
    TileSums sums{};
    for (int k = lane(); k < kTilePixels; k += lanes()) {
      const std::int64_t offset = first + k / kTile * image.grid().pitch() + k % kTile;
      const TracedPixel& pixel = image.pixels[offset];
      if (pixel.weight == 0) continue;
      sums.wanted += 1;
      sums.split += math::is_nan(pixel.uv.x);
      sums.closeness += pixel.closeness;
      const int triangle = image.quarters[4 * offset];
      if (triangle != kNoTriangle && k % 3 == 0)
        sums.normal += glm::normalize(image.surface.triangles[triangle].plane);
    }
    sums = sum_of_lanes(sums);
    if (lane() == 0) of_tile[tile] = sums;
  }
};

struct Patches {
  Strip strip;
  const TileSums* of_tile;

  /// Calls visit(x, y, sums) for each tile that is kept. `patch` counts from the strip's first.
  template <class Visit>
  MIPGRAD_INLINE void for_tiles(int patch, const Visit& visit) const {
    const int side = strip.patches.side, columns = strip.patches.grid.tile_columns();
    const int rows = (strip.bottom() - strip.top()) / kTile;
    const int left = patch % strip.patches.columns() * side;
    const int top = patch / strip.patches.columns() * side;
    for (int row = top; row < math::min(top + side, rows); ++row) {
      for (int column = left; column < math::min(left + side, columns); ++column) {
        const TileSums& sums = of_tile[row * columns + column];
        if (sums.wanted > 0) visit(column * kTile, strip.top() + row * kTile, sums);
      }
    }
  }
};

struct CountPatches : Patches {
  glm::ivec2* tiles_and_splits;

  MIPGRAD_INLINE void operator()(std::int64_t patch) const {
    glm::ivec2 count(0);
    for_tiles(static_cast<int>(patch),
              [&](int, int, const TileSums& sums) { count += glm::ivec2(1, sums.split); });
    tiles_and_splits[patch] = count;
  }
};

struct ListTiles : Patches {
  RayGrid rays;
  const Collector::PatchStart* starts;
  PixelSamples samples;

  MIPGRAD_INLINE void operator()(std::int64_t i) const {
    const Collector::PatchStart start = starts[i];
    samples.first_tiles[i] = start.first_tile;
    if (i == samples.counts.patches) return;
    const int number = strip.first_row * strip.patches.columns() + start.patch;
    int tile = start.first_tile, split = start.first_split;
    TileSums all{};
    glm::vec2 centre(0);
    for_tiles(start.patch, [&](int x, int y, const TileSums& sums) {
      samples.tiles[tile++] = {x, y, number, split};
      split += static_cast<int>(sums.split);
      add_floats(all, sums);
      centre += glm::vec2(x, y) + kTile / 2.0f;
    });
    centre /= static_cast<float>(tile - start.first_tile);
    samples.places[i] = {static_cast<float>(number), centre,
                         rays.at(centre.x, centre.y - strip.traced_top()),
                         all.closeness / all.wanted, all.normal};
  }
};

struct CopyPixels {
  TracedImage image;
  Target target;
  float blur;
  PixelSamples samples;

  MIPGRAD_INLINE void operator()(int number) const {
    const SampleTile tile = samples.tiles[number];
    for (int k = lane(); k < kTilePixels; k += lanes()) {
      const int i = number * kTilePixels + k, x = tile.x + k % kTile, y = tile.y + k / kTile;
      const TracedPixel& pixel = image.pixels[image.offset_of(x, y)];
      samples.uv[i] = pixel.weight > 0 ? pixel.uv : glm::vec2(NAN);
      samples.jacobians[i] = pixel.jacobian * blur;
      samples.confidence[i] = pixel.weight;
      if (target.pixels) target.copy(y * image.grid().pitch() + x, samples.target, i);
    }
  }
};

struct ListSplits {
  PixelSamples samples;

  MIPGRAD_INLINE void operator()(std::int64_t tile) const {
    const int end = tile + 1 < samples.counts.tiles ? samples.tiles[tile + 1].first_split
                                                    : samples.counts.splits;
    int next = samples.tiles[tile].first_split;
    for (int i = static_cast<int>(tile) * kTilePixels; next < end; ++i) {
      if (samples.confidence[i] > 0 && math::is_nan(samples.uv[i].x))
        samples.split_pixels[next++] = i;
    }
  }
};

struct ShadeQuarters {
  TracedImage image;
  float footprint;
  PixelSamples samples;

  MIPGRAD_INLINE void operator()(std::int64_t i) const {
    const int pixel = samples.split_pixels[i / 4], k = i % 4;
    const SampleTile tile = samples.tiles[pixel / kTilePixels];
    const int x = tile.x + pixel % kTile, y = tile.y + pixel % kTilePixels / kTile;
    const int triangle = image.quarters[std::int64_t{4} * image.offset_of(x, y) + k];
    SurfacePoint point{glm::vec2(NAN), UvJacobian(0), 0};
    if (triangle != kNoTriangle) {
      const glm::vec2 at = glm::vec2(x, y - image.strip.traced_top()) + 0.5f + quarter_offset(k);
      const Surface& surface = image.surface;
      point = surface.stacked(surface.at(triangle, surface.rays.at(at.x, at.y)), triangle);
    }
    const std::int64_t sample = std::int64_t{samples.counts.tiles} * kTilePixels + i;
    samples.uv[sample] = point.uv;
    samples.jacobians[sample] = point.jacobian * footprint;
  }
};

}  // namespace

SampleCounts Collector::count(const TracedImage& image, const Target& target) {
  const Strip& strip = image.strip;
  const int tiles = strip.pixels() / kTilePixels;
  const int patches = (strip.end_row - strip.first_row) * strip.patches.columns();
  for_each_group(context_, tiles, CountTiles{image, tile_sums_.resize(context_, tiles)});
  for_each(context_, patches,
           CountPatches{{strip, tile_sums_.data()}, patch_counts_.resize(context_, patches)});

  const std::vector<glm::ivec2> tiles_and_splits = patch_counts_.download(context_);
  SampleCounts counts{.target_bytes = target.pixels ? target.pixel_bytes() : 0};
  std::vector<PatchStart> starts;
  for (int patch = 0; patch < patches; ++patch) {
    if (tiles_and_splits[patch].x == 0) continue;
    starts.push_back({patch, counts.tiles, counts.splits});
    counts.patches += 1;
    counts.tiles += tiles_and_splits[patch].x;
    counts.splits += tiles_and_splits[patch].y;
  }
  starts.push_back({patches, counts.tiles, counts.splits});
  starts_.assign(context_, starts);
  return counts;
}

void Collector::fill(const TracedImage& image, const Target& target, float blur,
                     const PixelSamples& samples) {
  for_each(context_, starts_.size(),
           ListTiles{{image.strip, tile_sums_.data()}, image.surface.rays, starts_.data(), samples},
           256);
  for_each_group(context_, samples.counts.tiles, CopyPixels{image, target, blur, samples});
  for_each(context_, samples.counts.tiles, ListSplits{samples}, 256);
  // The quarters' own spread makes up 3/4 of a pixel's variance, and their footprints the rest.
  const float footprint = std::sqrt(blur * blur - 0.75f);
  for_each(context_, samples.samples() - samples.pixels(),
           ShadeQuarters{image, footprint, samples});
}

}  // namespace mipgrad::fit
