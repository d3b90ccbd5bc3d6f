#include <mipgrad/pool.h>

#include "common/dispatch.h"
#include "max_pool/max_pool.h"
#include "volumes.h"

namespace mipgrad {
namespace {

/// The windows over an input, and the shape that they make of it.
struct Pooled {
  kernels::MaxPooling windows;
  Shape shape;
};

math::MaxWindows windows_along(const ops::Check& check, int inputs, int axis,
                               const MaxPoolOptions& options) {
  math::MaxWindows windows{.inputs = inputs,
                           .outputs = 0,
                           .kernel = options.kernel_size[axis],
                           .stride = options.stride.value_or(options.kernel_size)[axis],
                           .padding = options.padding[axis],
                           .dilation = options.dilation[axis]};
  check.in_range("kernel_size", windows.kernel, 1, kMaxSide);
  check.in_range("stride", windows.stride, 1, kMaxSide);
  check.in_range("dilation", windows.dilation, 1, kMaxSide / windows.kernel);
  check.in_range("padding", windows.padding, 0, windows.kernel / 2);
  const int overhang = options.ceil_mode ? windows.stride - 1 : 0;
  const int longest = inputs + 2 * windows.padding + overhang;
  if (windows.span() >= longest) {
    check.fail("kernel_size",
               "a window no longer than " + std::to_string(longest) + " for the input's " +
                   (axis == 0 ? "height of " : "width of ") + std::to_string(inputs),
               std::to_string(windows.span() + 1));
  }
  windows.outputs = (longest - windows.span() - 1) / windows.stride + 1;
  // A last window must not start beyond the input.
  if (options.ceil_mode && windows.start(windows.outputs - 1) >= inputs) --windows.outputs;
  return windows;
}

Pooled pooled(const ops::Check& check, std::string_view argument, const Shape& input,
              const MaxPoolOptions& options) {
  if (input.rank() != 3 && input.rank() != 4) {
    check.fail(argument, "(N, C, H, W) or (C, H, W)", ops::to_text(input));
  }
  ops::check_sides(check, argument, input, 2);
  Pooled result{{windows_along(check, static_cast<int>(input[-2]), 0, options),
                 windows_along(check, static_cast<int>(input[-1]), 1, options)},
                input};
  result.shape[-2] = result.windows.rows.outputs;
  result.shape[-1] = result.windows.columns.outputs;
  return result;
}

Pooled pooled(const ops::Check& check, std::string_view argument, const Shape& input,
              const AvgPoolOptions& options) {
  if (options.divisor_override == 0) check.fail("divisor_override", "a number other than 0", "0");
  return pooled(check, argument, input,
                MaxPoolOptions{.kernel_size = options.kernel_size,
                               .stride = options.stride,
                               .padding = options.padding,
                               .ceil_mode = options.ceil_mode});
}

template <class Options>
Pooled check_forward(const ops::Check& check, const ConstView& input, const View& output,
                     const Options& options) {
  check.input("input", input);
  const Pooled result = pooled(check, "input", input.shape, options);
  check.output("output", output, result.shape);
  check.has_dtype("output", output, input.dtype);
  return result;
}

template <class Options>
Pooled check_backward(const ops::Check& check, const ConstView& grad_output, const View& grad_input,
                      const Options& options) {
  check.output("grad_input", grad_input, grad_input.shape);
  const Pooled result = pooled(check, "grad_input", grad_input.shape, options);
  check.input("grad_output", grad_output, result.shape);
  check.has_dtype("grad_input", grad_input, grad_output.dtype);
  return result;
}

/// Kernels compare indices by their low 32 or 16 bits.
void check_indices(const ops::Check& check, const ConstView& indices, const Pooled& pool) {
  check.well_formed("indices", indices);
  const auto& [rows, columns] = pool.windows;
  const bool low_bits_suffice =
      (std::int64_t{rows.kernel} * rows.dilation + 2) * columns.inputs <= 1 << 16 &&
      rows.dilation <= rows.inputs && columns.dilation <= columns.inputs;
  if (indices.dtype != DType::uint16 || !low_bits_suffice) {
    check.has_dtype("indices", indices, DType::int64);
  }
  check.has_shape("indices", indices, pool.shape);
  check.in_range("height * width",
                 std::int64_t{pool.windows.rows.inputs} * pool.windows.columns.inputs, 1,
                 0xFFFFFFFF);
}

template <class Void>
BasicView<Void> checked_volume(const ops::Check& check, const Context& context,
                               std::string_view argument, const BasicView<Void>& view) {
  const BasicView<Void> volume = ops::as_volume(view, 2);
  ops::check_strides(check, context, argument, volume);
  return volume;
}

std::array<math::AxisRule, 3> average_rules(const Pooled& pool, const AvgPoolOptions& options) {
  const auto rule = [&](const math::MaxWindows& windows, double divisor) {
    return math::AxisRule{.kind = math::AxisRule::Kind::pool,
                          .inputs = windows.inputs,
                          .outputs = windows.outputs,
                          .ratio = static_cast<double>(windows.stride),
                          .input_shift = -static_cast<double>(windows.padding),
                          .kernel = windows.kernel,
                          .counts_padding = options.count_include_pad,
                          .pool_weight = options.divisor_override ? 1 / divisor : 0};
  };
  return {math::AxisRule{}, rule(pool.windows.rows, 1),
          rule(pool.windows.columns, options.divisor_override.value_or(1))};
}

}  // namespace

Shape max_pool2d_shape(const Shape& input, const MaxPoolOptions& options) {
  return pooled(ops::Check("max_pool2d"), "input", input, options).shape;
}

void max_pool2d(const Context& context, const ConstView& input, const View& output,
                const MaxPoolOptions& options, const std::optional<View>& indices) {
  const ops::Check check("max_pool2d");
  const Pooled pool = check_forward(check, input, output, options);
  std::optional<View> winners;
  if (indices) {
    check_indices(check, *indices, pool);
    // Check::output is for floating-point views; only its test for overlap is still to do.
    const DType as_wide = indices->dtype == DType::int64 ? DType::float64 : DType::float16;
    check.output("indices", View(indices->data, as_wide, indices->shape, indices->strides),
                 pool.shape);
    winners = checked_volume(check, context, "indices", *indices);
  }
  if (output.elements() == 0) return;
  MIPGRAD_ON_DEVICE(max_pool, context, pool.windows, checked_volume(check, context, "input", input),
                    checked_volume(check, context, "output", output), winners);
}

void max_pool2d_backward(const Context& context, const ConstView& grad_output,
                         const ConstView& indices, const View& grad_input,
                         const MaxPoolOptions& options, Write write) {
  const ops::Check check("max_pool2d_backward");
  const Pooled pool = check_backward(check, grad_output, grad_input, options);
  check_indices(check, indices, pool);
  if (grad_input.elements() == 0) return;
  MIPGRAD_ON_DEVICE(max_pool_backward, context, pool.windows,
                    checked_volume(check, context, "grad_output", grad_output),
                    checked_volume(check, context, "indices", indices),
                    checked_volume(check, context, "grad_input", grad_input), write);
}

Shape avg_pool2d_shape(const Shape& input, const AvgPoolOptions& options) {
  return pooled(ops::Check("avg_pool2d"), "input", input, options).shape;
}

void avg_pool2d(const Context& context, const ConstView& input, const View& output,
                const AvgPoolOptions& options) {
  const Pooled pool = check_forward(ops::Check("avg_pool2d"), input, output, options);
  ops::resample(context, ops::as_volume(input, 2), ops::as_volume(output, 2),
                average_rules(pool, options), false, Write::overwrite);
}

void avg_pool2d_backward(const Context& context, const ConstView& grad_output,
                         const View& grad_input, const AvgPoolOptions& options, Write write) {
  const Pooled pool =
      check_backward(ops::Check("avg_pool2d_backward"), grad_output, grad_input, options);
  ops::resample(context, ops::as_volume(grad_output, 2), ops::as_volume(grad_input, 2),
                average_rules(pool, options), true, write);
}

}  // namespace mipgrad
