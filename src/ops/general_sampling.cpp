#include "general_sampling.h"

#include <mipgrad/math/cube.h>

#include <utility>

#include "sample/faces.h"
#include "staging.h"

namespace mipgrad::ops {
namespace {

/// The same memory as (images, slices, H, W, C).
template <class Void>
BasicView<Void> in_slices(const BasicView<Void>& level, kernels::Geometry geometry) {
  if (level.rank() == 5) return level;
  const std::int64_t slices = geometry == kernels::Geometry::cube ? math::kCubeFaces : 1;
  const Shape &n = level.shape, &step = level.strides;
  return {level.data,
          level.dtype,
          {n[0] / slices, slices, n[1], n[2], n[3]},
          {step[0] * slices, step[0], step[1], step[2], step[3]}};
}

/// A job, and the scratch memory that it points into.
class StagedCall {
 public:
  StagedCall(const Context& context, const GeneralSampling& call)
      : context_(context), call_(call), real_(arithmetic_dtype(call.levels[0].dtype)) {
    for (int i = 0; i < call.levels.size(); ++i) {
      ConstView level = call.levels[i];
      if (!call.directions.empty() && level.dtype != real_) {
        const Tensor& values = decoded_.emplace_back(context, real_, level.shape);
        decode(context, std::exchange(level, values), call.levels.srgb(), values);
      }
      levels_.push_back(in_slices(level, call.geometry));
    }
  }

  DType real() const { return real_; }

  kernels::GeneralJob job() {
    const SamplePoints& points = call_.points;
    const auto dimensions = static_cast<int>(points.uv.shape[-1]);
    const std::int64_t images = levels_[0].shape[0];
    kernels::GeneralJob job{
        call_.geometry,
        Levels(levels_).as_srgb(call_.levels.srgb() && decoded_.empty()),
        dimensions,
        images,
        points.uv.elements() / dimensions / images,
        call_.options,
        call_.grid,
        static_cast<const std::uint8_t*>(inputs_.emplace_back(context_, points.mask).data()),
        {{dense(points.uv), dense(points.jacobian), dense(points.lod_bias)}},
        {},
        0};
    for (const SampleDirection& d : call_.directions) {
      job.directions[job.order++] = {{dense(d.uv), dense(d.jacobian), dense(d.lod_bias)}};
    }
    if (!points.jacobian) {
      job.options = {.filter = job.options.filter, .wrap = job.options.wrap, .max_anisotropy = 1};
    }
    return job;
  }

 private:
  const void* dense(const std::optional<ConstView>& view) {
    return inputs_.emplace_back(context_, view, real_).data();
  }

  const Context& context_;
  const GeneralSampling& call_;
  DType real_;
  std::vector<ConstView> levels_;
  std::vector<Tensor> decoded_;
  std::vector<StagedInput> inputs_;
};

/// The same job for the tuned CUDA kernels, if it is a cube map that they take.
std::optional<kernels::SampleJob> job_of_faces(const Context& context, const GeneralSampling& call,
                                               const kernels::GeneralJob& job) {
  if (!context.is_cuda() || job.geometry != kernels::Geometry::cube || job.order > 0) return {};
  const ConstView& uv = call.points.uv;
  const std::int64_t columns = uv.rank() > 2 ? uv.shape[-2] : 1;
  const auto [direction, jacobian, lod_bias] = job.coordinates.data;
  kernels::SampleJob faces{call.levels, job.options,
                           job.images,  job.samples_per_image / columns,
                           columns,     call.levels[0].shape[-1],
                           direction,   jacobian,
                           lod_bias,    job.mask};
  faces.options.wrap = Wrap::border;
  if constexpr (MIPGRAD_WITH_CUDA) {
    if (cuda::has_face_kernels(faces)) return faces;
  }
  return {};
}

void run_backward(const Context& context, const kernels::GeneralJob& job,
                  const std::optional<kernels::SampleJob>& faces,
                  kernels::GeneralGradientJob wanted, std::span<const View> sums) {
  std::vector<View> slices;
  for (const View& level : sums) slices.push_back(in_slices(level, job.geometry));
  wanted.levels = slices;
  if (faces) {
    if constexpr (MIPGRAD_WITH_CUDA)
      cuda::sample_faces_backward(context, *faces, job, wanted, sums);
  } else if (job.geometry == kernels::Geometry::volume) {
    kernels::sample_volume_backward(context, job, wanted);
  } else if (job.order == 0) {
    kernels::sample_cube_backward(context, job, wanted);
  } else {
    kernels::sample_derivative(context, job, nullptr, &wanted);
  }
}

}  // namespace

void GeneralSampling::forward(const Context& context, const View& output) const {
  StagedCall staged(context, *this);
  const kernels::GeneralJob job = staged.job();
  const std::optional<kernels::SampleJob> faces = job_of_faces(context, *this, job);
  const StagedOutput result(context, output, faces ? output.dtype : staged.real(), faces ? 4 : 1);
  if (faces) {
    if constexpr (MIPGRAD_WITH_CUDA) cuda::sample_faces(context, *faces, job, result.data());
  } else if (geometry == kernels::Geometry::volume) {
    kernels::sample_volume(context, job, result.data());
  } else if (directions.empty()) {
    kernels::sample_cube(context, job, result.data());
  } else {
    kernels::sample_derivative(context, job, result.data(), nullptr);
  }
  result.finish(context);
}

void GeneralSampling::backward(const Context& context, const ConstView& grad_output,
                               const SampleGradients& gradients) const {
  StagedCall staged(context, *this);
  const DType real = staged.real();
  const StagedOutput uv(context, gradients.uv, real, 1, gradients.write);
  const StagedOutput jacobian(context, gradients.jacobian, real, 1, gradients.write);
  const StagedOutput lod_bias(context, gradients.lod_bias, real, 1, gradients.write);

  const kernels::GeneralJob job = staged.job();
  std::optional<kernels::SampleJob> faces = job_of_faces(context, *this, job);
  // The windows' part in exact sums is not worked out for faces.
  if (context.deterministic() && !gradients.levels.empty()) faces.reset();
  const StagedInput incoming(context, grad_output, faces ? grad_output.dtype : real, faces ? 4 : 1);
  // A derivative's weights have no bound, so this counts the times that a sample can hit one texel:
  // four quarters, their taps, sixteen texels, and three for one past a cube's corner.
  const double hits =
      job.order == 0 ? 2 * kernels::kMostWeight : 4.0 * job.options.max_anisotropy * 16 * 3;
  constexpr std::int64_t kWorkPerOutput = 16;
  kernels::scatter_add(context,
                       {.targets = gradients.levels,
                        .write = gradients.write,
                        .real = real,
                        .headroom = hits * static_cast<double>(job.samples_per_image),
                        .dense = true,
                        .work = kWorkPerOutput * grad_output.elements(),
                        .samples = job.samples_per_image,
                        .elements = grad_output.elements()},
                       [&](std::span<const View> sums, const kernels::Adder& adder) {
                         kernels::GeneralGradientJob wanted{incoming.data(), {}, {}, adder};
                         if (!adder.is_survey())
                           wanted.coordinates = {{uv.data(), jacobian.data(), lod_bias.data()}};
                         run_backward(context, job, faces, wanted, sums);
                       });
  for (const StagedOutput* output : {&uv, &jacobian, &lod_bias}) output->finish(context);
}

void check_directions(const Check& check, const SamplePoints& points,
                      std::span<const SampleDirection> directions,
                      const SampleGradients& gradients) {
  const bool of_coordinates = gradients.uv || gradients.jacobian || gradients.lod_bias;
  check.in_range("the number of directions", directions.size(), 0, of_coordinates ? 1 : 2);
  const auto matches = [&](const std::optional<ConstView>& part,
                           const std::optional<ConstView>& input) {
    if (part && !input) check.fail("directions", "no part for a missing input", "a view");
    if (part) check.input("directions", *part, input->shape);
  };
  for (const SampleDirection& direction : directions) {
    matches(direction.uv, points.uv);
    matches(direction.jacobian, points.jacobian);
    matches(direction.lod_bias, points.lod_bias);
  }
}

}  // namespace mipgrad::ops
