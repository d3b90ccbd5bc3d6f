#include "ray_grid.h"

#include <mipgrad/grid_sample.h>

#include <algorithm>
#include <string>

#include "runtime/for_each.h"

namespace mipgrad::fit {
namespace {

/// Keeps offsets within 32 bits, with up to five samples a pixel.
constexpr std::int64_t kMostPixels = 400'000'000;

struct PlaceNodes {
  RayGrid rays;
  int first_row;
  glm::vec2* places;

  MIPGRAD_INLINE void operator()(std::int64_t item) const {
    const int i = static_cast<int>(item);
    const glm::vec2 node(i % rays.node_columns(), first_row + i / rays.node_columns());
    places[i] = to_control_space(node * float{kCell}, rays.grid);
  }
};

struct DisplaceNodes {
  RayGrid rays;
  int first_row;
  const glm::vec2* displacements;
  glm::vec3* warped;

  MIPGRAD_INLINE void operator()(std::int64_t item) const {
    const int i = static_cast<int>(item);
    const glm::ivec2 node(i % rays.node_columns(), first_row + i / rays.node_columns());
    const glm::vec2 pixel = glm::vec2(node * kCell) + displacements[i];
    warped[i] = rays.at(pixel.x, pixel.y).direction;
  }
};

std::vector<glm::vec3> nodes_of(const Context& context, const scene::Lens& lens) {
  const RayGrid shape{grid_of(lens), nullptr};
  std::vector<glm::vec3> nodes(shape.node_columns() * shape.node_rows());
  // On the plane z = 1, interpolating a pinhole's rays is exact.
  const bool planar = scene::is_pinhole(lens);
  parallel_ranges(context, std::ssize(nodes), 1024, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t i = begin; i < end; ++i) {
      const glm::dvec2 node(i % shape.node_columns(), i / shape.node_columns());
      const auto direction = scene::unproject(lens, node * double{kCell});
      nodes[i] = direction ? glm::vec3(*direction / (planar ? direction->z : 1)) : glm::vec3(NAN);
    }
  });
  return nodes;
}

}  // namespace

PixelGrid grid_of(const scene::Lens& lens) {
  if (lens.width < 1 || lens.height < 1 ||
      (lens.width + std::int64_t{kTile}) * (lens.height + std::int64_t{kTile}) > kMostPixels) {
    throw InvalidArgument("camera: expected 1 to 400 million pixels, got " +
                          std::to_string(lens.width) + " x " + std::to_string(lens.height));
  }
  return {lens.width, lens.height};
}

std::int64_t RayTables::bytes_for(PixelGrid grid) {
  const RayGrid shape{grid, nullptr};
  return sizeof(glm::vec3) * shape.node_columns() * shape.node_rows();
}

RayGrid RayTables::of_lens(const scene::Lens& lens) {
  auto table = std::ranges::find(tables_, lens, &std::pair<scene::Lens, Cache::Slot>::first);
  if (table == tables_.end()) table = tables_.insert(table, {lens, {}});
  const std::byte* nodes = cache_.find(table->second);
  if (nodes == nullptr) {
    const std::vector<glm::vec3> made = nodes_of(context_, lens);
    nodes = cache_.make(table->second, std::as_bytes(std::span(made)));
  }
  return {grid_of(lens), reinterpret_cast<const glm::vec3*>(nodes),
          scene::is_pinhole(lens) ? lens.focal : glm::dvec2(0), lens.center};
}

RayGrid RayTables::of_strip(const scene::Lens& lens, const Strip& strip, const Warp* warp) {
  const RayGrid all = of_lens(lens);
  const int first_row = strip.traced_top() / kCell;
  const RayGrid rays{strip.traced_grid(), all.nodes + first_row * all.node_columns(), all.focal,
                     all.center - glm::dvec2(0, first_row * kCell)};
  const auto is_zero = [](glm::vec2 shift) { return shift == glm::vec2(0); };
  if (warp == nullptr || std::ranges::all_of(warp->values, is_zero)) return rays;

  const Shape shape{1, rays.node_rows(), rays.node_columns(), 2};
  const std::int64_t count = shape[1] * shape[2];
  controls_.assign(context_, warp->values);
  displacements_.resize(context_, count);
  for_each(context_, count, PlaceNodes{all, first_row, places_.resize(context_, count)});
  grid_sample(context_, controls_.floats({1, warp->rows, warp->columns, 2}).permuted({0, 3, 1, 2}),
              places_.floats(shape), displacements_.floats(shape).permuted({0, 3, 1, 2}),
              {.wrap = Wrap::border, .align_corners = true});
  for_each(context_, count,
           DisplaceNodes{all, first_row, displacements_.data(), warped_.resize(context_, count)});
  return {rays.grid, warped_.data()};
}

}  // namespace mipgrad::fit
