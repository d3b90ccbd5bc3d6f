#include "plot.h"

#include <algorithm>

namespace mipgrad::viewer {

void draw_plot(const ui::Rect& place, const Plot& plot) {
  using ui::px;
  ImDrawList& list = *ImGui::GetWindowDrawList();
  list.AddRectFilled(place.corner, place.end(), ui::kPanel, px(6));
  ui::label(place.corner + px(12, 9), {0, 0}, plot.title, ui::kText, ui::shared().strong);

  std::vector<glm::vec2> points;
  for (const glm::vec2& point : plot.points) {
    const float height = plot.logarithmic ? std::log(point.y) : point.y;
    if (std::isfinite(height)) points.emplace_back(point.x, height);
  }
  if (points.empty()) {
    return ui::label(place.center(), {0.5F, 0}, plot.placeholder, ui::kMuted, ui::shared().small);
  }
  const auto written = [&](float height) {
    return plot.logarithmic ? fmt::format("{:.2e}", std::exp(height))
                            : fmt::format("{:.2f}", height);
  };
  const auto [lowest, highest] = std::ranges::minmax(points, {}, [](glm::vec2 p) { return p.y; });
  const float margin = std::max(0.06F * (highest.y - lowest.y), 0.02F);
  const float last_step = std::max<float>(plot.last_step, points.back().x);
  const glm::vec2 from(0, highest.y + margin), to(last_step, lowest.y - margin);
  const ui::Rect area{place.corner + px(66, 38), place.size - px(66 + 16, 38 + 26)};
  const auto on_screen = [&](glm::vec2 p) {
    return area.corner + (p - from) / (to - from) * area.size;
  };

  for (const float height : {lowest.y, (lowest.y + highest.y) / 2, highest.y}) {
    const glm::vec2 left = glm::round(on_screen({0, height}));
    list.AddLine(left, {area.end().x, left.y}, ui::kControl);
    ui::label(left - px(8, 0), {1, 0.5F}, written(height), ui::kMuted, ui::shared().small);
  }
  ui::label(on_screen({0, to.y}) + px(0, 5), {0, 0}, "0", ui::kMuted, ui::shared().small);
  ui::label(area.end() + px(0, 5), {1, 0}, fmt::format("step {}", last_step), ui::kMuted,
            ui::shared().small);
  for (const glm::vec2& point : points) list.PathLineTo(on_screen(point));
  list.PathStroke(plot.colour, 0, px(2));

  glm::vec2 marked = points.back();
  std::string value = written(marked.y) + plot.unit;
  if (ImGui::IsWindowHovered() && ImGui::IsMouseHoveringRect(place.corner, place.end())) {
    marked = std::ranges::min(
        points, {}, [&](glm::vec2 p) { return std::abs(on_screen(p).x - ImGui::GetMousePos().x); });
    value = fmt::format("{}{} at {}", written(marked.y), plot.unit, marked.x);
  }
  list.AddCircleFilled(on_screen(marked), px(4), plot.colour);
  ui::label({place.end().x - px(14), place.corner.y + px(9)}, {1, 0}, value, plot.colour,
            ui::shared().strong);
}

}  // namespace mipgrad::viewer
