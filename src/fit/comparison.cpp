#include "comparison.h"

#include <mipgrad/interpolate.h>
#include <mipgrad/pool.h>

#include "perceptual.h"
#include "runtime/for_each.h"

namespace mipgrad::fit {
namespace {

/// What the stages read of one photo, by the index of a kept pixel.
struct Pixels {
  PixelGrid grid;
  const PixelSamples::Tile* tiles;
  const float* confidence;
  const TargetPixel* target;
  const TileDoubt* doubts;
  const glm::vec3* gains;
  glm::vec4* colours;

  Pixels(const Viewing& viewing, const DeviceArray<glm::vec3>& gain_image,
         const DeviceArray<glm::vec4>& rendered)
      : grid(viewing.samples.grid()),
        tiles(viewing.samples.device_tiles()),
        confidence(viewing.samples.weights()),
        target(viewing.target),
        doubts(viewing.doubts),
        gains(gain_image.data()),
        colours(rendered.data()) {}

  MIPGRAD_INLINE int offset(std::int64_t i) const {
    return tiles[i / kTilePixels].origin + grid.within_tile(i % kTilePixels);
  }
  MIPGRAD_INLINE TileDoubt doubt_of(std::int64_t tile) const {
    return doubts ? doubts[tiles[tile].index] : TileDoubt{INFINITY, 1};
  }
  MIPGRAD_INLINE glm::vec3 photo(std::int64_t i) const { return target[offset(i)].colour(); }
  MIPGRAD_INLINE glm::vec3 gain(std::int64_t i) const { return gains[offset(i)]; }
};

/// Applies the gain, and leaves the squared error in the fourth channel.
struct Predict : Pixels {
  bool clips;
  MIPGRAD_INLINE void operator()(std::int64_t i) const {
    if (confidence[i] == 0) return;
    const glm::vec3 seen = photo(i);
    const int clipped = clips ? target[offset(i)].clipped : 0;
    glm::vec3 render = glm::vec3(colours[i]) * gain(i), error;
    for (int c = 0; c < 3; ++c) {
      // A clipped channel only says "at least this bright".
      if (clipped >> c & 1) render[c] = math::min(render[c], seen[c]);
      error[c] = perceptual(render[c]) - perceptual(seen[c]);
    }
    colours[i] = {render, mean_of(error * error)};
  }
};

/// Replaces that by a robust weight: Cauchy's for the pixel, which handles highlights and noise,
/// times a steeper one for its tile, which removes the whole of an occluder.
struct Reject : Pixels {
  static constexpr float kPixelShare = 0.15f;  // One pixel may stray further than a tile's mean.
  TileErrors* errors;

  MIPGRAD_INLINE void operator()(std::int64_t tile) const {
    const std::int64_t first = tile * kTilePixels;
    TileErrors sums{};
    for (std::int64_t i = first; i < first + kTilePixels; ++i) {
      sums.confidence += confidence[i];
      sums.squared += confidence[i] * colours[i].w;
    }
    const TileDoubt doubt = doubt_of(tile);
    const float tile_weight = doubt.weight_at(sums.squared / sums.confidence);
    const float per_outlier = 1 / doubt.outlier_error;
    for (std::int64_t i = first; i < first + kTilePixels; ++i) {
      if (confidence[i] == 0) continue;
      const float robust = tile_weight / (1 + colours[i].w * per_outlier * kPixelShare);
      const float weight = confidence[i] * robust;
      sums.pixels += 1;
      sums.rejected += robust < 0.5f;
      sums.weight += weight;
      sums.loss += weight * colours[i].w;
      const glm::vec3 seen = photo(i), render = glm::max(glm::vec3(colours[i]), 0.0f);
      sums.brightness += weight * ((seen + render) / 2.0f + kDarkOffset);
      sums.excess += weight * (seen - render);
      colours[i].w = robust;
    }
    errors[tile] = sums;
  }
};

struct WeighResiduals : Pixels {
  float photo_weight;
  float* weights;

  MIPGRAD_INLINE void operator()(std::int64_t i) const {
    const glm::vec3 render(colours[i]), seen = photo(i), scale = gain(i);
    const float weight = photo_weight * doubt_of(i / kTilePixels).trust * confidence[i] *
                         colours[i].w * mean_of(scale * scale) *
                         perceptual_weight(mean_of(render), mean_of(seen));
    weights[i] = weight;
    colours[i] = weight * glm::vec4((seen - render) / scale, 1);
  }
};

struct Reweigh {
  const float* weights;
  glm::vec4* colours;

  MIPGRAD_INLINE void operator()(std::int64_t i) const { colours[i] *= weights[i]; }
};

/// Alignment compares grey values. One backward pass with this as the output's gradient gives each
/// pixel's own derivatives, and so a Gauss-Newton step instead of a gradient step.
struct GreySlope : Pixels {
  glm::vec4* features;

  MIPGRAD_INLINE void operator()(std::int64_t i) const {
    features[i] = {gain(i) * (0.5f / 3 / perceptual(mean_of(colours[i]))), 0};
  }
};

/// The weighted error and its slopes by a shift, with the weight last.
struct ShiftFeatures : Pixels {
  const UvJacobian* jacobians;
  const glm::vec2* by_uv;
  float per_blur;
  glm::vec4* features;

  MIPGRAD_INLINE void operator()(std::int64_t i) const {
    const UvJacobian j = jacobians[i] * per_blur;
    const glm::vec2 slope = by_uv[i];
    const float error = perceptual(mean_of(photo(i))) - perceptual(mean_of(colours[i]));
    const float weight = slope == glm::vec2(0) ? 0 : confidence[i] * colours[i].w;
    features[i] = weight == 0 ? glm::vec4(0)
                              : weight * glm::vec4(j.x * slope.x + j.y * slope.y,
                                                   j.z * slope.x + j.w * slope.y, error, 1);
  }
};

struct SumMotion : Pixels {
  const glm::vec4* features;
  const UvJacobian *jacobians, *by_jacobian;
  float scale;  // Of the features, which pooling has shrunk.
  TileMotion* motions;

  MIPGRAD_INLINE void operator()(std::int64_t tile) const {
    const std::int64_t first = tile * kTilePixels;
    // The tile's mean is taken out, so that a difference in lighting doesn't pass for a shift.
    glm::vec4 total(0);
    for (std::int64_t i = first; i < first + kTilePixels; ++i) total += features[i];
    const glm::vec3 mean = glm::vec3(total) / math::max(total.w, 1e-20f);
    TileMotion sums{glm::mat2(0), glm::vec2(0), 0, 0};
    for (std::int64_t i = first; i < first + kTilePixels; ++i) {
      if (features[i].w < 1e-20f) continue;
      const glm::vec3 f = glm::vec3(features[i]) * (1 / features[i].w) - mean;
      const float weight = features[i].w * scale;
      const glm::vec2 slope(f);
      sums.curvature += glm::outerProduct(weight * slope, slope);
      sums.downhill += weight * f.z * slope;
      if (by_jacobian == nullptr) continue;
      const float by_blur = glm::dot(jacobians[i], by_jacobian[i]);
      sums.blur_curvature += weight * by_blur * by_blur;
      sums.blur_downhill += weight * by_blur * f.z;
    }
    motions[tile] = sums;
  }
};

constexpr std::int64_t kTilesPerTask = 64;

}  // namespace

std::vector<TileErrors> Comparison::compare(const Viewing& viewing, Levels texture) {
  const PixelSamples& samples = viewing.samples;
  const PixelGrid grid = samples.grid();
  samples.render(context_, texture, colours_);
  gain_controls_.assign(context_, viewing.gains.values);
  gains_.resize(context_, grid.padded_pixels());
  interpolate(context_,
              gain_controls_.floats({1, viewing.gains.rows, viewing.gains.columns, 3})
                  .permuted({0, 3, 1, 2}),
              gains_.floats({1, grid.padded_height(), grid.pitch(), 3}).permuted({0, 3, 1, 2}),
              {.mode = Interpolation::linear, .align_corners = true});
  const Pixels pixels(viewing, gains_, colours_);
  for_each(context_, samples.pixels(), Predict{pixels, viewing.models_clipping});
  const std::int64_t tiles = std::ssize(samples.tiles());
  for_each(context_, tiles, Reject{pixels, errors_.resize(context_, tiles)}, kTilesPerTask);
  return errors_.download(context_);
}

void Comparison::scatter_residuals(const Viewing& viewing, float photo_weight, const Pyramid& sums,
                                   DeviceArray<float>& weights) {
  const std::int64_t count = viewing.samples.pixels();
  for_each(context_, count,
           WeighResiduals{Pixels(viewing, gains_, colours_), photo_weight,
                          weights.resize(context_, count)});
  viewing.samples.scatter(context_, colours_, sums);
}

std::vector<TileMotion> Comparison::motion(const Viewing& viewing, Levels texture, int pool,
                                           bool with_blur) {
  const PixelSamples& samples = viewing.samples;
  const Pixels pixels(viewing, gains_, colours_);
  const std::int64_t count = samples.pixels(), tiles = std::ssize(samples.tiles());
  for_each(context_, count, GreySlope{pixels, features_.resize(context_, count)});
  samples.slopes(context_, texture, features_, by_uv_, with_blur ? &by_jacobian_ : nullptr);
  for_each(context_, count,
           ShiftFeatures{pixels, samples.jacobians(), by_uv_.data(), 1 / samples.blur(),
                         features_.data()});
  if (pool > 1) {
    // The gradient of the pooled error reaches each pixel through pooling's backward.
    const AvgPoolOptions options{.kernel_size = {pool, pool}};
    pooled_.resize(context_, count / (pool * pool));
    const View fine = features_.floats({tiles, kTile, kTile, 4}).permuted({0, 3, 1, 2});
    const View coarse =
        pooled_.floats({tiles, kTile / pool, kTile / pool, 4}).permuted({0, 3, 1, 2});
    avg_pool2d(context_, fine, coarse, options);
    avg_pool2d_backward(context_, coarse, fine, options);
  }
  for_each(context_, tiles,
           SumMotion{pixels, features_.data(), samples.jacobians(),
                     with_blur ? by_jacobian_.data() : nullptr, static_cast<float>(pool * pool),
                     motions_.resize(context_, tiles)},
           kTilesPerTask);
  return motions_.download(context_);
}

void Comparison::apply_normal_matrix(const PixelSamples& samples, const DeviceArray<float>& weights,
                                     Levels direction, const Pyramid& sums) {
  samples.render(context_, direction, colours_);
  for_each(context_, samples.pixels(), Reweigh{weights.data(), colours_.data()});
  samples.scatter(context_, colours_, sums);
}

}  // namespace mipgrad::fit
