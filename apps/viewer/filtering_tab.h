#pragma once

#include "inspection.h"
#include "viewport.h"
#include "visibility_view.h"

namespace mipgrad::viewer {

/// Two ways to read a texture side by side, and a close look at one pixel.
class FilteringTab {
 public:
  /// `show_source` adds the controls that choose what is drawn.
  void show(const ui::Rect& place, Renderer& renderer, const Drawable& drawable,
            const std::function<void()>& show_source);

  /// The view as it was last shown, or as it would first be in `place`.
  Shot shot(const ui::Rect& place, const Drawable& drawable);
  /// 0 is the left side and 1 the right.
  Sampling sampling(int side) const {
    return {methods_[side], options_, lod_bias_, wraps_as_model_};
  }
  const std::optional<Inspection>& pixel() const { return pixel_; }
  const VisibilityView& visibility() const { return visibility_; }
  const OrbitCamera& camera() const { return viewport_.camera(); }

  /// In dB.
  struct Scores {
    double between = 0;
    std::array<double, 2> against_reference{};
  };
  const Scores& scores() const { return scores_; }

 private:
  void follow(const Drawable& drawable);
  void show_comparison();
  void show_sampler(float driver_anisotropy);
  void show_scene(const ui::Rect& place, Renderer& renderer, const Drawable& drawable);
  void show_visibility(const ui::Rect& place, Renderer& renderer, const Drawable& drawable);
  void show_legend(const ui::Rect& place, const Drawable& drawable) const;
  void drag_wipe(const ui::Rect& place);
  void draw_wipe(const ui::Rect& place) const;
  void update_scores(Renderer& renderer, const Drawable& drawable, const Shot& shot);
  void update_pixel(Renderer& renderer, const Drawable& drawable, const Shot& shot);
  int picked_side() const { return picked_.x < wipe_ ? 0 : 1; }
  Overlay overlay_on(int side) const;

  std::array<Method, 2> methods_{Method::trilinear, Method::ellipse};
  SampleOptions options_;
  bool wraps_as_model_ = true;
  float lod_bias_ = 0, wipe_ = 0.5F;
  bool difference_ = false, shows_visibility_ = false;
  Overlay overlay_ = Overlay::none;
  glm::vec2 picked_{0};

  Viewport viewport_{0.93F, 0};
  std::array<Layer, 2> layers_, overlays_;
  Layer reference_;
  std::array<Picture, 2> pictures_;
  VisibilityView visibility_;
  Scores scores_;
  std::pair<int, int> scored_;
  std::optional<Inspection> pixel_;
  glm::ivec2 pixel_place_{0};
  std::tuple<int, Shot, Sampling, glm::ivec2> inspected_;
};

}  // namespace mipgrad::viewer
