// The pyramid and the sampler.
#include <mipgrad/derivatives.h>

#include "levels.h"
#include "module.h"

namespace mipgrad::python {
namespace {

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

struct SampleInputs {
  SamplePoints points;
  Views levels;
  std::vector<SampleDirection> directions;
  SampleOptions options;

  explicit SampleInputs(const Arguments& call)
      : points{call.array("uv"), call.optional_array("jacobian"), call.optional_array("lod_bias")},
        options(filtering_of(call)) {
    options.force_max_taps = call.flag("force_max_taps");
    options.clip_footprint = call.flag("clip_footprint");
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

  const LevelGradients grad_levels(context, given.levels, call.optional_arrays("grad_texture"),
                                   build_levels);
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
