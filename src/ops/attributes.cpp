#include "meshes.h"

namespace mipgrad {
namespace {

using ops::RasterCheck;

RasterCheck check_inputs(const char* operation, const AttributeView& attributes,
                         const ConstFragments& fragments, bool with_derivatives) {
  const RasterCheck check(operation, "triangle", fragments.triangle, 3, "attributes",
                          attributes.values);
  check.vertex_values("attributes", attributes.values, -1);
  check.triangles("triangles", attributes.triangles);
  if (!fragments.barycentrics) check.fail("fragments", "barycentrics", "none");
  check.barycentrics("barycentrics", fragments.barycentrics);
  check.triangle_image("triangle", fragments.triangle);
  if (with_derivatives && !fragments.derivatives) check.fail("fragments", "derivatives", "none");
  check.reads("derivatives", fragments.derivatives, check.per_pixel({2, 2}));
  return check;
}

kernels::InterpolationInputs inputs_of(const AttributeView& attributes,
                                       const ops::StagedTriangles& triangles,
                                       const ConstFragments& fragments) {
  return {{ops::with_batch(attributes.values), triangles.indexing(attributes.values.shape[-2])},
          fragments.triangle,
          *fragments.barycentrics,
          fragments.derivatives};
}

}  // namespace

void interpolate_attributes(const Context& context, const AttributeView& attributes,
                            const ConstFragments& fragments, const Interpolated& output,
                            EmptyPixels empty) {
  const RasterCheck check =
      check_inputs("interpolate_attributes", attributes, fragments, output.derivatives.has_value());
  const std::int64_t channels = attributes.values.shape[-1];
  check.writes("output.values", output.values, check.per_pixel({channels}));
  check.writes("output.derivatives", output.derivatives, check.per_pixel({2, channels}));
  if (check.is_empty() || channels == 0) return;
  const ops::StagedTriangles triangles(context, attributes.triangles);
  const kernels::Interpolation job{inputs_of(attributes, triangles, fragments), output.values,
                                   output.derivatives, empty == EmptyPixels::coordinates};
  MIPGRAD_ON_DEVICE(interpolate_attributes, context, job);
}

void interpolate_attributes_backward(const Context& context, const AttributeView& attributes,
                                     const ConstFragments& fragments,
                                     const ConstInterpolated& incoming,
                                     const InterpolationGradients& gradients) {
  const RasterCheck check = check_inputs("interpolate_attributes_backward", attributes, fragments,
                                         incoming.derivatives.has_value());
  const std::int64_t channels = attributes.values.shape[-1];
  check.reads("incoming.values", incoming.values, check.per_pixel({channels}));
  check.reads("incoming.derivatives", incoming.derivatives, check.per_pixel({2, channels}));
  check.writes("gradients.attributes", gradients.attributes, attributes.values.shape);
  const std::int64_t weights = fragments.barycentrics->shape[3];
  const bool padded = weights == 2 && gradients.barycentrics &&
                      gradients.barycentrics->shape == check.per_pixel({4});
  check.writes("gradients.barycentrics", gradients.barycentrics,
               check.per_pixel({padded ? 4 : weights}));
  check.writes("gradients.derivatives", gradients.derivatives, check.per_pixel({2, 2}));
  if (check.is_empty() || channels == 0) {
    return ops::leave_at_zero(context,
                              {gradients.attributes, gradients.barycentrics, gradients.derivatives},
                              gradients.write);
  }

  const ops::StagedTriangles triangles(context, attributes.triangles);
  const ops::OverwrittenGradient of_weights(context, gradients.barycentrics, gradients.write);
  const ops::OverwrittenGradient of_slopes(context, gradients.derivatives, gradients.write);
  const kernels::InterpolationBackward job{inputs_of(attributes, triangles, fragments),
                                           incoming.values,
                                           incoming.derivatives,
                                           ops::unless_empty(gradients.attributes),
                                           gradients.write,
                                           of_weights.view(),
                                           of_slopes.view()};
  MIPGRAD_ON_DEVICE(interpolate_attributes_backward, context, job);
  of_weights.finish(context);
  of_slopes.finish(context);
}

}  // namespace mipgrad
