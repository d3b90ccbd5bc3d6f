#include "visibility_view.h"

#include <glm/geometric.hpp>

namespace mipgrad::viewer {
namespace {

/// The legend runs from 1/64 to 1, which is a white surface's edge against black.
constexpr int kOctavesOfGradient = 6;

ImU32 colour_of_gradient(glm::vec2 gradient) {
  const float share = 1 + std::log2(glm::length(gradient)) / kOctavesOfGradient;
  return ui::packed(workflow::colour_ramp(glm::clamp(share, 0.0F, 1.0F)));
}

void draw_arrow(glm::vec2 from, glm::vec2 to, ImU32 colour) {
  ImDrawList& list = *ImGui::GetWindowDrawList();
  const glm::vec2 back = glm::normalize(from - to) * ui::px(6), side(-back.y / 2, back.x / 2);
  list.AddLine(from, to, IM_COL32(0, 0, 0, 200), ui::px(4));
  list.AddLine(from, to + back / 2.0F, colour, ui::px(2));
  list.AddTriangleFilled(to - back / 3.0F, to + back + side, to + back - side, colour);
}

}  // namespace

void VisibilityView::update(const Drawable& drawable, const Shot& shot, const Sampling& sampling) {
  const std::tuple asked(drawable.serial(), shot, sampling);
  if (std::exchange(shows_, asked) == asked) return;
  found_ = find_visibility_gradients(context_, drawable.subject(), shot, sampling);
  std::vector<ImU32> pixels;
  for (int y = 0; y < shot.size.y; ++y) {
    for (int x = 0; x < shot.size.x; ++x) {
      // Three pixels wide, so that its colour can be told.
      const glm::vec2 gradient = found_.gradients[found_.index(found_.strongest_near({x, y}, 1))];
      const float grey = glm::dot(found_.colours[found_.index({x, y})], {0.3F, 0.55F, 0.15F});
      pixels.push_back(gradient != glm::vec2(0) ? colour_of_gradient(gradient)
                                                : ui::packed_linear(glm::vec3(0.004F + grey / 8)));
    }
  }
  picture_ = gl::Texture(shot.size, GL_RGBA8, pixels.data());
}

glm::ivec2 VisibilityView::pixel_at(glm::vec2 pointer) const {
  constexpr int kReach = 5;
  const glm::ivec2 pixel = pointer * glm::vec2(found_.size);
  return found_.strongest_near(glm::clamp(pixel, glm::ivec2(0), found_.size - 1), kReach);
}

void VisibilityView::draw(const ui::Rect& place) const {
  ui::picture(picture_, place);
  ui::legend(
      place, "Visibility gradient: mean RGB gained when a boundary moves one pixel",
      {ui::power_of_two(-kOctavesOfGradient), ui::power_of_two(-kOctavesOfGradient / 2), "1"});
}

void VisibilityView::show_pixel(glm::vec2 pointer) const {
  constexpr int kReach = 6;
  const glm::ivec2 centre = pixel_at(pointer);
  ui::heading(fmt::format("Pixel ({}, {})", centre.x, centre.y).c_str());
  const float cell = std::floor(ImGui::GetContentRegionAvail().x / (2 * kReach + 1));
  const glm::vec2 corner = ImGui::GetCursorScreenPos();
  ImGui::Dummy(glm::vec2(cell * (2 * kReach + 1)));
  ui::mark("Boundary");
  const auto middle_of = [&](glm::ivec2 pixel) {
    return corner + (glm::vec2(pixel - centre + kReach) + 0.5F) * cell;
  };
  const auto for_each_pixel = [&](const auto& visit) {
    const glm::ivec2 first = glm::max(centre - kReach, 0);
    const glm::ivec2 last = glm::min(centre + kReach, found_.size - 1);
    for (int y = first.y; y <= last.y; ++y) {
      for (int x = first.x; x <= last.x; ++x) visit(middle_of({x, y}), found_.index({x, y}));
    }
  };
  ImDrawList& list = *ImGui::GetWindowDrawList();
  float longest = 0;
  for_each_pixel([&](glm::vec2 at, std::size_t i) {
    list.AddRectFilled(at - cell / 2, at + cell / 2 - 1.0F, ui::packed_linear(found_.colours[i]));
    longest = std::max(longest, glm::length(found_.gradients[i]));
  });
  list.AddRect(middle_of(centre) - cell / 2, middle_of(centre) + cell / 2, IM_COL32_WHITE);
  for_each_pixel([&](glm::vec2 at, std::size_t i) {
    const glm::vec2 gradient = found_.gradients[i];
    if (glm::length(gradient) <= longest / 20) return;
    draw_arrow(at, at + 1.5F * cell * gradient / longest, colour_of_gradient(gradient));
  });

  const glm::vec2 own = found_.gradients[found_.index(centre)];
  ui::fact("Moving right", fmt::format("{:+.4f}", own.x));
  ui::fact("Moving down", fmt::format("{:+.4f}", own.y));
  ui::note(longest > 0 ? "Squares are pixels. An arrow points the way that its surface's outline "
                         "must move to brighten the view. Vertices get these as their gradients."
                       : "Visibility doesn't change here. Click a coloured line.");
}

}  // namespace mipgrad::viewer
