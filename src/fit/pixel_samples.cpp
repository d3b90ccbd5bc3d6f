#include "pixel_samples.h"

#include "runtime/for_each.h"

namespace mipgrad::fit {
namespace {

struct JoinQuarters {
  const int* split_pixels;
  glm::vec4 *pixels, *quarters;

  MIPGRAD_INLINE void operator()(std::int64_t i) const {
    const glm::vec4* const four = quarters + 4 * i;
    pixels[split_pixels[i]] = (four[0] + four[1] + four[2] + four[3]) * 0.25f;
  }
};

struct SpreadToQuarters {
  const int* split_pixels;
  glm::vec4 *pixels, *quarters;

  MIPGRAD_INLINE void operator()(std::int64_t i) const {
    quarters[i] = pixels[split_pixels[i / 4]] * 0.25f;
  }
};

struct PlacePixels {
  const SampleTile* tiles;
  const glm::vec4* values;
  int top;
  PixelGrid grid;
  glm::vec4* rows;

  MIPGRAD_INLINE void operator()(std::int64_t i) const {
    const SampleTile tile = tiles[i / kTilePixels];
    const int k = i % kTilePixels, x = tile.x + k % kTile, y = tile.y + k / kTile;
    if (x < grid.width && y < grid.height) rows[(y - top) * grid.width + x] = values[i];
  }
};

}  // namespace

PixelSamples::PixelSamples(const SampleCounts& given, const std::byte* block) : counts(given) {
  const auto place = [&]<class T>(T*& array, std::int64_t count) {
    array = block ? reinterpret_cast<T*>(const_cast<std::byte*>(block) + bytes) : nullptr;
    bytes += divide_up(count * sizeof(T), 256) * 256;
  };
  place(places, counts.patches);
  place(first_tiles, counts.patches + 1);
  place(tiles, counts.tiles);
  place(split_pixels, counts.splits);
  place(uv, samples());
  place(jacobians, samples());
  place(confidence, pixels());
  place(target, pixels() * counts.target_bytes);
}

SamplePoints PixelSamples::points(std::int64_t count) const {
  return {View(uv, DType::float32, {1, count, 2}),
          View(jacobians, DType::float32, {1, count, 2, 2})};
}

void PixelSamples::render(const Context& context, Levels texture,
                          DeviceArray<glm::vec4>& colours) const {
  colours.resize(context, samples());
  sample(context, texture, points(samples()), colours.floats({1, samples(), 4}), kPixelFilter);
  for_each(context, counts.splits,
           JoinQuarters{split_pixels, colours.data(), colours.data() + pixels()});
}

void PixelSamples::scatter(const Context& context, const DeviceArray<glm::vec4>& colours,
                           const Pyramid& sums) const {
  for_each(context, samples() - pixels(),
           SpreadToQuarters{split_pixels, colours.data(), colours.data() + pixels()});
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

void PixelSamples::to_image(const Context& context, const Strip& strip,
                            const DeviceArray<glm::vec4>& values, glm::vec4* host_rows) const {
  const PixelGrid grid = strip.patches.grid;
  const int count = (std::min(strip.bottom(), grid.height) - strip.top()) * grid.width;
  DeviceArray<glm::vec4> rows;
  for_each(
      context, pixels(),
      PlacePixels{tiles, values.data(), strip.top(), grid, rows.resize_cleared(context, count)});
  context.download(host_rows, rows.data(), count * sizeof(glm::vec4));
}

}  // namespace mipgrad::fit
