#include "sample/sample.h"

#include <mipgrad/derivatives.h>
#include <mipgrad/math/cube.h>
#include <mipgrad/sample.h>

#include "check.h"
#include "common/dispatch.h"
#include "general_sampling.h"
#include "scatter_add/scatter_add.h"
#include "staging.h"

namespace mipgrad {
namespace {

/// The shape of uv with its last axis replaced by `tail`.
Shape per_sample(const ConstView& uv, std::initializer_list<std::int64_t> tail) {
  Shape shape;
  for (int axis = 0; axis + 1 < uv.rank(); ++axis) shape.push_back(uv.shape[axis]);
  for (const std::int64_t size : tail) shape.push_back(size);
  return shape;
}

void check_levels(const ops::Check& check, Levels levels, const ConstView& uv, bool cube) {
  check.in_range("the number of levels", levels.size(), 1, kMaxLevels);
  const ConstView finest = levels[0];
  for (int i = 0; i < levels.size(); ++i) {
    const ConstView level = levels[i];
    const std::string name = "levels[" + std::to_string(i) + "]";
    check.input(name, level);
    if (level.rank() != 4) check.fail(name, "shape (N, H, W, C)", ops::to_text(level.shape));
    check.has_dtype(name, level, finest.dtype);
    check.has_shape(name, level,
                    {finest.shape[0], level.shape[1], level.shape[2], finest.shape[3]});
    const std::int64_t least = uv.elements() > 0 ? 1 : 0;
    if (std::min(level.shape[1], level.shape[2]) < least ||
        std::max(level.shape[1], level.shape[2]) > kMaxSide) {
      check.fail(name, "a height and width of 1 to 2^29", ops::to_text(level.shape));
    }
    if (cube && (level.shape[0] % math::kCubeFaces != 0 || level.shape[1] != level.shape[2])) {
      check.fail(name, "cube faces, (6 N, S, S, C)", ops::to_text(level.shape));
    }
  }
  check.in_range("channels", finest.shape[3], 0, kMaxSide);
  const std::int64_t batch = finest.shape[0] / (cube ? math::kCubeFaces : 1);
  if (batch != 1 && batch != uv.shape[0]) {
    check.fail("levels", "a batch of 1 or of uv's " + std::to_string(uv.shape[0]),
               std::to_string(batch));
  }
}

/// Returns the output's shape.
Shape check_arguments(const ops::Check& check, Levels levels, const SamplePoints& points,
                      const SampleOptions& options) {
  const ConstView& uv = points.uv;
  check.input("uv", uv);
  const bool cube = options.wrap == Wrap::cube;
  const int dimensions = cube ? 3 : 2;
  if (uv.rank() < 2 || uv.rank() == kMaxRank || uv.shape[-1] != dimensions) {
    check.fail("uv", "shape (N, ..., " + std::to_string(dimensions) + ") with at most 7 axes",
               ops::to_text(uv.shape));
  }
  if (points.jacobian) check.input("jacobian", *points.jacobian, per_sample(uv, {2, dimensions}));
  if (points.lod_bias) check.input("lod_bias", *points.lod_bias, per_sample(uv, {}));
  check_levels(check, levels, uv, cube);
  check.in_range("max_anisotropy", options.max_anisotropy, 1, kMaxAnisotropy);
  return per_sample(uv, {levels[0].shape[3]});
}

void check_gradients(const ops::Check& check, Levels levels, const SamplePoints& points,
                     const SampleGradients& gradients) {
  const auto count = static_cast<int>(gradients.levels.size());
  if (count != 0 && count != levels.size()) {
    check.fail("gradients.levels", "none or " + std::to_string(levels.size()),
               std::to_string(count));
  }
  for (int i = 0; i < count; ++i) {
    check.output("gradients.levels", gradients.levels[i], levels[i].shape);
  }
  const auto matches = [&](const char* name, const std::optional<View>& gradient,
                           const std::optional<ConstView>& input) {
    if (gradient && !input) check.fail(name, "none, as there is no such input", "a view");
    if (gradient) check.output(name, *gradient, input->shape);
  };
  matches("gradients.uv", gradients.uv, points.uv);
  matches("gradients.jacobian", gradients.jacobian, points.jacobian);
  matches("gradients.lod_bias", gradients.lod_bias, points.lod_bias);
}

/// A job, and the scratch memory that it points into.
struct StagedJob {
  ops::StagedInput uv, jacobian, lod_bias;
  kernels::SampleJob job;

  StagedJob(const Context& context, Levels levels, const SamplePoints& points,
            const SampleOptions& options)
      : uv(context, points.uv, arithmetic_dtype(levels[0].dtype), 2),
        jacobian(context, points.jacobian, arithmetic_dtype(levels[0].dtype), 4),
        lod_bias(context, points.lod_bias, arithmetic_dtype(levels[0].dtype)),
        job{levels,          options,        0, 0, 0, levels[0].shape[3], uv.data(),
            jacobian.data(), lod_bias.data()} {
    // Under one texture, the batch is just more samples.
    job.images = levels[0].shape[0];
    job.columns = points.uv.rank() > 2 ? points.uv.shape[-2] : 1;
    job.rows = points.uv.elements() / 2 / job.images / job.columns;
    if (!points.jacobian) {
      job.options.footprint = Footprint::ellipse;
      job.options.max_anisotropy = 1;
      job.options.force_max_taps = false;
    }
  }
};

/// The call, if it is one that the tuned kernels leave out.
std::optional<ops::GeneralSampling> general_call(Levels levels, const SamplePoints& points,
                                                 std::span<const SampleDirection> directions,
                                                 const SampleOptions& options) {
  const bool cube = options.wrap == Wrap::cube;
  if (!cube && directions.empty()) return std::nullopt;
  return ops::GeneralSampling{cube ? kernels::Geometry::cube : kernels::Geometry::plane, levels,
                              points, directions, options};
}

}  // namespace

void sample(const Context& context, Levels levels, const SamplePoints& points, const View& output,
            const SampleOptions& options) {
  sample_derivative(context, levels, points, {}, output, options);
}

void sample_backward(const Context& context, Levels levels, const SamplePoints& points,
                     const ConstView& grad_output, const SampleGradients& gradients,
                     const SampleOptions& options) {
  sample_derivative_backward(context, levels, points, {}, grad_output, gradients, options);
}

void sample_derivative(const Context& context, Levels levels, const SamplePoints& points,
                       std::span<const SampleDirection> directions, const View& output,
                       const SampleOptions& options) {
  const ops::Check check("sample");
  check.output("output", output, check_arguments(check, levels, points, options));
  check.has_dtype("output", output, levels[0].dtype);
  ops::check_directions(check, points, directions);
  if (output.elements() == 0) return;
  if (const auto call = general_call(levels, points, directions, options)) {
    return call->forward(context, output);
  }

  const StagedJob staged(context, levels, points, options);
  const ops::StagedOutput result(context, output, output.dtype);
  MIPGRAD_ON_DEVICE(sample, context, staged.job, result.data());
  result.finish(context);
}

void sample_derivative_backward(const Context& context, Levels levels, const SamplePoints& points,
                                std::span<const SampleDirection> directions,
                                const ConstView& grad_output, const SampleGradients& gradients,
                                const SampleOptions& options) {
  const ops::Check check("sample_backward");
  check.input("grad_output", grad_output, check_arguments(check, levels, points, options));
  check.has_dtype("grad_output", grad_output, levels[0].dtype);
  check_gradients(check, levels, points, gradients);
  ops::check_directions(check, points, directions, gradients);
  if (gradients.levels.empty() && !gradients.uv && !gradients.jacobian && !gradients.lod_bias) {
    return;
  }
  if (grad_output.elements() == 0) {
    if (gradients.write == Write::accumulate) return;
    for (const View& level : gradients.levels) clear(context, level);
    for (const auto& gradient : {gradients.uv, gradients.jacobian, gradients.lod_bias}) {
      if (gradient) clear(context, *gradient);
    }
    return;
  }
  if (const auto call = general_call(levels, points, directions, options)) {
    return call->backward(context, grad_output, gradients);
  }

  const DType real = arithmetic_dtype(grad_output.dtype);
  const StagedJob staged(context, levels, points, options);
  const ops::StagedInput incoming(context, grad_output, grad_output.dtype);
  const ops::StagedOutput uv(context, gradients.uv, real, 2, gradients.write);
  const ops::StagedOutput jacobian(context, gradients.jacobian, real, 4, gradients.write);
  const ops::StagedOutput lod_bias(context, gradients.lod_bias, real, 1, gradients.write);
  kernels::scatter_add(
      context,
      {.targets = gradients.levels,
       .write = gradients.write,
       .real = real,
       .headroom = kernels::kMostWeight * static_cast<double>(staged.job.samples_per_image()),
       .by_quads = staged.job.channels > 4 && staged.job.channels % 4 == 0},
      [&](std::span<const View> sums, const kernels::Adder& adder) {
        const kernels::SampleGradientJob gradient_job{
            incoming.data(), sums, uv.data(), jacobian.data(), lod_bias.data(), adder.exact};
        MIPGRAD_ON_DEVICE(sample_backward, context, staged.job, gradient_job);
      });
  for (const ops::StagedOutput* output : {&uv, &jacobian, &lod_bias}) output->finish(context);
}

}  // namespace mipgrad
