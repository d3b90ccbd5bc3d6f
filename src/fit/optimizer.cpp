#include <mipgrad/fit/optimizer.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "fit_state.h"
#include "perceptual.h"
#include "prepare_atlas.h"
#include "score.h"

namespace mipgrad::fit {
namespace {

struct Step {
  enum Kind : std::uint8_t { average, align, sharpen, reweigh, refine } kind;
  Alignment parts = {};
  /// Dropped if the step before it found little left to do.
  bool optional = false;

  /// In passes over the photos, roughly, and allowing for the chance that it is dropped.
  double cost() const {
    const double passes = kind == align ? 6 : kind == average ? 4 : kind == refine ? 1 : 2.5;
    return optional ? passes / 3 : passes;
  }
};

/// Gains and poses settle before the fields and warps come in, which would freeze their errors.
std::vector<Step> make_schedule() {
  const Step rigid{Step::align, {.blur = true}}, more_rigid{Step::align, {.blur = true}, true};
  const Step flexible{Step::align, {.field = true, .warp = true}};
  std::vector<Step> steps{{Step::average},
                          {Step::align, {.pool = 4}},
                          {Step::align, {.pool = 2}},
                          rigid,
                          more_rigid,
                          more_rigid,
                          more_rigid,
                          flexible,
                          {Step::align, {.field = true, .warp = true, .blur = true}},
                          {Step::sharpen}};
  // Detail that the texture still lacks looks like noise, and a prior set by that would keep it
  // out. So the noise is measured after a solve with a weak prior.
  steps.insert(steps.end(), 5, {Step::refine, {}, true});
  steps.push_back({Step::reweigh});
  steps.insert(steps.end(), 11, {Step::refine, {}, true});
  return steps;
}

/// Whether a bilinear read inside a chart can reach the texel.
bool touches_chart(const atlas::TexelMap& map, std::int64_t texel) {
  for (const int dy : {0, -1, 1}) {
    for (const int dx : {0, -1, 1}) {
      const std::int64_t other = texel + dy * map.width + dx;
      if (other >= 0 && other < std::ssize(map.inside) && map.inside[other]) return true;
    }
  }
  return false;
}

std::vector<scene::Image> split_pages(const FitState& state, const std::vector<float>& rgb,
                                      scene::SampleType type) {
  const int size = state.atlas.size;
  const std::size_t floats = rgb.size() / state.atlas.pages;
  std::vector<scene::Image> pages(state.atlas.pages);
  for (std::size_t page = 0; page < pages.size(); ++page) {
    pages[page] = scene::from_linear(state.context, std::span(rgb).subspan(page * floats, floats),
                                     size, size, 3, type);
  }
  return pages;
}

}  // namespace

struct Optimizer::State : FitState {
  using FitState::FitState;

  std::vector<Step> schedule = make_schedule();
  int steps_done = 0;
  bool views_changed = false;

  int checked_index(int photo) const {
    if (photo < 0 || photo >= std::ssize(photos)) {
      throw InvalidArgument("photo: expected 0 to " + std::to_string(photos.size() - 1) + ", got " +
                            std::to_string(photo));
    }
    return photo;
  }

  /// From the first alignment, unless there is no texture yet.
  void restart() {
    steps_done = std::min(steps_done, 1);
    schedule = make_schedule();
    views_changed = true;  // Acted on by the next step, so that model() stays whole until then.
  }
};

Optimizer::Optimizer(const Context& context, scene::Mesh mesh, scene::Capture capture,
                     const FitOptions& options)
    : state_(std::make_unique<State>(context, std::move(mesh), std::move(capture), options)) {}
Optimizer::Optimizer(Optimizer&&) noexcept = default;
Optimizer& Optimizer::operator=(Optimizer&&) noexcept = default;
Optimizer::~Optimizer() = default;

double Optimizer::step() {
  std::vector<Step>& schedule = state_->schedule;
  const Step step = done() ? Step{Step::refine} : schedule[state_->steps_done];
  if (std::exchange(state_->views_changed, false)) state_->forget_views();
  bool settled = false;
  if (step.kind == Step::average) state_->average();
  if (step.kind == Step::align) settled = state_->align(step.parts);
  if (step.kind == Step::sharpen) state_->linearize(Prior::weak);
  if (step.kind == Step::reweigh) state_->linearize(Prior::by_noise);
  if (step.kind >= Step::sharpen) settled = state_->refine();
  ++state_->steps_done;
  while (settled && !done() && schedule[state_->steps_done].optional) {
    schedule.erase(schedule.begin() + state_->steps_done);
  }
  return state_->loss;
}

int Optimizer::steps_done() const { return state_->steps_done; }
int Optimizer::steps_planned() const { return static_cast<int>(state_->schedule.size()); }

double Optimizer::progress() const {
  const auto cost_of = [&](int steps) {
    const auto first = state_->schedule.begin();
    return std::transform_reduce(first, first + steps, 0.0, std::plus(), std::mem_fn(&Step::cost));
  };
  return done() ? 1 : cost_of(steps_done()) / cost_of(steps_planned());
}

void Optimizer::reset() {
  state_->reset();
  state_->steps_done = 0;
  state_->restart();
}

void Optimizer::set_photo_model(const PhotoModel& model) {
  state_->options.photo_model = model;
  for (FittedPhoto& photo : state_->photos) photo.fit.restrict_to(model);
  state_->restart();
}

void Optimizer::set_photo_enabled(int photo, bool enabled) {
  const scene::Photo& given = capture().photos[state_->checked_index(photo)];
  if (enabled && given.held_out)
    throw InvalidArgument(given.name + ": a held-out photo is never fitted");
  state_->photos[photo].enabled = enabled;
  state_->restart();
}

const FitOptions& Optimizer::options() const { return state_->options; }
const scene::Capture& Optimizer::capture() const { return state_->capture; }
const scene::Mesh& Optimizer::mesh() const { return state_->mesh; }
const AtlasSummary& Optimizer::atlas() const { return state_->atlas; }

std::vector<float> Optimizer::coverage() const {
  // Coarse levels spread a pixel's weight to texels of other charts, which it doesn't show.
  std::vector<float> pixels = state_->solver.coverage();
  const std::vector<std::uint8_t> triangle_seen = state_->triangle_seen.download(state_->context);
  for (std::size_t i = 0; i < pixels.size(); ++i) {
    const int triangle = state_->texels.triangle[i];
    if (triangle < 0 || !triangle_seen[triangle] ||
        (pixels[i] > 0 && !touches_chart(state_->texels, i)))
      pixels[i] = 0;
  }
  return pixels;
}

scene::Model Optimizer::model(scene::SampleType type) const {
  std::vector<float> rgb = state_->solver.download();
  for (float& value : rgb) value = std::max(value, 0.0f);
  const std::vector<float> pixels = coverage();
  std::vector<std::uint8_t> seen(pixels.size());
  std::ranges::transform(pixels, seen.begin(), [](float count) { return count > 0; });
  atlas::fill(state_->context, mesh(), state_->texels, rgb, seen);
  return {mesh(), split_pages(*state_, rgb, type)};
}

std::vector<scene::Image> Optimizer::preview() const {
  return split_pages(*state_, state_->solver.download(), scene::SampleType::srgb8);
}

double Optimizer::surface_seen() const {
  // A large triangle may be seen in part, so each counts by its share of seen texels.
  const std::vector<float> pixels = coverage();
  const std::vector<std::uint8_t> triangle_seen = state_->triangle_seen.download(state_->context);
  std::vector<glm::ivec2> seen_of_all(triangle_seen.size(), glm::ivec2(0));
  for (std::size_t i = 0; i < pixels.size(); ++i) {
    if (state_->texels.inside[i])
      seen_of_all[state_->texels.triangle[i]] += glm::ivec2(pixels[i] > 0, 1);
  }
  double seen = 0, all = 0;
  for (int i = 0; i < mesh().triangle_count(); ++i) {
    const double area = surface_area(mesh(), i);
    seen += area *
            (seen_of_all[i].y > 0 ? 1.0 * seen_of_all[i].x / seen_of_all[i].y : triangle_seen[i]);
    all += area;
  }
  return seen / all;
}

PhotoState Optimizer::photo_state(int index) const {
  const FittedPhoto& photo = state_->photos[state_->checked_index(index)];
  const TileErrors& totals = photo.totals;
  return {.enabled = photo.enabled,
          .gain = glm::exp(photo.fit.log_gain),
          .camera = photo.fit.camera(),
          .turn_degrees = glm::degrees(glm::length(photo.fit.turn)),
          .shift = glm::length(photo.fit.shift),
          .warp_pixels = photo.fit.warp_pixels,
          .blur_pixels = std::sqrt((photo.fit.blur2 - 1) / 12),  // A box's variance is width² / 12.
          .rejected = totals.pixels > 0 ? totals.rejected / totals.pixels : 0,
          .error = totals.pixels > 0 ? std::sqrt(totals.squared / totals.confidence) : 0,
          .pixels = static_cast<std::int64_t>(totals.pixels)};
}

PhotoPictures Optimizer::photo_pictures(int index) {
  const Context& context = state_->context;
  const FittedPhoto& photo = state_->photos[state_->checked_index(index)];
  const PixelGrid grid = photo.fit.grid;
  state_->compare(index, photo.fit.gains());
  const std::vector<TargetPixel> target = photo.target.download(context);
  std::vector<glm::vec4> render = photo.samples.to_image(context, state_->comparison.prediction());
  std::vector<glm::vec4> seen(render.size()), residual(render.size()), rejected(render.size());
  for (std::size_t i = 0; i < render.size(); ++i) {
    seen[i] = {target[i / grid.width * grid.pitch() + i % grid.width].colour(), 1};
    const float weight = render[i].w;
    render[i].w = weight > 0;
    rejected[i] = {glm::vec3(scene::srgb_to_linear(1 - weight)), render[i].w};
    residual[i].w = render[i].w;
    for (int c = 0; c < 3; ++c) {
      const float error = perceptual(render[i][c]) - perceptual(seen[i][c]);
      residual[i][c] = scene::srgb_to_linear(std::clamp(0.5f + 4 * error, 0.0f, 1.0f));
    }
  }
  const auto picture = [&](const auto& pixels) {
    return to_rgba_image(context, pixels, grid, scene::SampleType::srgb8);
  };
  return {picture(seen), picture(render), picture(residual), picture(rejected)};
}

std::optional<Score> Optimizer::held_out_score() {
  return score_held_out(state_->context, state_->tracer, state_->solver.texture(), capture(),
                        Drawing::quick);
}

}  // namespace mipgrad::fit
