// Shows a view's visibility gradients: all of them over the model, and one pixel's from close up.
#pragma once

#include "visibility.h"
#include "widgets.h"

namespace mipgrad::viewer {

class VisibilityView {
 public:
  /// Finds the gradients anew if anything has changed.
  void update(const Drawable& drawable, const Shot& shot, const Sampling& sampling);
  const VisibilityGradients& gradients() const { return found_; }

  /// Boundaries are too thin to hit, so a click at `pointer`, 0 to 1, takes the strongest nearby.
  glm::ivec2 pixel_at(glm::vec2 pointer) const;
  void draw(const ui::Rect& place) const;
  /// In the current panel.
  void show_pixel(glm::vec2 pointer) const;

 private:
  Context context_ = Context::cpu();
  std::tuple<int, Shot, Sampling> shows_;
  VisibilityGradients found_;
  gl::Texture picture_;
};

}  // namespace mipgrad::viewer
