#include "pixel_samples.h"

#include "runtime/for_each.h"

namespace mipgrad::fit {
namespace {

MIPGRAD_INLINE bool is_split(const TracedPixel& pixel) {
  return pixel.weight > 0 && math::is_nan(pixel.uv.x);
}

struct TileCount {
  int wanted, split;
  float closeness;
  glm::vec3 normal;
};

struct CountTiles {
  TracedImage image;
  TileCount* counts;

  MIPGRAD_INLINE void operator()(std::int64_t tile) const {
    const TracedPixel* const first =
        image.pixels + image.grid().tile_origin(static_cast<int>(tile));
    TileCount count{};
    for (int k = 0; k < kTilePixels; ++k) {
      const TracedPixel& pixel = first[image.grid().within_tile(k)];
      count.wanted += pixel.weight > 0;
      count.split += is_split(pixel);
      if (pixel.weight == 0) continue;
      count.closeness += pixel.closeness;
      const int triangle = image.quarters[4 * (&pixel - image.pixels)];
      if (triangle != kNoTriangle && k % 3 == 0)
        count.normal += glm::normalize(image.surface.triangles[triangle].plane);
    }
    counts[tile] = count;
  }
};

struct CopyPixels {
  TracedImage image;
  const PixelSamples::Tile* tiles;
  float blur;
  glm::vec2* uv;
  UvJacobian* jacobians;
  float* weights;

  MIPGRAD_INLINE void operator()(std::int64_t i) const {
    const TracedPixel& pixel =
        image.pixels[tiles[i / kTilePixels].origin + image.grid().within_tile(i % kTilePixels)];
    uv[i] = pixel.weight > 0 ? pixel.uv : glm::vec2(NAN);
    jacobians[i] = pixel.jacobian * blur;
    weights[i] = pixel.weight;
  }
};

struct ListSplits {
  const PixelSamples::Tile* tiles;
  const glm::vec2* uv;
  const float* weights;
  int* split_pixels;

  MIPGRAD_INLINE void operator()(std::int64_t tile) const {
    int next = tiles[tile].first_split;
    for (int i = static_cast<int>(tile) * kTilePixels; i < (tile + 1) * kTilePixels; ++i) {
      if (weights[i] > 0 && math::is_nan(uv[i].x)) split_pixels[next++] = i;
    }
  }
};

struct ShadeQuarters {
  TracedImage image;
  const PixelSamples::Tile* tiles;
  const int* split_pixels;
  float footprint;
  glm::vec2* uv;
  UvJacobian* jacobians;

  MIPGRAD_INLINE void operator()(std::int64_t i) const {
    const int pixel = split_pixels[i / 4], k = i % 4;
    const int offset =
        tiles[pixel / kTilePixels].origin + image.grid().within_tile(pixel % kTilePixels);
    const int triangle = image.quarters[std::int64_t{4} * offset + k];
    SurfacePoint point{glm::vec2(NAN), UvJacobian(0), 0};
    if (triangle != kNoTriangle) {
      const glm::vec2 at = glm::vec2(offset % image.grid().pitch(), offset / image.grid().pitch()) +
                           0.5f + quarter_offset(k);
      const Surface& surface = image.surface;
      point = surface.stacked(surface.at(triangle, surface.rays.at(at.x, at.y)), triangle);
    }
    uv[i] = point.uv;
    jacobians[i] = point.jacobian * footprint;
  }
};

struct JoinQuarters {
  const int* split_pixels;
  glm::vec4 *pixels, *quarters;

  MIPGRAD_INLINE void operator()(std::int64_t i) const {
    const glm::vec4* const four = quarters + 4 * i;
    pixels[split_pixels[i]] = (four[0] + four[1] + four[2] + four[3]) * 0.25f;
  }
};

struct SpreadToQuarters : JoinQuarters {
  MIPGRAD_INLINE void operator()(std::int64_t i) const {
    quarters[i] = pixels[split_pixels[i / 4]] * 0.25f;
  }
};

}  // namespace

void PixelSamples::collect(const Context& context, const TracedImage& image, float blur) {
  grid_ = image.grid();
  blur_ = blur;
  DeviceArray<TileCount> device_counts;
  for_each(context, grid_.tiles(), CountTiles{image, device_counts.resize(context, grid_.tiles())},
           64);
  const std::vector<TileCount> counts = device_counts.download(context);
  tiles_.clear();
  int splits = 0;
  for (int tile = 0; tile < grid_.tiles(); ++tile) {
    if (counts[tile].wanted == 0) continue;
    tiles_.push_back({tile, grid_.tile_origin(tile), splits,
                      counts[tile].closeness / counts[tile].wanted, counts[tile].normal});
    splits += counts[tile].split;
  }
  device_tiles_.assign(context, tiles_);

  const std::int64_t quarters = std::int64_t{4} * splits;
  uv_.resize(context, pixels() + quarters);
  jacobians_.resize(context, pixels() + quarters);
  for_each(context, pixels(),
           CopyPixels{image, device_tiles(), blur, uv_.data(), jacobians_.data(),
                      weights_.resize(context, pixels())});
  for_each(context, std::ssize(tiles_),
           ListSplits{device_tiles(), uv_.data(), weights(), split_pixels_.resize(context, splits)},
           64);
  // The quarters' own spread makes up 3/4 of a pixel's variance, and their footprints the rest.
  const float footprint = std::sqrt(blur * blur - 0.75f);
  for_each(context, quarters,
           ShadeQuarters{image, device_tiles(), split_pixels_.data(), footprint,
                         uv_.data() + pixels(), jacobians_.data() + pixels()});
}

SamplePoints PixelSamples::points(std::int64_t count) const {
  return {uv_.floats({1, count, 2}), jacobians_.floats({1, count, 2, 2})};
}

void PixelSamples::render(const Context& context, Levels texture,
                          DeviceArray<glm::vec4>& colours) const {
  colours.resize(context, samples());
  sample(context, texture, points(samples()), colours.floats({1, samples(), 4}), kPixelFilter);
  for_each(context, split_pixels_.size(),
           JoinQuarters{split_pixels_.data(), colours.data(), colours.data() + pixels()});
}

void PixelSamples::scatter(const Context& context, const DeviceArray<glm::vec4>& colours,
                           const Pyramid& sums) const {
  for_each(context, 4 * split_pixels_.size(),
           SpreadToQuarters{{split_pixels_.data(), colours.data(), colours.data() + pixels()}});
  // Without gradients for the coordinates no texel is read, so the sums can stand in for them.
  sample_backward(context, sums, points(samples()), colours.floats({1, samples(), 4}),
                  {.levels = sums.levels(), .write = Write::accumulate}, kPixelFilter);
}

void PixelSamples::slopes(const Context& context, Levels texture,
                          const DeviceArray<glm::vec4>& colours, DeviceArray<glm::vec2>& by_uv,
                          DeviceArray<UvJacobian>* by_jacobian) const {
  by_uv.resize(context, pixels());
  SampleGradients gradients{.uv = by_uv.floats({1, pixels(), 2})};
  if (by_jacobian != nullptr) {
    by_jacobian->resize(context, pixels());
    gradients.jacobian = by_jacobian->floats({1, pixels(), 2, 2});
  }
  sample_backward(context, texture, points(pixels()), colours.floats({1, pixels(), 4}), gradients,
                  kPixelFilter);
}

std::vector<glm::vec4> PixelSamples::to_image(const Context& context,
                                              const DeviceArray<glm::vec4>& values) const {
  const std::vector<glm::vec4> kept = values.download(context);
  std::vector<glm::vec4> image(std::size_t{1} * grid_.width * grid_.height, glm::vec4(0));
  for (std::int64_t i = 0; i < pixels(); ++i) {
    const int offset = tiles_[i / kTilePixels].origin + grid_.within_tile(i % kTilePixels);
    const int x = offset % grid_.pitch(), y = offset / grid_.pitch();
    if (x < grid_.width && y < grid_.height) image[y * grid_.width + x] = kept[i];
  }
  return image;
}

}  // namespace mipgrad::fit
