// What interpolate, grid_sample and pooling share on the way to their kernels.
#pragma once

#include "check.h"
#include "resample/resample.h"

namespace mipgrad::ops {

/// Refuses a shape whose last `spatial_axes` sides, or other axes, are out of the kernels' range.
void check_sides(const Check& check, std::string_view argument, const Shape& shape,
                 int spatial_axes, std::int64_t shortest_side = 1);

/// The view with axes of size 1 put in for the batch, depth and height that it lacks.
template <class Void>
BasicView<Void> as_volume(const BasicView<Void>& view, int spatial_axes) {
  BasicView<Void> volume(view.data, view.dtype, {1, 1, 1, 1, 1}, {0, 0, 0, 0, 0});
  for (int from_end = 1; from_end <= view.rank(); ++from_end) {
    const int axis = from_end <= spatial_axes ? -from_end : spatial_axes - 3 - from_end;
    volume.shape[axis] = view.shape[-from_end];
    volume.strides[axis] = view.shape[-from_end] == 1 ? 0 : view.strides[-from_end];
  }
  return volume;
}

/// Refuses, on a GPU, a volume whose rows or pixels are 2 GiB or more apart.
void check_strides(const Check& check, const Context& context, std::string_view argument,
                   const ConstView& volume);

/// Applies one rule per axis of two volumes, or the rules' transposes.
void resample(const Context& context, const ConstView& source, const View& target,
              const std::array<math::AxisRule, 3>& rules, bool transposed, Write write);

}  // namespace mipgrad::ops
