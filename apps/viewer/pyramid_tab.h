#pragma once

#include "inspection.h"
#include "viewport.h"

namespace mipgrad::viewer {

/// A texture's levels, texel by texel: their values, or the gradient that a view gives them.
class PyramidTab {
 public:
  explicit PyramidTab(Context context) : context_(std::move(context)) {}

  /// The gradient is that of `shot`, read with `sampling`.
  void show(const ui::Rect& place, Renderer& renderer, const Drawable& drawable, const Shot& shot,
            Sampling sampling, const std::function<void()>& show_source);

  /// The sum of each level's gradient, once that has been shown.
  const std::vector<double>& level_sums() const { return level_sums_; }

 private:
  enum class Mode : std::uint8_t { texels, level_gradient, texture_gradient };

  void update_gradient(Renderer& renderer, const Drawable& drawable, const Shot& shot,
                       const Sampling& sampling);
  ConstView shown_level(const Subject& subject) const;
  void update_picture(const Drawable& drawable);
  void show_controls(const Subject& subject, Method method);
  void show_level(const ui::Rect& place, const Subject& subject);
  std::string describe(const ConstView& level, glm::ivec2 texel, const char* separator) const;

  Context context_;
  Mode mode_ = Mode::texels;
  int page_ = 0, level_ = 0;
  PanZoom view_;

  ViewGradient gradient_;
  std::vector<double> level_sums_;
  std::tuple<int, int, Shot, Sampling> differentiated_;
  gl::Texture picture_;
  int hottest_ = 0;  ///< The end of the heat map's legend, as a power of two.
  std::optional<std::tuple<int, int, int, Mode>> pictured_;
};

}  // namespace mipgrad::viewer
