// Every view is valid, is not empty, and has one real type unless it holds triangles.
#pragma once

#include "raster/mesh.h"
#include "raster/schedule.h"

namespace mipgrad::kernels {

/// Values at the vertices, (1 or N, V, C), and the triangles that index them.
struct VertexAttributes {
  ConstView values;
  Triangles triangles;
};

struct InterpolationInputs {
  VertexAttributes attributes;
  ConstView triangle, barycentrics;
  std::optional<ConstView> slopes;
};

struct Interpolation : InterpolationInputs {
  std::optional<View> values, derivatives;
  bool coordinates_outside;
};

struct InterpolationBackward : InterpolationInputs {
  std::optional<ConstView> of_values, of_derivatives;
  std::optional<View> grad_attributes;
  Write write;
  /// These two are overwritten.
  std::optional<View> grad_barycentrics, grad_slopes;
};

}  // namespace mipgrad::kernels

#define MIPGRAD_ATTRIBUTE_KERNELS(X)       \
  X(interpolate_attributes, Interpolation) \
  X(interpolate_attributes_backward, InterpolationBackward)

MIPGRAD_ATTRIBUTE_KERNELS(MIPGRAD_DECLARE_SCHEDULED)
