#include "photo_fit.h"

#include <mipgrad/grid_sample.h>
#include <mipgrad/interpolate.h>

#include <algorithm>
#include <array>
#include <glm/gtc/quaternion.hpp>

#include "planes.h"

namespace mipgrad::fit {
namespace {

/// Cells along a photo's longer side.
constexpr float kFieldCells = 8, kWarpCells = 24;
/// The field's priors, as shares of a typical control point's data.
constexpr float kFieldToZero = 0.02f, kFieldSmoothness = 0.1f;
/// The warp's, per pixel squared, in units of one photo pixel's variance.
constexpr float kWarpToZero = 20, kWarpSmoothness = 100;

float spacing_for(PixelGrid grid, float cells) {
  return std::max(std::max(grid.width, grid.height) / cells, 4.0f * kTile);
}

/// A quadratic in N unknowns, about their present values.
template <int N>
struct Quadratic {
  glm::mat<N, N, float> curvature{0};
  glm::vec<N, float> downhill{0};
};

/// Minimizes the control points' quadratics, plus `to_zero` × each value squared, plus `smoothness`
/// × each difference of neighbours squared. Gauss-Seidel is plenty for a few hundred points.
template <int N>
void solve_smooth(ControlGrid<glm::vec<N, float>>& grid, const std::vector<Quadratic<N>>& terms,
                  float to_zero, float smoothness) {
  using Vector = glm::vec<N, float>;
  using Matrix = glm::mat<N, N, float>;
  const auto for_neighbours = [&](int i, const auto& visit) {
    if (i % grid.columns > 0) visit(i - 1);
    if (i % grid.columns + 1 < grid.columns) visit(i + 1);
    if (i >= grid.columns) visit(i - grid.columns);
    if (i / grid.columns + 1 < grid.rows) visit(i + grid.columns);
  };
  const int count = grid.columns * grid.rows;
  std::vector<Vector> pulls(count);
  std::vector<glm::mat<N, N, double>> inverses(count);
  for (int i = 0; i < count; ++i) {
    float stiffness = to_zero;
    for_neighbours(i, [&](int) { stiffness += smoothness; });
    pulls[i] = terms[i].curvature * grid.values[i] + terms[i].downhill;
    inverses[i] = glm::inverse(glm::mat<N, N, double>(terms[i].curvature + Matrix(stiffness)));
  }
  for (int sweep = 0; sweep < 30; ++sweep) {
    for (int i = 0; i < count; ++i) {
      Vector pull = pulls[i];
      for_neighbours(i, [&](int j) { pull += smoothness * grid.values[j]; });
      grid.values[i] = inverses[i] * glm::vec<N, double>(pull);
    }
  }
}

}  // namespace

PhotoFit::PhotoFit(const scene::Photo& photo)
    : given(camera_of(photo)),
      grid(grid_of(photo.lens)),
      log_field(grid, spacing_for(grid, kFieldCells)),
      warp(grid, spacing_for(grid, kWarpCells)) {}

Camera PhotoFit::camera() const {
  const double angle = glm::length(turn);
  const glm::dmat3 turned =
      angle > 0 ? glm::mat3_cast(glm::angleAxis(angle, turn / angle)) : glm::dmat3(1);
  return {given.lens, turned * given.rotation, turned * given.translation + shift};
}

ControlGrid<glm::vec3> PhotoFit::gains() const {
  ControlGrid<glm::vec3> result = log_field;
  for (glm::vec3& value : result.values) value = glm::exp(value + log_gain);
  return result;
}

void PhotoFit::restrict_to(const PhotoModel& model) {
  if (!model.gain) log_gain = glm::vec3(0);
  if (!model.gain_field) std::ranges::fill(log_field.values, glm::vec3(0));
  if (!model.pose) turn = shift = glm::dvec3(0);
  if (!model.warp) std::ranges::fill(warp.values, glm::vec2(warp_pixels = 0));
  if (!model.blur) blur2 = 1;
}

void PhotoFit::update_gains(const Measurement& measured, const PhotoModel& model) {
  const auto& [camera, patches, places, errors, motions] = measured;
  std::vector<Quadratic<3>> by_patch(patches.count()), terms(log_field.values.size());
  for (std::size_t t = 0; t < places.size(); ++t) {
    const glm::vec3 mean = errors[t].brightness;
    for (int c = 0; c < 3; ++c) by_patch[places[t].index()].curvature[c][c] = mean[c];
    by_patch[places[t].index()].downhill = errors[t].excess;
  }
  interpolate_backward(Context::cpu(1), planes_of(by_patch, patches.rows(), patches.columns()),
                       planes_of(terms, log_field.rows, log_field.columns),
                       {.mode = Interpolation::linear, .align_corners = true});
  glm::vec3 total(0), wanted(0);
  for (std::size_t i = 0; i < terms.size(); ++i) {
    total += terms[i].curvature * glm::vec3(1);
    wanted += terms[i].downhill + terms[i].curvature * log_field.values[i];
  }
  if (!glm::all(glm::greaterThan(total, glm::vec3(1e-12f)))) return;
  // The gain takes what it can, the field's mean included, and the field takes the rest.
  const glm::vec3 step = model.gain ? glm::clamp(wanted / total, -2.0f, 2.0f) : glm::vec3(0);
  log_gain += step;
  if (!model.gain_field) return;
  for (Quadratic<3>& term : terms) term.downhill -= term.curvature * step;
  const float typical = (total.x + total.y + total.z) / (3 * terms.size());
  solve_smooth(log_field, terms, kFieldToZero * typical, kFieldSmoothness * typical);
}

PoseSystem PhotoFit::pose_system(const Measurement& measured, float noise) const {
  return {measured, {turn.x, turn.y, turn.z, shift.x, shift.y, shift.z}, noise};
}

float PhotoFit::update_motion(const Measurement& measured, float noise, bool pose, bool with_warp) {
  const auto& [camera, patches, places, errors, motions] = measured;
  const Context host = Context::cpu(1);
  const std::int64_t count = std::ssize(places);
  const GridSampleOptions lookup{.wrap = Wrap::border, .align_corners = true};
  std::vector<glm::vec2> centres(count), before(count), after(count), moved(count, glm::vec2(0));
  std::vector<Quadratic<2>> by_patch(count);
  for (std::int64_t t = 0; t < count; ++t) {
    const Motion& m = motions[t];
    centres[t] = to_control_space(places[t].centre, grid);
    by_patch[t] = {m.curvature, m.downhill};
  }
  const View place_view(centres.data(), DType::float32, {1, 1, count, 2});
  const View controls = planes_of(warp.values, warp.rows, warp.columns);
  grid_sample(host, controls, place_view, planes_of(before, 1, count), lookup);

  if (pose) {
    // The pose takes what it can, the warp's rigid part included, and the warp takes the rest.
    const PoseSystem system = pose_system(measured, noise);
    const std::vector<PoseFlow>& flows = system.flows();
    PoseVector extra{};
    for (std::int64_t t = 0; t < count && with_warp; ++t) {
      for (int i = 0; i < 6; ++i)
        extra[i] += glm::dot(by_patch[t].curvature * before[t], flows[t][i]);
    }
    const PoseVector step = system.solve(extra);
    turn += glm::dvec3(step[0], step[1], step[2]);
    shift += glm::dvec3(step[3], step[4], step[5]);
    for (std::int64_t t = 0; t < count; ++t) {
      for (int i = 0; i < 6; ++i) moved[t] += flows[t][i] * static_cast<float>(step[i]);
      by_patch[t].downhill -= by_patch[t].curvature * moved[t];
    }
  }
  if (with_warp) {
    std::vector<Quadratic<2>> terms(warp.values.size());
    const View sums = planes_of(terms, warp.rows, warp.columns);
    grid_sample_backward(host, sums, place_view, planes_of(by_patch, 1, count), {.input = sums},
                         lookup);
    solve_smooth(warp, terms, kWarpToZero * noise * noise, kWarpSmoothness * noise * noise);
  }
  grid_sample(host, controls, place_view, planes_of(after, 1, count), lookup);
  double warp2 = 0, moved2 = 0;
  for (std::int64_t t = 0; t < count; ++t) {
    const glm::vec2 all = moved[t] + after[t] - before[t];
    warp2 += glm::dot(after[t], after[t]);
    moved2 += glm::dot(all, all);
  }
  warp_pixels = static_cast<float>(std::sqrt(warp2 / count));
  return static_cast<float>(std::sqrt(moved2 / count));
}

void PhotoFit::update_blur(const std::vector<Motion>& motions) {
  double curvature = 1e-4, downhill = 0;
  for (const Motion& motion : motions) {
    curvature += motion.blur_curvature;
    downhill += motion.blur_downhill;
  }
  // Blurs add in their squares, so a render is nearly linear in blur2.
  blur2 *= 1 + static_cast<float>(2 * std::clamp(downhill / curvature, -2.0, 4.0));
}

}  // namespace mipgrad::fit
