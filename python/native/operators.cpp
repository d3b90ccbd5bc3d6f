// interpolate, grid_sample and pooling.
#include <mipgrad/mipgrad.h>

#include <algorithm>

#include "arrays.h"
#include "module.h"

namespace mipgrad::python {
namespace {

using Pair = std::array<int, 2>;

/// A linear operation and its adjoint take the same arguments.
enum class Direction : std::uint8_t { forward, backward };

template <Direction Way>
void resize(const Context& context, const Arrays& inputs, const Arrays& outputs, const Sizes&,
            const Sizes&, bool, std::string_view mode, bool align_corners, bool antialias,
            int align_mode, const std::vector<double>& scale_factors) {
  const Call call("interpolate", context);
  InterpolateOptions options{
      call.choice<Interpolation>("mode", mode,
                                 {"nearest", "nearest-exact", "area", "linear", "cubic"}),
      align_corners, antialias, align_mode};
  std::copy_n(scale_factors.begin(), std::min(scale_factors.size(), options.scale_factors.size()),
              options.scale_factors.begin());
  const View source = call.view("input", inputs.at(0)),
             target = fresh(context, call.view("output", outputs.at(0)));
  if constexpr (Way == Direction::forward) {
    interpolate(context, source, target, options);
  } else {
    interpolate_backward(context, source, target, options);
  }
}

template <Direction Way>
void average(const Context& context, const Arrays& inputs, const Arrays& outputs, const Sizes&,
             const Sizes&, bool, Pair kernel_size, Pair stride, Pair padding, bool ceil_mode,
             bool count_include_pad, std::optional<int> divisor_override) {
  const Call call("avg_pool2d", context);
  const AvgPoolOptions options{kernel_size,       stride,          padding, ceil_mode,
                               count_include_pad, divisor_override};
  const View source = call.view("input", inputs.at(0)),
             target = fresh(context, call.view("output", outputs.at(0)));
  if constexpr (Way == Direction::forward) {
    avg_pool2d(context, source, target, options);
  } else {
    avg_pool2d_backward(context, source, target, options);
  }
}

/// The indices are the forward's second output, if it has one, and the backward's second input.
template <Direction Way>
void maximum(const Context& context, const Arrays& inputs, const Arrays& outputs, const Sizes&,
             const Sizes&, bool, bool with_indices, Pair kernel_size, Pair stride, Pair padding,
             Pair dilation, bool ceil_mode) {
  const Call call("max_pool2d", context);
  const MaxPoolOptions options{kernel_size, stride, padding, dilation, ceil_mode};
  const View source = call.view("input", inputs.at(0)),
             target = fresh(context, call.view("output", outputs.at(0)));
  if constexpr (Way == Direction::forward) {
    max_pool2d(
        context, source, target, options,
        with_indices ? fresh(context, call.optional_view("indices", outputs.at(1))) : std::nullopt);
  } else {
    max_pool2d_backward(context, source, call.view("indices", inputs.at(1)), target, options);
  }
}

GridSampleOptions warp_options(const Call& call, std::string_view mode,
                               std::string_view padding_mode, bool align_corners) {
  return {
      call.filter("mode", mode),
      call.choice<Wrap>("padding_mode", padding_mode, {"repeat", "border", "reflection", "zeros"}),
      align_corners};
}

std::vector<ConstView> grid_directions(const Call& call, const Arrays& inputs, int order) {
  std::vector<ConstView> directions(order);
  for (int i = 0; i < order; ++i) directions[i] = call.view("direction", inputs.at(2 + i));
  return directions;
}

/// The inputs are the grid, the image and any directions.
void warp(const Context& context, const Arrays& inputs, const Arrays& outputs, int order, bool,
          std::string_view mode, std::string_view padding_mode, bool align_corners) {
  const Call call("grid_sample", context);
  const View grid = call.view("grid", inputs.at(0)), input = call.view("input", inputs.at(1));
  grid_sample_derivative(context, input, grid, grid_directions(call, inputs, order),
                         fresh(context, call.view("output", outputs.at(0))),
                         warp_options(call, mode, padding_mode, align_corners));
}

/// The inputs are the forward's and then the output's gradient.
void warp_backward(const Context& context, const Arrays& inputs, const Arrays& outputs,
                   const std::vector<bool>& wanted, int order, bool, std::string_view mode,
                   std::string_view padding_mode, bool align_corners) {
  const Call call("grid_sample", context);
  const View grid = call.view("grid", inputs.at(0)), input = call.view("input", inputs.at(1));
  const Arrays targets = spread(outputs, wanted);
  const GridSampleGradients gradients{fresh(context, call.optional_view("input", targets.at(1))),
                                      fresh(context, call.optional_view("grid", targets.at(0)))};
  grid_sample_derivative_backward(context, input, grid, grid_directions(call, inputs, order),
                                  call.view("gradient", inputs.back()), gradients,
                                  warp_options(call, mode, padding_mode, align_corners));
}

}  // namespace

void bind_operators(nb::module_& module) {
  using enum Direction;
  module.def("interpolate", resize<forward>, WithoutGil());
  module.def("interpolate_backward", resize<backward>, WithoutGil());
  module.def("avg_pool2d", average<forward>, WithoutGil());
  module.def("avg_pool2d_backward", average<backward>, WithoutGil());
  module.def("max_pool2d", maximum<forward>, WithoutGil());
  module.def("max_pool2d_backward", maximum<backward>, WithoutGil());
  module.def("grid_sample", warp, WithoutGil());
  module.def("grid_sample_backward", warp_backward, WithoutGil());
}

}  // namespace mipgrad::python
