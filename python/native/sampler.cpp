// The pyramid and the sampler.
#include <mipgrad/derivatives.h>

#include <algorithm>

#include "module.h"

namespace mipgrad::python {
namespace {

using Views = std::vector<View>;

void pyramid_forward(const Arguments& call) {
  build_pyramid(call.context(), call.array("texture"), call.arrays("coarser"));
}

void pyramid_gradients(const Arguments& call) {
  const Context& context = call.context();
  const View& grad_texture = call.array("grad_texture");
  const std::vector<Shape> shapes = pyramid_shapes(grad_texture.shape, call.integer("levels"));
  const Tensor zero(context, grad_texture.dtype, {grad_texture.shape[3]});
  clear(context, zero);
  const auto zeros = [&](std::size_t level) {
    return View(zero.view().data, grad_texture.dtype, shapes.at(level), {0, 0, 0, 1});
  };
  Views levels = {zeros(0)};
  for (const std::optional<View>& gradient : call.optional_arrays("grad_coarser")) {
    levels.push_back(gradient ? *gradient : zeros(levels.size()));
  }
  build_pyramid_backward(context, levels, grad_texture);
}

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

struct SampleInputs {
  SamplePoints points;
  Views levels;
  std::vector<SampleDirection> directions;
  SampleOptions options;

  explicit SampleInputs(const Arguments& call)
      : points{call.array("uv"), call.optional_array("jacobian"), call.optional_array("lod_bias")},
        options{call.choice<Footprint>("footprint", {"ellipse", "opengl", "box"}),
                call.choice<Filter>("filter", {"nearest", "bilinear", "bicubic"}),
                call.choice<Wrap>("wrap", {"repeat", "border", "reflection", "zeros", "cube"}),
                call.integer("max_anisotropy"),
                call.flag("force_max_taps"),
                call.flag("clip_footprint")} {
    // After the levels come a uv, a jacobian and a lod_bias for each direction.
    constexpr std::int64_t kCoordinates = 3;
    const Arguments::OptionalViews rest = call.optional_arrays("texture");
    const std::int64_t count = std::ssize(rest) - kCoordinates * call.integer("directions");
    if (count < 1 || count > std::ssize(rest)) call.fail("texture", "at least one level", "none");
    for (const std::optional<View>& level : rest.first(count)) levels.push_back(level.value());
    for (std::size_t i = count; i < rest.size(); i += kCoordinates) {
      directions.push_back({rest[i], rest[i + 1], rest[i + 2]});
    }
  }
};

void sample_forward(const Arguments& call) {
  const Context& context = call.context();
  SampleInputs given(call);
  const LevelList levels(context, std::move(given.levels), call.flag("build_levels"));
  levels.build(context);
  sample_derivative(context, levels.views(), given.points, given.directions, call.array("output"),
                    given.options);
}

void sample_gradients(const Arguments& call) {
  const Context& context = call.context();
  const SampleInputs given(call);
  const bool build_levels = call.flag("build_levels");
  SampleGradients gradients{{},
                            call.optional_array("grad_uv"),
                            call.optional_array("grad_jacobian"),
                            call.optional_array("grad_lod_bias")};

  // Building the levels again costs less than keeping them. Only these gradients read texels.
  const LevelList levels(context, given.levels, build_levels);
  if (gradients.uv || gradients.jacobian || gradients.lod_bias) levels.build(context);

  // The core takes a gradient for every level or for none.
  const Arguments::OptionalViews targets = call.optional_arrays("grad_texture");
  const bool any_wanted =
      std::any_of(targets.begin(), targets.end(), [](const auto& t) { return t.has_value(); });
  Views grad_given;
  std::vector<Tensor> unwanted;
  for (std::size_t i = 0; any_wanted && i < given.levels.size(); ++i) {
    const View& level = given.levels[i];
    grad_given.push_back(i < targets.size() && targets[i]
                             ? *targets[i]
                             : unwanted.emplace_back(context, level.dtype, level.shape).view());
  }
  const LevelList grad_levels(context, std::move(grad_given), build_levels && any_wanted);
  gradients.levels = grad_levels.views();
  sample_derivative_backward(context, levels.views(), given.points, given.directions,
                             call.array("grad_output"), gradients, given.options);
  grad_levels.fold_into_first(context);
}

}  // namespace

void bind_sampler(nanobind::module_& module) {
  define(module, "pyramid", pyramid_forward, pyramid_gradients);
  define(module, "sample", sample_forward, sample_gradients);
}

}  // namespace mipgrad::python
