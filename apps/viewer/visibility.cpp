#include "visibility.h"

#include <mipgrad/antialias.h>
#include <mipgrad/math/lookup.h>

#include <algorithm>
#include <glm/geometric.hpp>
#include <numeric>

namespace mipgrad::viewer {

glm::ivec2 VisibilityGradients::strongest_near(glm::ivec2 pixel, int reach) const {
  const glm::ivec2 first = glm::max(pixel - reach, 0), last = glm::min(pixel + reach, size - 1);
  for (int y = first.y; y <= last.y; ++y) {
    for (int x = first.x; x <= last.x; ++x) {
      if (glm::length(gradients[index({x, y})]) > glm::length(gradients[index(pixel)]))
        pixel = {x, y};
    }
  }
  return pixel;
}

VisibilityGradients find_visibility_gradients(const Context& context, const Subject& subject,
                                              const Shot& shot, Sampling sampling) {
  const Geometry& geometry = *subject.geometry;
  std::vector<glm::vec4> positions;
  std::vector<glm::vec3> attributes;  // uv, and clip space's w.
  for (const Vertex& vertex : geometry.vertices) {
    positions.push_back(shot.to_clip * glm::vec4(vertex.position, 1));
    attributes.emplace_back(vertex.uv, positions.back().w);
  }
  std::vector<int> corners(positions.size());
  std::iota(corners.begin(), corners.end(), 0);
  const std::int64_t count = std::ssize(corners), rows = shot.size.y, columns = shot.size.x;
  const MeshView mesh{ConstView(positions.data(), DType::float32, {count, 4}),
                      ConstView(corners.data(), DType::int32, {count / 3, 3})};

  const Shape images{1, rows, columns};
  const auto per_pixel = [&](std::int64_t channels) { return Shape{1, rows, columns, channels}; };
  const Tensor triangle(context, DType::int32, images),
      weights(context, DType::float32, per_pixel(2));
  const Tensor weight_slopes(context, DType::float32, {1, rows, columns, 2, 2});
  const Tensor values(context, DType::float32, per_pixel(3));
  const Tensor slopes(context, DType::float32, {1, rows, columns, 2, 3});
  const Fragments fragments{triangle, weights, std::nullopt, weight_slopes};
  rasterize(context, mesh, fragments);
  interpolate_attributes(context,
                         {ConstView(attributes.data(), DType::float32, {count, 3}), mesh.triangles},
                         fragments, {values, slopes});
  const auto* const seen = static_cast<const glm::vec3*>(values.view().data);

  VisibilityGradients result{shot.size, std::vector(rows * columns, glm::vec3(0)), {}};
  if (!sampling.is_ours()) sampling.method = Method::ellipse;
  std::vector<math::PyramidView<const Half>> pages;
  pages.reserve(subject.pages.size());
  for (const Pyramid& page : subject.pages) pages.push_back(math::pyramid_view<const Half>(page));
  for (std::int64_t i = 0; i < rows * columns; ++i) {
    const int corner = 3 * triangle.view().as<int>()[i];
    if (corner < 0) continue;
    const auto& starts = geometry.page_starts;
    const auto page =
        static_cast<int>(std::ranges::upper_bound(starts, corner) - starts.begin() - 1);
    const float* const j = slopes.view().as<float>() + 6 * i;
    const auto colour =
        math::lookup<3>(pages[page], {seen[i].x, seen[i].y, {j[0], j[1], j[3], j[4]}},
                        sampling.on_page(subject.style(page)).resolved());
    result.colours[i] = glm::vec3(colour[0], colour[1], colour[2]) *
                        glm::vec3(geometry.vertices[corner].colour) / 65535.0F;
  }

  const Tensor boundaries(context, DType::int32, boundaries_shape(images, DType::float32));
  find_boundaries(context, mesh, triangle, boundaries);
  const std::vector thirds(3 * rows * columns, 1.0F / 3);
  std::vector<glm::vec4> by_clip(rows * columns);
  antialias_backward(context, mesh, boundaries,
                     ConstView(result.colours.data(), DType::float32, per_pixel(3)),
                     ConstView(thirds.data(), per_pixel(3)),
                     {.position_image = View(by_clip.data(), DType::float32, per_pixel(4))});
  for (std::size_t i = 0; i < by_clip.size(); ++i)
    result.gradients.push_back(glm::vec2(by_clip[i]) * 2.0F * seen[i].z / glm::vec2(shot.size));
  return result;
}

}  // namespace mipgrad::viewer
