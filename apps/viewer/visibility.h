// A view's gradients where visibility changes, from the library's rasterizer on the CPU.
#pragma once

#include "renderer.h"

namespace mipgrad::viewer {

struct VisibilityGradients {
  glm::ivec2 size{0};
  /// At each pixel's centre, row by row, in linear light on black.
  std::vector<glm::vec3> colours;
  /// What the view's summed mean RGB gains if the boundary beside a pixel moves one pixel right,
  /// and one down. It stands in the pixel on the side of the surface that moves.
  std::vector<glm::vec2> gradients;

  std::size_t index(glm::ivec2 pixel) const { return std::size_t{1} * pixel.y * size.x + pixel.x; }
  /// The pixel with the largest gradient, of those within `reach`. `pixel` if none has any.
  glm::ivec2 strongest_near(glm::ivec2 pixel, int reach) const;
};

VisibilityGradients find_visibility_gradients(const Context& context, const Subject& subject,
                                              const Shot& shot, Sampling sampling);

}  // namespace mipgrad::viewer
