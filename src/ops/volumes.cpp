#include "volumes.h"

#include <limits>

#include "common/dispatch.h"

namespace mipgrad::ops {

void check_sides(const Check& check, std::string_view argument, const Shape& shape,
                 int spatial_axes, std::int64_t shortest_side) {
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (axis < shape.rank() - spatial_axes) {
      if (shape[axis] >= 0 && shape[axis] <= std::numeric_limits<int>::max()) continue;
      check.fail(argument, "a batch and channels of 0 to 2^31 - 1", to_text(shape));
    }
    if (shape[axis] < shortest_side || shape[axis] > kMaxSide) {
      check.fail(argument, "spatial sizes of " + std::to_string(shortest_side) + " to 2^29",
                 to_text(shape));
    }
  }
}

void check_strides(const Check& check, const Context& context, std::string_view argument,
                   const ConstView& volume) {
  if (context.is_cuda() && !kernels::has_short_strides(volume)) {
    check.fail(argument, "rows and pixels less than 2 GiB apart on a GPU",
               "strides " + to_text({volume.strides[-2], volume.strides[-1]}));
  }
}

void resample(const Context& context, const ConstView& source, const View& target,
              const std::array<math::AxisRule, 3>& rules, bool transposed, Write write) {
  using namespace kernels;
  if (target.elements() == 0) return;
  Resampling job{source, target, {}, write};
  for (int k = 0; k < 3; ++k) job.axes[k] = {rules[k], transposed};

  // Kernels work on several rows at once. Signals have only one, so the batch or the channels
  // stand in for their rows.
  const int rows = has_channels_last(target) || target.shape[kChannel] == 1 ? kBatch : kChannel;
  if (source.shape[kHeight] == 1 && target.shape[kHeight] == 1 && target.shape[rows] <= kMaxSide &&
      rules[1].kind == math::AxisRule::Kind::nearest) {
    for (Shape* values :
         {&job.source.shape, &job.source.strides, &job.target.shape, &job.target.strides}) {
      std::swap((*values)[rows], (*values)[kHeight]);
    }
    job.axes[1] = AxisGather::copying(static_cast<int>(target.shape[rows]));
  }
  MIPGRAD_ON_DEVICE(resample, context, job);
}

}  // namespace mipgrad::ops
