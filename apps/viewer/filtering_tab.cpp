#include "filtering_tab.h"

#include <algorithm>

#include "pixel_panel.h"

namespace mipgrad::viewer {
namespace {

using ui::px;

constexpr std::array kOverlayNames{"None",      "Mip level",     "Anisotropy",
                                   "Tap count", "Texel density", "Chart borders"};

std::array<ui::Rect, 3> layout(const ui::Rect& place) { return ui::columns(place, px(344)); }

std::string decibels(double psnr) {
  return std::isfinite(psnr) ? fmt::format("{:.1f} dB", psnr) : "identical";
}

}  // namespace

void FilteringTab::follow(const Drawable& drawable) {
  if (viewport_.follow(drawable.subject())) picked_ = {0.56F, 0.55F};
}

Shot FilteringTab::shot(const ui::Rect& place, const Drawable& drawable) {
  follow(drawable);
  return viewport_.shot(layout(place)[1].size, drawable);
}

void FilteringTab::show(const ui::Rect& place, Renderer& renderer, const Drawable& drawable,
                        const std::function<void()>& show_source) {
  follow(drawable);
  if (ui::shortcut('D')) difference_ = !difference_;
  if (ui::shortcut('V')) shows_visibility_ = !shows_visibility_;
  if (ui::shortcut('X')) std::swap(methods_[0], methods_[1]);
  if (ui::shortcut('O'))
    overlay_ = Overlay((static_cast<int>(overlay_) + 1) % kOverlayNames.size());

  const std::array<ui::Rect, 3> columns = layout(place);
  const bool of_visibility = shows_visibility_;  // The panel may change it within this frame.
  ui::canvas("scene", columns[1], [&] {
    of_visibility ? show_visibility(columns[1], renderer, drawable)
                  : show_scene(columns[1], renderer, drawable);
  });
  ui::panel("filtering", columns[0], [&] {
    show_source();
    viewport_.show_up_choice(drawable.subject());
    show_comparison();
    show_sampler(renderer.driver_anisotropy());
  });
  ui::panel("pixel", columns[2], [&] {
    if (of_visibility) return visibility_.show_pixel(picked_);
    if (!pixel_) {
      ui::heading("Pixel");
      return ui::note("Click the surface to see what the sampler reads for that pixel.");
    }
    ui::heading(fmt::format("Pixel ({}, {})", pixel_place_.x, pixel_place_.y).c_str());
    if (!sampling(picked_side()).is_ours()) {
      ui::note(
          fmt::format("{} is read by OpenGL, which doesn't tell its taps. These are Ellipse's.",
                      name_of(methods_[picked_side()])));
    }
    show_pixel(drawable.subject(), *pixel_);
  });
}

void FilteringTab::show_comparison() {
  ui::heading("Compare");
  ui::choice("Left", methods_[0], kMethodNames);
  ui::choice("Right", methods_[1], kMethodNames);
  difference_ =
      ui::segments(difference_, std::array{"Wipe", "Difference"}, ui::share_of_row(2)) == 1;
  ImGui::BeginDisabled(difference_);
  ui::choice("Overlay", overlay_, kOverlayNames);
  ImGui::EndDisabled();
  ui::check("Visibility gradients", shows_visibility_);
  ui::hint("Shows what the mesh learns from its outlines, as the right side colours it.");

  ui::heading("PSNR");
  ui::fact("Left to right", decibels(scores_.between));
  ui::fact("Left to reference", decibels(scores_.against_reference[0]));
  ui::fact("Right to reference", decibels(scores_.against_reference[1]));
  ui::note("In sRGB, over the covered pixels. The reference supersamples level 0.");
}

void FilteringTab::show_sampler(float driver_anisotropy) {
  ui::heading("Sampler");
  ui::choice("Filter", options_.filter, std::array{"Nearest", "Bilinear", "Bicubic"});
  ui::hint("How Ellipse, OpenGL rule and Box read between texels. The others are always bilinear.");
  int wrap = wraps_as_model_ ? 0 : 1 + static_cast<int>(options_.wrap.u);
  ui::choice("Wrap", wrap, std::array{"The model's", "Repeat", "Border", "Reflection", "Zeros"});
  wraps_as_model_ = wrap == 0;
  options_.wrap = static_cast<Wrap>(std::max(wrap - 1, 0));
  ImGui::SliderInt(ui::row("Anisotropy").c_str(), &options_.max_anisotropy, 1, 64, "up to %d",
                   ImGuiSliderFlags_Logarithmic);
  options_.max_anisotropy = std::clamp(options_.max_anisotropy, 1, kMaxAnisotropy);
  ui::mark("Anisotropy");
  ui::hint(
      fmt::format("The most taps along the footprint. Ctrl+click to type up to {}. This GPU's "
                  "own filter stops at {}.",
                  kMaxAnisotropy, driver_anisotropy));
  ImGui::SliderFloat(ui::row("Level bias").c_str(), &lod_bias_, -4, 4, "%+.1f",
                     ImGuiSliderFlags_AlwaysClamp);
  ui::mark("Level bias");
  ui::check("Force the most taps", options_.force_max_taps);
  ui::hint("Spreads all the taps allowed over every footprint, at the level it had anyway.");
  ui::check("Clip the footprint", options_.clip_footprint);
  ui::hint("Shortens footprints that ask for a level coarser than the last.");
  if (ui::button("Defaults", ui::share_of_row(1))) {
    options_ = {};
    lod_bias_ = 0;
    wraps_as_model_ = true;
  }
}

Overlay FilteringTab::overlay_on(int side) const {
  const bool needs_taps = overlay_ == Overlay::level || overlay_ == Overlay::taps;
  return needs_taps && !sampling(side).is_ours() ? Overlay::none : overlay_;
}

void FilteringTab::show_scene(const ui::Rect& place, Renderer& renderer, const Drawable& drawable) {
  if (!difference_) drag_wipe(place);
  const Viewport::Frame frame = viewport_.update(place, renderer, drawable);
  if (frame.click) picked_ = *frame.click;
  for (const int side : {0, 1}) renderer.draw(layers_[side], drawable, frame.shot, sampling(side));
  if (!ImGui::IsAnyItemActive()) update_scores(renderer, drawable, frame.shot);
  update_pixel(renderer, drawable, viewport_.shot(place.size, drawable));

  if (difference_) {
    ui::picture(renderer.compose(pictures_[0], Composition::difference, layers_[0], layers_[1]),
                place);
  } else {
    for (const int side : {0, 1}) {
      const Overlay overlay = overlay_on(side);
      const Layer& second =
          overlay == Overlay::none
              ? layers_[side]
              : renderer.draw(overlays_[side], drawable, frame.shot, sampling(side), overlay);
      const Composition how = overlay == Overlay::none      ? Composition::plain
                              : overlay == Overlay::borders ? Composition::outlined
                                                            : Composition::tinted;
      const glm::vec2 from(side == 0 ? 0 : wipe_, 0), to(side == 0 ? wipe_ : 1, 1);
      ui::picture(renderer.compose(pictures_[side], how, layers_[side], second),
                  {place.corner + from * place.size, (to - from) * place.size}, from, to);
    }
    draw_wipe(place);
  }
  if (pixel_) {
    const glm::vec2 at = place.corner + picked_ * place.size;
    ImGui::GetWindowDrawList()->AddCircle(at, px(9), IM_COL32(0, 0, 0, 220), 0, px(5));
    ImGui::GetWindowDrawList()->AddCircle(at, px(9), IM_COL32_WHITE, 0, px(2));
  }
  show_legend(place, drawable);
}

void FilteringTab::show_visibility(const ui::Rect& place, Renderer& renderer,
                                   const Drawable& drawable) {
  const Viewport::Frame frame = viewport_.update(place, renderer, drawable);
  if (frame.click) picked_ = *frame.click;
  if (frame.moving && visibility_.gradients().size.x > 0) {
    const Layer& plain = renderer.draw(layers_[1], drawable, frame.shot, sampling(1));
    return ui::picture(renderer.compose(pictures_[1], Composition::plain, plain, plain), place);
  }
  visibility_.update(drawable, frame.shot, sampling(1));
  visibility_.draw(place);
  const glm::vec2 share =
      (glm::vec2(visibility_.pixel_at(picked_)) + 0.5F) / glm::vec2(frame.shot.size);
  ui::ring(place.corner + share * place.size, px(9), IM_COL32_WHITE);
}

void FilteringTab::drag_wipe(const ui::Rect& place) {
  ImGui::SetCursorScreenPos(place.corner + glm::vec2(wipe_ * place.size.x - px(8), 0));
  ImGui::InvisibleButton("Divider", {px(16), place.size.y});
  ui::mark("Divider");
  if (ImGui::IsItemHovered() || ImGui::IsItemActive()) {
    ImGui::SetMouseCursor(ImGuiMouseCursor_ResizeEW);
  }
  if (ImGui::IsItemActive()) {
    wipe_ = std::clamp((ImGui::GetMousePos().x - place.corner.x) / place.size.x, 0.0F, 1.0F);
  }
}

void FilteringTab::draw_wipe(const ui::Rect& place) const {
  ImDrawList& list = *ImGui::GetWindowDrawList();
  const glm::vec2 top(std::round(place.corner.x + wipe_ * place.size.x), place.corner.y);
  const glm::vec2 knob = top + px(0, 30);
  list.AddRectFilled(top, {top.x + px(1), place.end().y}, IM_COL32(255, 255, 255, 190));
  list.AddCircleFilled(knob, px(12), ui::kText);
  for (const int side : {0, 1}) {
    const float sign = side == 0 ? -1 : 1;
    list.AddTriangleFilled(knob + sign * px(2, -4), knob + sign * px(8, 0), knob + sign * px(2, 4),
                           ui::kPanel);
    const std::string remark = overlay_on(side) != overlay_ ? "taps unknown"
                               : methods_[side] == Method::reference
                                   ? "supersampled"
                                   : decibels(scores_.against_reference[side]);
    ui::badge(knob + sign * px(22, 0), {1 - side, 0.5F},
              fmt::format("{}  ·  {}", name_of(methods_[side]), remark));
  }
}

void FilteringTab::show_legend(const ui::Rect& place, const Drawable& drawable) const {
  if (difference_) {
    const auto tick = [](int quarters) { return std::to_string(quarters * kDifferenceRange / 4); };
    return ui::legend(
        place,
        fmt::format("{} minus {}, in 8-bit steps", name_of(methods_[0]), name_of(methods_[1])),
        {tick(0), tick(1), tick(2), tick(3), tick(4) + "+"});
  }
  const std::vector<std::string> doublings{"1", "2", "4", "8", "16", "32+"};
  switch (overlay_) {
    case Overlay::none:
    case Overlay::shading:
      return ui::badge(place.end() - px(10, 10), {1, 1},
                       "Drag to orbit, scroll to zoom, click to inspect", ui::kMuted, true);
    case Overlay::level:
      return ui::legend(place, "Mip level", {"0", "1", "2", "3", "4", "5+"});
    case Overlay::anisotropy:
      return ui::legend(place, "Anisotropy: the footprint's length over its width", doublings);
    case Overlay::taps:
      return ui::legend(place, "Taps on each level", doublings);
    case Overlay::density:
      return ui::legend(place,
                        fmt::format("Texel density. The mean, 1×, is {:.4g} texels per unit",
                                    drawable.mean_density() / drawable.subject().geometry->radius),
                        {"¼×", "½×", "1×", "2×", "4×"});
    case Overlay::borders:
      return ui::badge({place.center().x, place.end().y - px(14)}, {0.5F, 1},
                       "Chart borders: edges where the uvs are cut",
                       ui::packed(workflow::colour_ramp(0.8F)));
  }
}

void FilteringTab::update_scores(Renderer& renderer, const Drawable& drawable, const Shot& shot) {
  const std::pair layers(layers_[0].serial(), layers_[1].serial());
  if (std::exchange(scored_, layers) == layers) return;
  renderer.draw(reference_, drawable, shot, {Method::reference, options_, 0, wraps_as_model_});
  scores_ = {renderer.psnr(layers_[0], layers_[1]),
             {renderer.psnr(layers_[0], reference_), renderer.psnr(layers_[1], reference_)}};
}

void FilteringTab::update_pixel(Renderer& renderer, const Drawable& drawable, const Shot& shot) {
  pixel_place_ =
      glm::clamp(glm::ivec2(picked_ * glm::vec2(shot.size) + 0.01F), glm::ivec2(0), shot.size - 1);
  const std::tuple asked(drawable.serial(), shot, sampling(picked_side()), pixel_place_);
  if (std::exchange(inspected_, asked) == asked) return;
  const SurfacePoint point = renderer.surface_points(drawable, shot, pixel_place_, {1, 1})[0];
  pixel_.reset();
  if (point.page >= 0) pixel_ = inspect(drawable.subject(), point, sampling(picked_side()));
}

}  // namespace mipgrad::viewer
