#include "fit_state.h"

#include <algorithm>
#include <mutex>

#include "consensus.h"
#include "outliers.h"
#include "prepare_atlas.h"
#include "runtime/parallel.h"

namespace mipgrad::fit {
namespace {

/// A photo is traced again once its pixels have moved this far.
constexpr float kStalePixels = 0.01f;
constexpr float kMostBlur2 = 150;

/// Clean photos still differ from our model of them, so priors assume at least this much noise.
constexpr float kLeastNoise = 0.02f;

/// Noisy photos call for a smooth texture; clean ones can be deconvolved.
float smoothness_for(float noise) { return 0.002f + 130 * noise * noise; }

const FitOptions& checked(const FitOptions& options, const scene::Capture& capture) {
  if (options.size != 0 && (options.size < 16 || options.size > 16384)) {
    throw InvalidArgument("size: expected 16 to 16384, got " + std::to_string(options.size));
  }
  if (std::ranges::all_of(capture.photos, &scene::Photo::held_out)) {
    throw Error(capture.folder.string() + ": no photo to fit: all are held out");
  }
  return options;
}

atlas::TexelMap map_pages(const Context& context, const scene::Mesh& mesh, int size) {
  if (std::int64_t{size} * size * mesh.page_count > 1 << 30) {
    throw Error(std::to_string(mesh.page_count) + " texture pages of size " + std::to_string(size) +
                " are over 2^30 texels: choose a smaller size, or unwrap the mesh into one page");
  }
  return atlas::map_texels(context, mesh, size, size);
}

TileErrors total_of(const std::vector<TileErrors>& tiles) {
  glm::dvec3 counts(0), errors(0);
  for (const TileErrors& tile : tiles) {
    counts += glm::dvec3(tile.pixels, tile.rejected, tile.confidence);
    errors += glm::dvec3(tile.squared, tile.weight, tile.loss);
  }
  const glm::vec3 a = counts, b = errors;
  return {a.x, a.y, a.z, b.x, b.y, b.z, {}, {}};
}

float quantile(std::vector<float> values, double share) {
  const auto nth = values.begin() + static_cast<std::ptrdiff_t>(share * (values.size() - 1));
  std::nth_element(values.begin(), nth, values.end());
  return *nth;
}

/// The error that seven tiles in ten stay under, which outliers hardly move.
class NoiseEstimate {
 public:
  void add(const std::vector<TileErrors>& tiles) {
    for (const TileErrors& tile : tiles) {
      if (tile.pixels * 2 >= kTilePixels || tiles.size() < 64)
        errors_.push_back(tile.squared / tile.confidence);
    }
  }
  float value() const { return errors_.empty() ? 0 : std::sqrt(quantile(errors_, 0.7)); }

 private:
  std::vector<float> errors_;
};

}  // namespace

FitState::FitState(const Context& on, scene::Mesh given_mesh, scene::Capture given_capture,
                   const FitOptions& given_options)
    : context(on),
      mesh(std::move(given_mesh)),
      capture(std::move(given_capture)),
      options(checked(given_options, capture)),
      atlas(prepare_atlas(context, mesh, capture, options)),
      texels(map_pages(context, mesh, atlas.size)),
      tracer(context, mesh),
      solver(context, mesh, texels),
      comparison(context),
      photos(capture.photos.begin(), capture.photos.end()) {
  atlas.charts = texels.charts.count;
  triangle_seen.resize_cleared(context, mesh.triangle_count());
  load_targets(enabled_photos());
}

std::vector<int> FitState::enabled_photos() const {
  std::vector<int> indices;
  for (int i = 0; i < std::ssize(photos); ++i) {
    if (photos[i].enabled) indices.push_back(i);
  }
  return indices;
}

void FitState::load_targets(const std::vector<int>& indices) {
  parallel_ranges(context, std::ssize(indices), 1, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t k = begin; k < end; ++k) {
      photos[indices[k]].target.assign(context, load_target(capture.photos[indices[k]]));
    }
  });
}

void FitState::reset() {
  for (std::size_t i = 0; i < photos.size(); ++i) {
    photos[i].fit = PhotoFit(capture.photos[i]);
    photos[i].totals = {};
    photos[i].doubts = {};
  }
  solver.reset();
  forget_views();
  loss = 0;
}

void FitState::forget_views() {
  for (FittedPhoto& photo : photos) photo.samples_are_stale = true;
  triangle_seen.resize_cleared(context, mesh.triangle_count());
}

void FitState::update_samples(int index) {
  FittedPhoto& photo = photos[index];
  if (!photo.samples_are_stale) return;
  if (photo.target.size() == 0) load_targets({index});
  const TracedImage image =
      tracer.trace(photo.fit.camera(), photo.fit.warp_pixels > 0 ? &photo.fit.warp : nullptr);
  // Looking at a photo that isn't fitted must not count as having seen its triangles.
  DeviceArray<std::uint8_t> ignored;
  std::uint8_t* seen =
      photo.enabled ? triangle_seen.data() : ignored.resize_cleared(context, triangle_seen.size());
  confidence_.rate(context, image, photo.target.data(), photo.fit.given.lens, options.photo_model,
                   seen);
  photo.samples.collect(context, image, std::sqrt(photo.fit.blur2));
  photo.samples_are_stale = false;
}

Viewing FitState::viewing(int photo, const ControlGrid<glm::vec3>& gains) const {
  const DeviceArray<TileDoubt>& doubts = photos[photo].doubts;
  return {photos[photo].samples, photos[photo].target.data(), gains,
          options.photo_model.rejection && doubts.size() > 0 ? doubts.data() : nullptr,
          options.photo_model.confidence};
}

std::vector<TileErrors> FitState::compare(int photo, const ControlGrid<glm::vec3>& gains) {
  update_samples(photo);
  return comparison.compare(viewing(photo, gains), solver.texture());
}

void FitState::linearize(Prior prior) {
  prior_ = prior;
  NoiseEstimate noise;
  double total_loss = 0;
  total_confidence_ = 0;
  solver.linearize([&](const Pyramid& sums) {
    for (const int i : enabled_photos()) {
      FittedPhoto& photo = photos[i];
      const ControlGrid<glm::vec3> gains = photo.fit.gains();
      const std::vector<TileErrors> errors = compare(i, gains);
      const float weight = 1 / photo.fit.blur2;
      comparison.scatter_residuals(viewing(i, gains), weight, sums, photo.weights);
      noise.add(errors);
      photo.totals = total_of(errors);
      total_loss += weight * photo.totals.loss;
      total_confidence_ += weight * photo.totals.confidence;
    }
    noise_ = noise.value();
    return prior == Prior::none ? 0 : smoothness_for(prior == Prior::weak ? 0 : noise_);
  });
  loss = total_confidence_ > 0 ? total_loss / total_confidence_ : 0;
}

void FitState::average() {
  linearize(Prior::none);
  if (total_confidence_ == 0) {
    throw Error(capture.folder.string() +
                ": no usable pixel shows the mesh: all are masked, transparent or switched off");
  }
  solver.relax();
  solver.extend();
}

void FitState::remove_common_gain_and_blur(const std::vector<int>& fitted, bool blur) {
  // What all photos share can't be told from the texture, so it is left to the texture.
  glm::vec3 log_gain(0);
  std::vector<float> blurs;
  for (const int i : fitted) {
    log_gain += photos[i].fit.log_gain / static_cast<float>(fitted.size());
    blurs.push_back(photos[i].fit.blur2);
  }
  const float sharp = quantile(blurs, 0.5);
  for (const int i : fitted) {
    FittedPhoto& photo = photos[i];
    photo.fit.log_gain -= log_gain;
    if (!blur) continue;
    photo.fit.blur2 = std::clamp(photo.fit.blur2 - sharp + 1, 1.0f, kMostBlur2);
    photo.samples_are_stale |=
        std::abs(std::sqrt(photo.fit.blur2) / photo.samples.blur() - 1) > 0.03f;
  }
}

bool FitState::align(const Alignment& parts) {
  PhotoModel model = options.photo_model;
  model.gain_field &= parts.field;
  model.warp &= parts.warp;
  model.blur &= parts.blur;
  const bool moves = model.pose || model.warp;
  const int pool = model.coarse_to_fine ? parts.pool : 1;

  std::vector<Measurement> all;
  std::vector<int> fitted;
  NoiseEstimate noise;
  for (const int i : enabled_photos()) {
    const ControlGrid<glm::vec3> gains = photos[i].fit.gains();
    std::vector<TileErrors> errors = compare(i, gains);
    if (errors.empty()) continue;
    noise.add(errors);
    fitted.push_back(i);
    const Camera camera = photos[i].fit.camera();
    all.push_back(
        {camera, tracer.host_rays(camera.lens), photos[i].samples.tiles(), std::move(errors), {}});
    if (moves || model.blur)
      all.back().motions = comparison.motion(viewing(i, gains), solver.texture(), pool, model.blur);
  }
  if (all.empty()) return true;
  noise_ = noise.value();

  const float prior_noise = std::max(noise_, kLeastNoise);
  Consensus consensus(context, all);
  const auto usual_errors = consensus.usual_errors();
  if (model.gain) consensus.anticipate_brightness();
  if (model.pose) {
    std::vector<PoseSystem> poses;
    for (std::size_t k = 0; k < all.size(); ++k)
      poses.push_back(photos[fitted[k]].fit.pose_system(all[k], prior_noise));
    consensus.anticipate_slides(poses);
  }
  std::vector<float> moved(all.size());
  parallel_ranges(context, std::ssize(all), 1, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t k = begin; k < end; ++k) {
      FittedPhoto& photo = photos[fitted[k]];
      if (model.rejection) photo.doubts.assign(context, doubts_of(all[k], usual_errors[k], noise_));
      if (model.gain || model.gain_field) photo.fit.update_gains(all[k], model);
      if (model.blur) photo.fit.update_blur(all[k].motions);
      if (moves) moved[k] = photo.fit.update_motion(all[k], prior_noise, model.pose, model.warp);
      photo.samples_are_stale |= moved[k] > kStalePixels;
    }
  });
  remove_common_gain_and_blur(fitted, model.blur);
  linearize(Prior::by_noise);
  solver.relax(1.5f);
  // What moves by less than the noise can show is settled.
  return quantile(moved, 0.9) < std::max(0.03f, 3 * noise_);
}

bool FitState::refine() {
  const double fall = solver.refine([&](const Pyramid& direction, const Pyramid& sums) {
    for (const int i : enabled_photos()) {
      comparison.apply_normal_matrix(photos[i].samples, photos[i].weights, direction, sums);
    }
  });
  if (total_confidence_ > 0) loss = std::max(0.0, loss - fall / total_confidence_);
  // A weak prior only serves to measure the noise, for which a rough solution will do.
  return fall <= (prior_ == Prior::weak ? 0.05 : 0.002) * loss * total_confidence_;
}

}  // namespace mipgrad::fit
