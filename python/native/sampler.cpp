// The pyramid and the sampler.
#include <mipgrad/derivatives.h>

#include <algorithm>

#include "arrays.h"
#include "module.h"

namespace mipgrad::python {
namespace {

using Views = std::vector<View>;

Views level_views(const Call& call, std::span<const std::optional<Array>> arrays) {
  Views views;
  for (const auto& array : arrays) views.push_back(call.view("texture", array));
  return views;
}

void pyramid(const Context& context, const Arrays& inputs, const Arrays& outputs, const Sizes&,
             int) {
  const Call call("pyramid", context);
  build_pyramid(context, call.view("texture", inputs.at(0)), level_views(call, outputs));
}

/// The inputs are the gradients of levels 1 and up. None stands for zeros.
void pyramid_backward(const Context& context, const Arrays& inputs, const Arrays& outputs,
                      const Sizes&, int count) {
  const Call call("pyramid", context);
  const View grad_texture = call.view("texture", outputs.at(0));
  const std::vector<Shape> shapes = pyramid_shapes(grad_texture.shape, count);
  const Tensor zero(context, grad_texture.dtype, {grad_texture.shape[3]});
  clear(context, zero);
  const auto zeros = [&](std::size_t level) {
    return View(zero.view().data, grad_texture.dtype, shapes.at(level), {0, 0, 0, 1});
  };
  Views levels = {zeros(0)};
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    levels.push_back(inputs[i] ? call.view("gradient", inputs[i]) : zeros(i + 1));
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

constexpr int kCoordinates = 3;

/// A call's inputs: uv, jacobian and lod_bias, the levels, and three more for each direction.
struct SampleInputs {
  SamplePoints points;
  Views levels;
  std::vector<SampleDirection> directions;

  SampleInputs(const Call& call, std::span<const std::optional<Array>> inputs, int order) {
    if (order < 0 || std::ssize(inputs) <= kCoordinates * (std::int64_t{order} + 1)) {
      throw InvalidArgument("sample: inputs: too few");
    }
    points = {call.view("uv", inputs[0]), call.optional_view("jacobian", inputs[1]),
              call.optional_view("lod_bias", inputs[2])};
    std::size_t next = inputs.size() - kCoordinates * order;
    levels = level_views(call, inputs.subspan(kCoordinates, next - kCoordinates));
    for (; next < inputs.size(); next += kCoordinates) {
      directions.push_back({call.optional_view("uv", inputs[next]),
                            call.optional_view("jacobian", inputs[next + 1]),
                            call.optional_view("lod_bias", inputs[next + 2])});
    }
  }
};

SampleOptions options_from(const Call& call, std::string_view footprint, std::string_view filter,
                           std::string_view wrap, int max_anisotropy, bool force_max_taps,
                           bool clip_footprint) {
  return {call.choice<Footprint>("footprint", footprint, {"ellipse", "opengl", "box"}),
          call.filter("filter", filter),
          call.choice<Wrap>("wrap", wrap, {"repeat", "border", "reflection", "zeros", "cube"}),
          max_anisotropy,
          force_max_taps,
          clip_footprint};
}

void sample_forward(const Context& context, const Arrays& inputs, const Arrays& outputs, int order,
                    bool build_levels, std::string_view footprint, std::string_view filter,
                    std::string_view wrap, int max_anisotropy, bool force_max_taps,
                    bool clip_footprint) {
  const Call call("sample", context);
  const SampleOptions options =
      options_from(call, footprint, filter, wrap, max_anisotropy, force_max_taps, clip_footprint);
  const SampleInputs given(call, inputs, order);
  const LevelList levels(context, given.levels, build_levels);
  levels.build(context);
  sample_derivative(context, levels.views(), given.points, given.directions,
                    fresh(context, call.view("output", outputs.at(0))), options);
}

/// The inputs are the forward's and then the output's gradient.
void sample_gradients(const Context& context, const Arrays& inputs, const Arrays& outputs,
                      const std::vector<bool>& wanted, int order, bool build_levels,
                      std::string_view footprint, std::string_view filter, std::string_view wrap,
                      int max_anisotropy, bool force_max_taps, bool clip_footprint) {
  const Call call("sample", context);
  const SampleOptions options =
      options_from(call, footprint, filter, wrap, max_anisotropy, force_max_taps, clip_footprint);
  const View grad_output = call.view("gradient", inputs.at(inputs.size() - 1));
  const SampleInputs given(call, std::span(inputs).first(inputs.size() - 1), order);
  const Arrays targets = spread(outputs, wanted);
  SampleGradients gradients{{},
                            fresh(context, call.optional_view("uv", targets.at(0))),
                            fresh(context, call.optional_view("jacobian", targets.at(1))),
                            fresh(context, call.optional_view("lod_bias", targets.at(2)))};

  // Building the levels again costs less than keeping them. Only these gradients read texels.
  const LevelList levels(context, given.levels, build_levels);
  if (gradients.uv || gradients.jacobian || gradients.lod_bias) levels.build(context);

  // The core takes a gradient for every level or for none.
  Views grad_given;
  std::vector<Tensor> unwanted;
  if (std::find(wanted.begin() + kCoordinates, wanted.end(), true) != wanted.end()) {
    for (const View& level : given.levels) {
      const auto& target = targets.at(kCoordinates + grad_given.size());
      grad_given.push_back(target ? fresh(context, call.view("texture", target))
                                  : unwanted.emplace_back(context, level.dtype, level.shape));
    }
  }
  const LevelList grad_levels(context, grad_given, build_levels && !grad_given.empty());
  gradients.levels = grad_levels.views();
  sample_derivative_backward(context, levels.views(), given.points, given.directions, grad_output,
                             gradients, options);
  grad_levels.fold_into_first(context);
}

}  // namespace

void bind_sampler(nb::module_& module) {
  module.def("pyramid", pyramid, WithoutGil());
  module.def("pyramid_backward", pyramid_backward, WithoutGil());
  module.def("sample", sample_forward, WithoutGil());
  module.def("sample_backward", sample_gradients, WithoutGil());
}

}  // namespace mipgrad::python
