// A texture as the operations that sample it receive it.
#pragma once

#include <mipgrad/pyramid.h>

#include <algorithm>

#include "arguments.h"

namespace mipgrad::python {

using Views = std::vector<View>;

/// The caller's levels, and if asked the rest of a pyramid in scratch memory.
class LevelList {
 public:
  LevelList(const Context& context, Views given, bool complete) : views_(std::move(given)) {
    if (!complete || views_.at(0).elements() == 0) return;
    const std::vector<Shape> shapes = pyramid_shapes(views_[0].shape);
    if (shapes.size() == 1) return;
    scratch_ = Pyramid(context, views_[0].dtype, shapes[1]);
    views_.insert(views_.end(), scratch_.levels().begin(), scratch_.levels().end());
  }

  void build(const Context& context) const {
    if (scratch_.size() > 0) build_pyramid(context, views_[0], scratch_.levels());
  }
  void fold_into_first(const Context& context) const {
    if (scratch_.size() > 0) build_pyramid_backward(context, views_, views_[0]);
  }
  const Views& views() const { return views_; }

 private:
  Views views_;
  Pyramid scratch_;
};

/// The core takes a gradient for every level or for none. Python may want some.
class LevelGradients {
 public:
  LevelGradients(const Context& context, const Views& levels, Arguments::OptionalViews wanted,
                 bool complete)
      : list_(context, for_each_level(context, levels, wanted), complete && any(wanted)) {}

  const Views& views() const { return list_.views(); }
  void fold_into_first(const Context& context) const { list_.fold_into_first(context); }

 private:
  static bool any(Arguments::OptionalViews wanted) {
    return std::any_of(wanted.begin(), wanted.end(), [](const auto& v) { return v.has_value(); });
  }

  Views for_each_level(const Context& context, const Views& levels,
                       Arguments::OptionalViews wanted) {
    Views views;
    for (std::size_t i = 0; any(wanted) && i < levels.size(); ++i) {
      views.push_back(
          i < wanted.size() && wanted[i]
              ? *wanted[i]
              : unwanted_.emplace_back(context, levels[i].dtype, levels[i].shape).view());
    }
    return views;
  }

  std::vector<Tensor> unwanted_;
  LevelList list_;
};

inline SampleOptions filtering_of(const Arguments& call) {
  return {call.choice<Footprint>("footprint", {"ellipse", "opengl", "box"}),
          call.choice<Filter>("filter", {"nearest", "bilinear", "bicubic"}),
          call.choice<Wrap>("wrap", {"repeat", "border", "reflection", "zeros", "cube"}),
          call.integer("max_anisotropy")};
}

}  // namespace mipgrad::python
