#include "photo_fit.h"

#include <mipgrad/grid_sample.h>
#include <mipgrad/interpolate.h>

#include <algorithm>
#include <array>
#include <glm/gtc/quaternion.hpp>

#include "knob.h"

namespace mipgrad::fit {
namespace {

/// Floats, channels last, as the operators take them.
template <class Value>
View planes_of(std::vector<Value>& values, std::int64_t rows, std::int64_t columns) {
  constexpr std::int64_t kChannels = sizeof(Value) / sizeof(float);
  return View(values.data(), DType::float32, {1, rows, columns, kChannels}).permuted({0, 3, 1, 2});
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

using Vector6 = std::array<double, 6>;
using Matrix6 = std::array<Vector6, 6>;

/// Gaussian elimination. The matrix is positive definite, so it needs no pivoting.
Vector6 solve(Matrix6 matrix, Vector6 right) {
  for (int pivot = 0; pivot < 6; ++pivot) {
    for (int row = 0; row < 6; ++row) {
      if (row == pivot) continue;
      const double factor = matrix[row][pivot] / matrix[pivot][pivot];
      for (int k = 0; k < 6; ++k) matrix[row][k] -= factor * matrix[pivot][k];
      right[row] -= factor * right[pivot];
    }
  }
  for (int k = 0; k < 6; ++k) right[k] /= matrix[k][k];
  return right;
}

glm::vec2 tile_centre(PixelGrid grid, int tile) {
  return (glm::vec2(tile % grid.tile_columns(), tile / grid.tile_columns()) + 0.5f) * float{kTile};
}

/// How far a tile's view of the surface moves, in pixels, per unit of each turn and each shift.
using PoseFlow = std::array<glm::vec2, 6>;

PoseFlow pose_flow(const RayGrid& rays, const PixelSamples::Tile& tile) {
  const glm::vec2 centre = tile_centre(rays.grid, tile.index);
  const Ray ray = rays.at(centre.x, centre.y);
  // Takes a change of the ray to pixels across, pixels down, and a change of length.
  const glm::mat3 to_pixels = glm::inverse(glm::mat3(ray.per_x, ray.per_y, ray.direction));
  PoseFlow flow{};
  if (!std::isfinite(to_pixels[0][0])) return flow;
  for (int axis = 0; axis < 3; ++axis) {
    const glm::vec3 unit = glm::mat3(1)[axis];
    flow[axis] = to_pixels * -glm::cross(unit, ray.direction);
    flow[3 + axis] = to_pixels * unit * (-tile.closeness * glm::length(ray.direction));
  }
  return flow;
}

Vector6 pose_step(const std::vector<PoseFlow>& flows, const std::vector<Quadratic<2>>& terms,
                  const Vector6& so_far, float noise) {
  Matrix6 curvature{};
  Vector6 downhill{}, reach{};
  for (std::size_t t = 0; t < terms.size(); ++t) {
    for (int i = 0; i < 6; ++i) {
      const glm::vec2 pushed = terms[t].curvature * flows[t][i];
      for (int j = 0; j < 6; ++j) curvature[i][j] += glm::dot(pushed, flows[t][j]);
      downhill[i] += glm::dot(terms[t].downhill, flows[t][i]);
      reach[i] += glm::dot(flows[t][i], flows[t][i]) / terms.size();
    }
  }
  for (int i = 0; i < 6; ++i) {
    // The first part holds a camera that sees no detail. The second makes a turn the explanation
    // where a shift would look much the same.
    const double hold = 100.0 * noise * noise * reach[i] +
                        (i < 3 ? knob("HOLDR", 0) : knob("HOLDT", 0.05)) * curvature[i][i] + 1e-30;
    curvature[i][i] += hold;
    downhill[i] -= hold * so_far[i];
  }
  return solve(curvature, downhill);
}

}  // namespace

PhotoFit::PhotoFit(const scene::Photo& photo)
    : given(camera_of(photo)),
      grid{photo.lens.width, photo.lens.height},
      log_field(grid,
                std::max(std::max(grid.width, grid.height) / knob("FIELD", 12), 4.0f * kTile)),
      warp(grid, std::max(std::max(grid.width, grid.height) / knob("WARP", 24), 4.0f * kTile)) {}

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

void PhotoFit::update_gains(const Tiles& tiles, const std::vector<TileErrors>& errors,
                            const PhotoModel& model) {
  // Ratios of sums, unlike a regression, are not lowered by blur or misalignment.
  std::vector<Quadratic<3>> by_tile(grid.tiles()), terms(log_field.values.size());
  for (std::size_t t = 0; t < tiles.size(); ++t) {
    const glm::vec3 mean =
        (errors[t].photo + glm::max(errors[t].render, 0.0f)) / 2.0f + 0.002f * errors[t].weight;
    for (int c = 0; c < 3; ++c) by_tile[tiles[t].index].curvature[c][c] = mean[c];
    by_tile[tiles[t].index].downhill = errors[t].photo - errors[t].render;
  }
  interpolate_backward(Context::cpu(1), planes_of(by_tile, grid.tile_rows(), grid.tile_columns()),
                       planes_of(terms, log_field.rows, log_field.columns),
                       {.mode = Interpolation::linear, .align_corners = true});
  glm::vec3 total(0), wanted(0);
  for (std::size_t i = 0; i < terms.size(); ++i) {
    total += terms[i].curvature * glm::vec3(1);
    wanted += terms[i].downhill + terms[i].curvature * log_field.values[i];
  }
  if (!glm::all(glm::greaterThan(total, glm::vec3(1e-12f)))) return;
  // The gain takes what it can, the field's mean included, and the field takes the rest.
  const glm::vec3 step = model.gain ? wanted / total : glm::vec3(0);
  log_gain += step;
  if (!model.gain_field) return;
  for (Quadratic<3>& term : terms) term.downhill -= term.curvature * step;
  const float typical = (total.x + total.y + total.z) / (3 * terms.size());
  solve_smooth(log_field, terms, knob("FZERO", 0.02) * typical, knob("FSMOOTH", 0.1) * typical);
}

float PhotoFit::update_motion(const Tiles& tiles, const std::vector<TileMotion>& motions,
                              const RayGrid& rays, float noise, bool pose, bool with_warp) {
  if (tiles.empty()) return 0;
  const Context host = Context::cpu(1);
  const std::int64_t count = std::ssize(tiles);
  const GridSampleOptions lookup{.wrap = Wrap::border, .align_corners = true};
  std::vector<glm::vec2> places(count), before(count), after(count), moved(count, glm::vec2(0));
  std::vector<Quadratic<2>> by_tile(count);
  for (std::int64_t t = 0; t < count; ++t) {
    const TileMotion& m = motions[t];
    places[t] = to_control_space(tile_centre(grid, tiles[t].index), grid);
    by_tile[t] = {{m.xx, m.xy, m.xy, m.yy}, knob("OVER", 1.3) * glm::vec2{m.x, m.y}};
  }
  const View place_view(places.data(), DType::float32, {1, 1, count, 2});
  const View controls = planes_of(warp.values, warp.rows, warp.columns);
  grid_sample(host, controls, place_view, planes_of(before, 1, count), lookup);

  if (pose) {
    // The pose takes what it can, the warp's rigid part included, and the warp takes the rest.
    std::vector<PoseFlow> flows(count);
    std::vector<Quadratic<2>> unwarped = by_tile;
    for (std::int64_t t = 0; t < count; ++t) {
      flows[t] = pose_flow(rays, tiles[t]);
      if (with_warp) unwarped[t].downhill += by_tile[t].curvature * before[t];
    }
    const Vector6 step =
        pose_step(flows, unwarped, {turn.x, turn.y, turn.z, shift.x, shift.y, shift.z}, noise);
    turn += glm::dvec3(step[0], step[1], step[2]);
    shift += glm::dvec3(step[3], step[4], step[5]);
    for (std::int64_t t = 0; t < count; ++t) {
      for (int i = 0; i < 6; ++i) moved[t] += flows[t][i] * static_cast<float>(step[i]);
      by_tile[t].downhill -= by_tile[t].curvature * moved[t];
    }
  }
  if (with_warp) {
    std::vector<Quadratic<2>> terms(warp.values.size());
    const View sums = planes_of(terms, warp.rows, warp.columns);
    grid_sample_backward(host, sums, place_view, planes_of(by_tile, 1, count), {.input = sums},
                         lookup);
    solve_smooth(warp, terms, knob("WZERO", 20) * noise * noise,
                 knob("WSMOOTH", 100) * noise * noise);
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

void PhotoFit::update_blur(const std::vector<TileMotion>& motions) {
  double curvature = 1e-4, downhill = 0;
  for (const TileMotion& motion : motions) {
    curvature += motion.blur_blur;
    downhill += motion.blur;
  }
  // Blurs add in their squares, so a render is nearly linear in blur2.
  blur2 *= 1 + static_cast<float>(2 * std::clamp(downhill / curvature, -2.0, 4.0));
}

}  // namespace mipgrad::fit
