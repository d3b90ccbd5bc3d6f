#include "ray_grid.h"

#include <mipgrad/grid_sample.h>

#include <string>

#include "runtime/for_each.h"

namespace mipgrad::fit {
namespace {

/// Keeps offsets within 32 bits, with up to five samples a pixel.
constexpr std::int64_t kMostPixels = 400'000'000;

struct PlaceNodes {
  RayGrid rays;
  glm::vec2* places;

  MIPGRAD_INLINE void operator()(std::int64_t item) const {
    const int i = static_cast<int>(item);
    const glm::vec2 node(i % rays.node_columns(), i / rays.node_columns());
    places[i] = to_control_space(node * float{kCell}, rays.grid);
  }
};

struct DisplaceNodes {
  RayGrid rays;
  const glm::vec2* displacements;
  glm::vec3* warped;

  MIPGRAD_INLINE void operator()(std::int64_t item) const {
    const int i = static_cast<int>(item);
    const glm::ivec2 node(i % rays.node_columns(), i / rays.node_columns());
    const glm::vec2 pixel = glm::vec2(node * kCell) + displacements[i];
    warped[i] = rays.at(pixel.x, pixel.y).direction;
  }
};

}  // namespace

const RayTables::Table& RayTables::table_of(const Context& context, const scene::Lens& lens) {
  for (const Table& table : tables_) {
    if (table.lens == lens) return table;
  }
  if (lens.width < 1 || lens.height < 1 ||
      (lens.width + std::int64_t{kTile}) * (lens.height + std::int64_t{kTile}) > kMostPixels) {
    throw InvalidArgument("camera: expected 1 to 400 million pixels, got " +
                          std::to_string(lens.width) + " x " + std::to_string(lens.height));
  }
  const RayGrid shape{{lens.width, lens.height}, nullptr};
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
  DeviceArray<glm::vec3> device;
  if (context.is_cuda()) device.assign(context, nodes);
  return tables_.emplace_back(Table{lens, std::move(nodes), device});
}

RayGrid RayTables::on_host(const Context& context, const scene::Lens& lens) {
  return {{lens.width, lens.height}, table_of(context, lens).host.data()};
}

RayGrid RayTables::on_device(const Context& context, const scene::Lens& lens, const Warp* warp) {
  const Table& table = table_of(context, lens);
  const RayGrid rays{{lens.width, lens.height},
                     context.is_cuda() ? table.device.data() : table.host.data()};
  if (warp == nullptr) return rays;

  const std::int64_t count = std::ssize(table.host);
  const Shape shape{1, rays.node_rows(), rays.node_columns(), 2};
  controls_.assign(context, warp->values);
  displacements_.resize(context, count);
  for_each(context, count, PlaceNodes{rays, places_.resize(context, count)});
  grid_sample(context, controls_.floats({1, warp->rows, warp->columns, 2}).permuted({0, 3, 1, 2}),
              places_.floats(shape), displacements_.floats(shape).permuted({0, 3, 1, 2}),
              {.wrap = Wrap::border, .align_corners = true});
  for_each(context, count,
           DisplaceNodes{rays, displacements_.data(), warped_.resize(context, count)});
  return {rays.grid, warped_.data()};
}

}  // namespace mipgrad::fit
