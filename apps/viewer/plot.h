#pragma once

#include "widgets.h"

namespace mipgrad::viewer {

struct Plot {
  const char* title;
  /// (Step, value), in order.
  std::span<const glm::vec2> points;
  int last_step;
  bool logarithmic;
  const char* unit;
  ImU32 colour;
  /// Shown while there are no points.
  const char* placeholder;
};

void draw_plot(const ui::Rect& place, const Plot& plot);

}  // namespace mipgrad::viewer
