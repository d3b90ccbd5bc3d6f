#include "fit_state.h"

#include <algorithm>

#include "consensus.h"
#include "runtime/parallel.h"

namespace mipgrad::fit {
namespace {

/// A photo is traced again once its pixels have moved this far.
constexpr float kStalePixels = 0.01f;

/// Clean photos still differ from our model of them, so priors assume at least this much noise.
constexpr float kLeastNoise = 0.02f;

/// Noisy photos call for a smooth texture; clean ones can be deconvolved.
float smoothness_for(float noise) { return 0.002f + 130 * noise * noise; }

std::vector<FittedPhoto> photos_of(const scene::Capture& capture) {
  std::vector<FittedPhoto> photos;
  photos.reserve(capture.photos.size());
  for (const scene::Photo& photo : capture.photos)
    photos.emplace_back(photo, patches_of(capture, photo));
  return photos;
}

Errors total_of(const std::vector<Errors>& patches) {
  glm::dvec3 counts(0), errors(0);
  for (const Errors& patch : patches) {
    counts += glm::dvec3(patch.pixels, patch.rejected, patch.confidence);
    errors += glm::dvec3(patch.squared, patch.weight, patch.loss);
  }
  const glm::vec3 a = counts, b = errors;
  return {a.x, a.y, a.z, b.x, b.y, b.z, 0, {}, {}};
}

float quantile(std::vector<float> values, double share) {
  const auto nth = values.begin() + static_cast<std::ptrdiff_t>(share * (values.size() - 1));
  std::nth_element(values.begin(), nth, values.end());
  return *nth;
}

/// The error that seven patches in ten stay under, which outliers hardly move.
class NoiseEstimate {
 public:
  void add(const std::vector<Errors>& patches) {
    for (const Errors& patch : patches) {
      if (patch.pixels * 2 >= kTilePixels || patches.size() < 64) errors_.push_back(patch.mean());
    }
  }
  float value() const { return errors_.empty() ? 0 : std::sqrt(quantile(errors_, 0.7)); }

 private:
  std::vector<float> errors_;
};

}  // namespace

FitState::FitState(const Context& on, scene::Mesh given_mesh, scene::Capture given_capture,
                   const FitOptions& given_options, const AtlasSummary& given_atlas,
                   const MemoryPlan& plan)
    : context(on),
      mesh(std::move(given_mesh)),
      capture(std::move(given_capture)),
      options(given_options),
      exchange(options.team),
      atlas(given_atlas),
      texels(atlas::map_texels(context, mesh, atlas.size, atlas.size)),
      solver(context, mesh, texels, exchange),
      photos(photos_of(capture)),
      views(context, mesh, capture, photos, options, plan, own_photos(false)),
      comparison(context) {
  atlas.charts = texels.charts.count;
}

void FitState::step() {
  if (std::exchange(views_changed, false)) forget_views();
  const Step step = schedule.next();
  if (!schedule.half_done) {
    if (step.kind == Step::align) schedule.settled = align(step.parts);
    if (step.kind == Step::sharpen) linearize(Prior::weak, true);
    if (step.kind == Step::reweigh) linearize(Prior::by_noise, true);
    schedule.half_done = true;
  }
  if (step.kind == Step::average) average();
  if (step.kind == Step::align) {
    linearize(Prior::by_noise, false);
    solver.relax(1.5f);
  }
  schedule.advance(exchange.leaders(step.kind >= Step::sharpen ? refine() : schedule.settled));
}

void FitState::restart() {
  schedule = {.steps_done = std::min(schedule.steps_done, 1)};
  views_changed = true;  // Acted on by the next step, so that the model stays whole until then.
}

void FitState::reset() {
  for (std::size_t i = 0; i < photos.size(); ++i) {
    photos[i].fit = PhotoFit(capture.photos[i]);
    photos[i].totals = {};
    photos[i].doubts = {};
  }
  solver.reset();
  forget_views();
  schedule = {};
  loss = 0;
}

std::vector<int> FitState::own_photos(bool enabled_only) const {
  std::vector<int> indices;
  int dealt[2] = {};  // Held-out photos are dealt apart, as they cost next to nothing.
  for (int i = 0; i < std::ssize(photos); ++i) {
    if (exchange.owns(dealt[capture.photos[i].held_out]++) && (photos[i].enabled || !enabled_only))
      indices.push_back(i);
  }
  return indices;
}

void FitState::pass(const std::function<void(const Visit&)>& body) {
  if (exchange.any(!views.visit(own_photos(true), body))) throw Interrupted("interrupted");
}

void FitState::trace_anew(int photo) {
  photos[photo].traced = photos[photo].fit;
  views.forget_samples(photo);
}

void FitState::forget_views() {
  for (int i = 0; i < std::ssize(photos); ++i) trace_anew(i);
  views.triangle_seen.resize_cleared(context, mesh.triangle_count());
}

void FitState::share_triangles_seen() {
  if (exchange.is_alone()) return;
  std::vector<std::uint8_t> seen = views.triangle_seen.download(context);
  std::vector<float> ranks(seen.begin(), seen.end());
  exchange.sum(ranks);
  std::ranges::transform(ranks, seen.begin(), [](float count) { return count > 0; });
  views.triangle_seen.assign(context, seen);
}

Viewing FitState::viewing(int index) const {
  const FittedPhoto& photo = photos[index];
  return {photo.fit.grid,
          photo.fit.gains(),
          std::span(photo.doubts).first(options.photo_model.rejection ? photo.doubts.size() : 0),
          std::sqrt(photo.traced.blur2),
          1 / photo.fit.blur2,
          options.photo_model.confidence};
}

void FitState::linearize(Prior new_prior, bool keep_weights) {
  views.forget_weights();
  solver.linearize([&](const Pyramid& sums) {
    std::vector<std::vector<Errors>> errors(photos.size());
    pass([&](const Visit& at) {
      if (at.is_first) comparison.look(viewing(at.photo));
      comparison.compare(at.samples, solver.start());
      comparison.add_errors(at.samples, errors[at.photo]);
      if (keep_weights) {
        weigh_and_keep(at);
      } else {
        comparison.weigh(at.samples, nullptr);
      }
      comparison.scatter_residuals(at.samples, sums);
    });
    exchange.share(
        errors.size(), [&](std::size_t i) -> auto& { return errors[i]; });
    share_triangles_seen();

    NoiseEstimate noise;
    double total_loss = total_confidence = 0;
    for (std::size_t i = 0; i < photos.size(); ++i) {
      if (!photos[i].enabled) continue;
      noise.add(errors[i]);
      photos[i].totals = total_of(errors[i]);
      total_loss += photos[i].totals.loss / photos[i].fit.blur2;
      total_confidence += photos[i].totals.confidence / photos[i].fit.blur2;
    }
    loss = total_confidence > 0 ? total_loss / total_confidence : 0;
    prior = new_prior;
    return prior == Prior::none ? 0 : smoothness_for(prior == Prior::weak ? 0 : noise.value());
  });
}

const std::byte* FitState::weigh_and_keep(const Visit& at) {
  return views.weights().make(
      at.weights, at.samples.pixels() * sizeof(PixelWeight),
      [&](std::byte* made) { comparison.weigh(at.samples, reinterpret_cast<PixelWeight*>(made)); });
}

void FitState::average() {
  linearize(Prior::none, false);
  if (total_confidence == 0) {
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
    PhotoFit& fit = photos[i].fit;
    fit.log_gain -= log_gain;
    if (blur) fit.blur2 = std::clamp(fit.blur2 - sharp + 1, 1.0f, kMostBlur2);
  }
}

std::vector<Measurement> FitState::measure(const PhotoModel& model, int pool) {
  std::vector<Measurement> all;
  all.reserve(photos.size());
  for (const FittedPhoto& photo : photos)
    all.push_back({photo.fit.camera(), photo.patches, {}, {}, {}});
  solver.finish();
  pass([&](const Visit& at) {
    Measurement& measured = all[at.photo];
    if (at.is_first) comparison.look(viewing(at.photo));
    comparison.compare(at.samples, solver.start());
    append_from_device(context, measured.places, at.samples.places, at.samples.counts.patches);
    comparison.add_errors(at.samples, measured.errors);
    if (model.pose || model.warp || model.blur)
      comparison.add_motions(at.samples, solver.start(), pool, model.blur, measured.motions);
  });
  // Patches are few, so every rank goes on to work out every photo's step.
  exchange.share(
      all.size(), [&](std::size_t i) -> auto& { return all[i].places; });
  exchange.share(
      all.size(), [&](std::size_t i) -> auto& { return all[i].errors; });
  exchange.share(
      all.size(), [&](std::size_t i) -> auto& { return all[i].motions; });
  return all;
}

bool FitState::align(const Alignment& parts) {
  PhotoModel model = options.photo_model;
  model.gain_field &= parts.field;
  model.warp &= parts.warp;
  model.blur &= parts.blur;

  std::vector<Measurement> all = measure(model, model.coarse_to_fine ? parts.pool : 1);
  std::vector<int> fitted;
  NoiseEstimate estimate;
  for (int i = 0; i < std::ssize(all); ++i) {
    if (!all[i].places.empty()) fitted.push_back(i);
    estimate.add(all[i].errors);
  }
  std::erase_if(all, [](const Measurement& measured) { return measured.places.empty(); });
  if (all.empty()) return true;

  const float noise = estimate.value(), prior_noise = std::max(noise, kLeastNoise);
  const auto for_each_photo = [&](const auto& body) {
    parallel_ranges(context, std::ssize(all), 1, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t k = begin; k < end; ++k) body(k, photos[fitted[k]]);
    });
  };
  Consensus consensus(context, all);
  const auto usual_errors = consensus.usual_errors();
  if (model.gain) consensus.anticipate_brightness();
  if (model.pose) {
    std::vector<PoseSystem> poses(all.size());
    for_each_photo([&](std::int64_t k, const FittedPhoto& photo) {
      poses[k] = photo.fit.pose_system(all[k], prior_noise);
    });
    consensus.anticipate_slides(poses);
  }
  std::vector<float> moved(all.size());
  for_each_photo([&](std::int64_t k, FittedPhoto& photo) {
    if (model.rejection) photo.doubts = doubts_of(all[k], usual_errors[k], noise);
    if (model.gain || model.gain_field) photo.fit.update_gains(all[k], model);
    if (model.blur) photo.fit.update_blur(all[k].motions);
    if (model.pose || model.warp)
      moved[k] = photo.fit.update_motion(all[k], prior_noise, model.pose, model.warp);
  });
  remove_common_gain_and_blur(fitted, model.blur);
  for_each_photo([&](std::int64_t k, const FittedPhoto& photo) {
    const float blur_change = std::sqrt(photo.fit.blur2 / photo.traced.blur2) - 1;
    if (moved[k] > kStalePixels || std::abs(blur_change) > 0.03f) trace_anew(fitted[k]);
  });
  // What moves by less than the noise can show is settled.
  return quantile(moved, 0.9) < std::max(0.03f, 3 * noise);
}

bool FitState::refine() {
  const double fall = solver.refine([&](const Pyramid& direction, const Pyramid& sums) {
    int looking_at = -1;
    pass([&](const Visit& at) {
      const std::byte* weights = views.weights().find(at.weights);
      if (weights == nullptr) {
        if (std::exchange(looking_at, at.photo) != at.photo) comparison.look(viewing(at.photo));
        comparison.compare(at.samples, solver.start());
        weights = weigh_and_keep(at);
      }
      comparison.apply_normal_matrix(at.samples, reinterpret_cast<const PixelWeight*>(weights),
                                     direction, sums);
    });
  });
  if (total_confidence > 0) loss = std::max(0.0, loss - fall / total_confidence);
  // A weak prior only serves to measure the noise, for which a rough solution will do.
  return fall <= (prior == Prior::weak ? 0.05 : 0.002) * loss * total_confidence;
}

}  // namespace mipgrad::fit
