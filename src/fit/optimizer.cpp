#include <mipgrad/fit/optimizer.h>

#include <algorithm>

#include "checkpoint.h"
#include "perceptual.h"
#include "prepare_atlas.h"
#include "runtime/large_vector.h"
#include "runtime/parallel.h"
#include "score.h"

namespace mipgrad::fit {
namespace {

void check(const FitOptions& options, const scene::Capture& capture) {
  if (options.size != 0 && (options.size < 16 || options.size > 16384)) {
    throw InvalidArgument("size: expected 16 to 16384, got " + std::to_string(options.size));
  }
  if (options.pages < 1 || options.pages > 100) {
    throw InvalidArgument("pages: expected 1 to 100, got " + std::to_string(options.pages));
  }
  if (options.memory < 0 || options.gpu_memory < 0) {
    throw InvalidArgument("memory: expected 0 or more bytes");
  }
  if (std::ranges::all_of(capture.photos, &scene::Photo::held_out)) {
    throw Error(capture.folder.string() + ": no photo to fit: all are held out");
  }
  if (!options.scratch.empty()) scene::check_writable(options.scratch / "mipgrad-scratch");
}

MemoryPlan plan_pages(const MemoryPlanner& planner, int size, int pages) {
  if (std::int64_t{size} * size * pages > 1 << 30) {
    throw Error(std::to_string(pages) + " texture pages of size " + std::to_string(size) +
                " are over 2^30 texels: choose a smaller size, or unwrap into fewer pages");
  }
  return planner.plan(size, pages);
}

void require_same(const Exchange& exchange, std::uint32_t fingerprint, const std::string& what) {
  if (!exchange.all_have(fingerprint)) throw Error("the ranks have different " + what);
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

  Fingerprints inputs;

  int checked_index(int photo) const {
    if (photo < 0 || photo >= std::ssize(photos)) {
      throw InvalidArgument("photo: expected 0 to " + std::to_string(photos.size() - 1) + ", got " +
                            std::to_string(photo));
    }
    return photo;
  }
};

Optimizer::Optimizer(const Context& context, scene::Mesh mesh, scene::Capture capture,
                     const FitOptions& options) {
  check(options, capture);
  const MemoryPlanner planner(context, mesh, capture, options);
  const bool unwraps = options.unwrap || !mesh.has_uvs();
  if (!unwraps && (options.pages > 1 || options.udim))
    throw InvalidArgument("pages and udim are for new UVs, and the mesh has its own: add unwrap");
  // Refuses what can't work before any work is done.
  if (options.size > 0)
    plan_pages(planner, options.size, unwraps ? options.pages : mesh.page_count);

  const Exchange exchange(options.team);
  Fingerprints inputs{fingerprint_of(mesh)};
  require_same(exchange, inputs.mesh ^ fingerprint_of(capture, options),
               "meshes, cameras or options, or only some of them see a checkpoint");
  std::optional<CheckpointReader> checkpoint;
  if (!options.resume.empty()) checkpoint.emplace(options.resume);
  const AtlasSummary atlas = checkpoint
                                 ? read_atlas(*checkpoint, context, mesh, capture, options, inputs)
                                 : prepare_atlas(context, mesh, capture, options);
  if (!exchange.is_alone())
    require_same(exchange, fingerprint_of(mesh) ^ atlas.size, "atlases: use one build on all");
  platform::return_freed_memory();

  state_ = std::make_unique<State>(context, std::move(mesh), std::move(capture), options, atlas,
                                   plan_pages(planner, atlas.size, atlas.pages));
  // Now, so that a checkpoint knows the photos as they were fitted, whatever becomes of the files.
  if (exchange.leads()) read_photo_files(context, state_->capture, inputs);
  state_->inputs = std::move(inputs);
  if (checkpoint) read_progress(*checkpoint, *state_);
  require_same(exchange, 2 * state_->schedule.steps_done + state_->schedule.half_done,
               "checkpoints");
  platform::return_freed_memory();
}

Optimizer::Optimizer(Optimizer&&) noexcept = default;
Optimizer& Optimizer::operator=(Optimizer&&) noexcept = default;
Optimizer::~Optimizer() = default;

double Optimizer::step() {
  state_->step();
  return state_->loss;
}

int Optimizer::steps_done() const { return state_->schedule.steps_done; }
int Optimizer::steps_planned() const { return state_->schedule.steps_planned(); }
double Optimizer::progress() const { return state_->schedule.progress(); }

void Optimizer::save_checkpoint(const std::filesystem::path& path) const {
  fit::save_checkpoint(path, *state_, state_->inputs);
}

int Optimizer::steps_in_checkpoint(const std::filesystem::path& path) const {
  return read_steps_done(path, state_->context, capture(), options(), state_->inputs);
}

void Optimizer::reset() { state_->reset(); }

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
  const std::vector<std::uint8_t> triangle_seen =
      state_->views.triangle_seen.download(state_->context);
  parallel_ranges(state_->context, std::ssize(pixels), 1 << 16,
                  [&](std::int64_t begin, std::int64_t end) {
                    for (std::int64_t i = begin; i < end; ++i) {
                      const int triangle = state_->texels.triangle[i];
                      if (triangle < 0 || !triangle_seen[triangle] ||
                          (pixels[i] > 0 && !touches_chart(state_->texels, i)))
                        pixels[i] = 0;
                    }
                  });
  return pixels;
}

scene::Model Optimizer::model(scene::SampleType type) const {
  std::vector<std::uint8_t> seen;
  assign_large(seen, state_->texels.inside.size());
  std::ranges::transform(coverage(), seen.begin(), [](float count) { return count > 0; });
  std::vector<float> rgb = state_->solver.download();
  atlas::fill(state_->context, mesh(), state_->texels, rgb, seen);
  return {mesh(), split_pages(*state_, rgb, type)};
}

std::vector<scene::Image> Optimizer::preview() const {
  return split_pages(*state_, state_->solver.download(), scene::SampleType::srgb8);
}

double Optimizer::surface_seen() const {
  // A large triangle may be seen in part, so each counts by its share of seen texels.
  const std::vector<float> pixels = coverage();
  const std::vector<std::uint8_t> triangle_seen =
      state_->views.triangle_seen.download(state_->context);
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
  const Errors& totals = photo.totals;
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
  std::vector<glm::vec4> render(std::size_t{1} * grid.width * grid.height, glm::vec4(0));
  const Pyramid& texture = state_->solver.texture();
  Comparison& comparison = state_->comparison;
  comparison.look(state_->viewing(index));
  const bool complete = state_->views.visit({&index, 1}, [&](const Visit& at) {
    comparison.compare(at.samples, texture);
    at.samples.to_image(context, at.strip, comparison.prediction(),
                        &render[std::size_t{1} * at.strip.top() * grid.width]);
  });
  if (!complete) throw Interrupted("interrupted");
  const HostTarget decoded = load_target(capture().photos[index]);
  const Target target = decoded.view();
  std::vector<glm::vec4> seen(render.size()), residual(render.size()), rejected(render.size());
  for (std::size_t i = 0; i < render.size(); ++i) {
    seen[i] = {target[i / grid.width * grid.pitch() + i % grid.width].colour, 1};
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
  return score_held_out(state_->context, state_->views.tracer(), state_->solver.texture(),
                        capture(), Drawing::quick);
}

}  // namespace mipgrad::fit
