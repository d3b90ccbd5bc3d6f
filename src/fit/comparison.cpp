#include "comparison.h"

#include <mipgrad/interpolate.h>
#include <mipgrad/pool.h>

#include "lanes.h"
#include "perceptual.h"

namespace mipgrad::fit {

/// What the stages read of one strip, by the index of a kept tile or pixel.
struct Comparison::Pixels {
  const SampleTile* tiles;
  const float* confidence;
  Target target;
  const Doubt* doubts;
  const glm::vec3* gains;  ///< At the corners of the photo's tiles.
  int gain_columns;
  glm::vec4* colours;

  struct TileGain {
    glm::vec3 first, per_x, per_y;

    MIPGRAD_INLINE glm::vec3 at(int k) const {
      const int x = k % kTile, y = k / kTile;
      return first + static_cast<float>(x) * per_x + static_cast<float>(y) * per_y;
    }
  };

  MIPGRAD_INLINE TileGain gain_of(int tile) const {
    const glm::vec3* const at =
        gains + tiles[tile].y / kTile * gain_columns + tiles[tile].x / kTile;
    const glm::vec3 per_x = (at[1] - at[0]) * (1.0f / kTile);
    const glm::vec3 per_y = (at[gain_columns] - at[0]) * (1.0f / kTile);
    return {at[0] + 0.5f * (per_x + per_y), per_x, per_y};
  }
  MIPGRAD_INLINE Doubt doubt_of(int tile) const {
    return doubts ? doubts[tiles[tile].patch] : Doubt{INFINITY, 1};
  }
};

namespace {

using Pixels = Comparison::Pixels;

/// Applies the gain, and leaves a robust weight in the fourth channel: Cauchy's for the pixel,
/// which handles highlights and noise, times a steeper one for its tile, which removes the whole of
/// an occluder.
struct Predict : Pixels {
  static constexpr float kPixelShare = 0.15f;  // One pixel may stray further than a tile's mean.
  bool clips;
  Errors* errors;

  /// Returns the squared error, which it also leaves in the fourth channel.
  MIPGRAD_INLINE float apply(int i, glm::vec3 gain) const {
    const TargetPixel seen = target[i];
    glm::vec3 render = glm::vec3(colours[i]) * gain, error;
    for (int c = 0; c < 3; ++c) {
      // A clipped channel only says "at least this bright".
      if (clips && (seen.flags >> c & 1)) render[c] = math::min(render[c], seen.colour[c]);
      error[c] = perceptual(render[c]) - perceptual(seen.colour[c]);
    }
    colours[i] = {render, mean_of(error * error)};
    return colours[i].w;
  }

  MIPGRAD_INLINE void operator()(int tile) const {
    const int first = tile * kTilePixels;
    const TileGain gain = gain_of(tile);
    glm::vec2 plain(0);
    for (int k = lane(); k < kTilePixels; k += lanes()) {
      const float trust = confidence[first + k];
      if (trust != 0) plain += trust * glm::vec2(1, apply(first + k, gain.at(k)));
    }
    plain = sum_of_lanes(plain);
    const Doubt doubt = doubt_of(tile);
    const float mean = plain.y / plain.x, tile_weight = doubt.weight_at(mean);
    const float per_outlier = 1 / doubt.outlier_error;
    Errors sums{};
    for (int i = first + lane(); i < first + kTilePixels; i += lanes()) {
      if (confidence[i] == 0) continue;
      const float robust = tile_weight / (1 + colours[i].w * per_outlier * kPixelShare);
      const float weight = confidence[i] * robust;
      sums.pixels += 1;
      sums.rejected += robust < 0.5f;
      sums.weight += weight;
      sums.loss += weight * colours[i].w;
      const glm::vec3 seen = target[i].colour, render = glm::max(glm::vec3(colours[i]), 0.0f);
      sums.brightness += weight * ((seen + render) / 2.0f + kDarkOffset);
      sums.excess += weight * (seen - render);
      colours[i].w = robust;
    }
    sums = sum_of_lanes(sums);
    sums.confidence = plain.x, sums.squared = plain.y, sums.peak = plain.y * mean;
    if (lane() == 0) errors[tile] = sums;
  }
};

struct WeighResiduals : Pixels {
  float photo_weight;
  PixelWeight* weights;

  MIPGRAD_INLINE void operator()(int tile) const {
    const TileGain gain = gain_of(tile);
    const float tile_weight = photo_weight * doubt_of(tile).trust;
    for (int k = lane(); k < kTilePixels; k += lanes()) {
      const int i = tile * kTilePixels + k;
      const glm::vec3 render(colours[i]), seen = target[i].colour, scale = gain.at(k);
      // Rounded first, so that the gradient and the normal matrix are those of one problem.
      const auto weight = math::narrow<PixelWeight>(
          tile_weight * confidence[i] * colours[i].w * mean_of(scale * scale) *
          perceptual_weight(mean_of(render), mean_of(seen)));
      if (weights) weights[i] = weight;
      colours[i] = math::widen(weight) * glm::vec4((seen - render) / scale, 1);
    }
  }
};

struct Reweigh {
  const PixelWeight* weights;
  glm::vec4* colours;

  MIPGRAD_INLINE void operator()(std::int64_t i) const { colours[i] *= math::widen(weights[i]); }
};

/// Alignment compares grey values. One backward pass with this as the output's gradient gives each
/// pixel's own derivatives, and so a Gauss-Newton step instead of a gradient step.
struct GreySlope : Pixels {
  glm::vec4* features;

  MIPGRAD_INLINE void operator()(int tile) const {
    const TileGain gain = gain_of(tile);
    for (int k = lane(); k < kTilePixels; k += lanes()) {
      const int i = tile * kTilePixels + k;
      features[i] = {gain.at(k) * (0.5f / 3 / perceptual(mean_of(colours[i]))), 0};
    }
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
    const float error = perceptual(mean_of(target[i].colour)) - perceptual(mean_of(colours[i]));
    const float weight = slope == glm::vec2(0) ? 0 : confidence[i] * colours[i].w;
    features[i] = weight == 0 ? glm::vec4(0)
                              : weight * glm::vec4(j.x * slope.x + j.y * slope.y,
                                                   j.z * slope.x + j.w * slope.y, error, 1);
  }
};

struct SumMotion {
  const glm::vec4* features;
  const UvJacobian *jacobians, *by_jacobian;
  float scale;  // Of the features, which pooling has shrunk.
  Motion* motions;

  MIPGRAD_INLINE void operator()(int tile) const {
    const int first = tile * kTilePixels + lane(), end = (tile + 1) * kTilePixels;
    // The tile's mean is taken out, so that a difference in lighting doesn't pass for a shift.
    glm::vec4 total(0);
    for (int i = first; i < end; i += lanes()) total += features[i];
    total = sum_of_lanes(total);
    const glm::vec3 mean = glm::vec3(total) / math::max(total.w, 1e-20f);
    Motion sums{glm::mat2(0), glm::vec2(0), 0, 0};
    for (int i = first; i < end; i += lanes()) {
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
    sums = sum_of_lanes(sums);
    if (lane() == 0) motions[tile] = sums;
  }
};

/// An item is one float of one patch's record.
struct SumPatches {
  const int* first_tiles;
  int floats;
  const float* of_tile;
  float* of_patch;

  MIPGRAD_INLINE void operator()(std::int64_t item) const {
    const int patch = static_cast<int>(item) / floats, member = static_cast<int>(item) % floats;
    float sum = 0;
    for (int tile = first_tiles[patch]; tile < first_tiles[patch + 1]; ++tile)
      sum += of_tile[tile * floats + member];
    of_patch[item] = sum;
  }
};

}  // namespace

Comparison::Comparison(Context context)
    : context_(std::move(context)), to_linear_(context_, scene::srgb8_to_linear_table()) {}

Comparison::Pixels Comparison::pixels_of(const PixelSamples& samples) const {
  return {samples.tiles,
          samples.confidence,
          {samples.target, samples.counts.target_bytes == sizeof(WidePixel), to_linear_.data()},
          viewing_.doubts.empty() ? nullptr : doubts_.data(),
          gains_.data(),
          viewing_.grid.tile_columns() + 1,
          colours_.data()};
}

void Comparison::look(const Viewing& viewing) {
  viewing_ = viewing;
  doubts_.assign(context_, viewing.doubts);
  gain_controls_.assign(context_, viewing.gains.values);
  const std::int64_t rows = viewing.grid.tile_rows() + 1, columns = viewing.grid.tile_columns() + 1;
  gains_.resize(context_, rows * columns);
  interpolate(context_,
              gain_controls_.floats({1, viewing.gains.rows, viewing.gains.columns, 3})
                  .permuted({0, 3, 1, 2}),
              gains_.floats({1, rows, columns, 3}).permuted({0, 3, 1, 2}),
              {.mode = Interpolation::linear, .align_corners = true});
}

void Comparison::compare(const PixelSamples& samples, Levels texture) {
  samples.render(context_, texture, colours_);
  for_each_group(context_, samples.counts.tiles,
                 Predict{pixels_of(samples), viewing_.models_clipping,
                         errors_.resize(context_, samples.counts.tiles)});
}

template <class Sums>
void Comparison::add_by_patch(const PixelSamples& samples, const DeviceArray<Sums>& of_tile,
                              std::vector<Sums>& of_patch) {
  constexpr int kFloats = sizeof(Sums) / sizeof(float);
  const std::int64_t count = std::int64_t{samples.counts.patches} * kFloats;
  for_each(context_, count,
           SumPatches{samples.first_tiles, kFloats, reinterpret_cast<const float*>(of_tile.data()),
                      patch_sums_.resize(context_, count)});
  append_from_device(context_, of_patch, patch_sums_.data(), samples.counts.patches);
}

void Comparison::add_errors(const PixelSamples& samples, std::vector<Errors>& errors) {
  add_by_patch(samples, errors_, errors);
}

void Comparison::add_motions(const PixelSamples& samples, Levels texture, int pool, bool with_blur,
                             std::vector<Motion>& motions) {
  const Pixels pixels = pixels_of(samples);
  const std::int64_t count = samples.pixels(), tiles = samples.counts.tiles;
  for_each_group(context_, tiles, GreySlope{pixels, features_.resize(context_, count)});
  samples.slopes(context_, texture, features_, by_uv_, with_blur ? &by_jacobian_ : nullptr);
  for_each(
      context_, count,
      ShiftFeatures{pixels, samples.jacobians, by_uv_.data(), 1 / viewing_.blur, features_.data()});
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
  for_each_group(
      context_, tiles,
      SumMotion{features_.data(), samples.jacobians, with_blur ? by_jacobian_.data() : nullptr,
                static_cast<float>(pool * pool), motions_.resize(context_, tiles)});
  add_by_patch(samples, motions_, motions);
}

void Comparison::weigh(const PixelSamples& samples, PixelWeight* weights) {
  for_each_group(context_, samples.counts.tiles,
                 WeighResiduals{pixels_of(samples), viewing_.weight, weights});
}

void Comparison::apply_normal_matrix(const PixelSamples& samples, const PixelWeight* weights,
                                     Levels direction, const Pyramid& sums) {
  samples.render(context_, direction, colours_);
  for_each(context_, samples.pixels(), Reweigh{weights, colours_.data()});
  samples.scatter(context_, colours_, sums);
}

}  // namespace mipgrad::fit
