#include "antialias/antialias.h"

#include <mipgrad/antialias.h>

#include "meshes.h"

namespace mipgrad {
namespace {

using ops::RasterCheck;

kernels::Workspace workspace_of(const RasterCheck& check, const ConstView& boundaries) {
  ops::check_opaque(check, "boundaries", boundaries,
                    boundaries_shape(check.per_pixel(), check.real()));
  return {const_cast<void*>(boundaries.data), check.extent(), false};
}

void check_mesh(const RasterCheck& check, const MeshView& mesh) {
  ops::check_triangles(check, "triangles", mesh.triangles);
  check.mesh(mesh);
}

}  // namespace

Shape boundaries_shape(const Shape& images, DType real) {
  return {kernels::Workspace::words(images.elements(), real, false)};
}

void find_boundaries(const Context& context, const MeshView& mesh, const ConstView& triangle,
                     const View& boundaries, const std::optional<ConstView>& topology) {
  const RasterCheck check("find_boundaries", "triangle", triangle, 3, "positions", mesh.positions);
  check.in_range("the number of pixels", check.extent().pixels(), 0, kMaxAntialiasedPixels - 1);
  check_mesh(check, mesh);
  check.triangle_image("triangle", triangle);
  if (topology) ops::check_topology(check, *topology, mesh.triangles);
  const kernels::Workspace workspace = workspace_of(check, boundaries);
  if (check.is_empty()) return;
  ops::StagedMesh staged(context, mesh, check.extent());
  staged.join(context, topology);
  const kernels::BoundarySearch job{staged.job(), triangle, workspace};
  MIPGRAD_ON_DEVICE(find_boundaries, context, job);
}

void antialias(const Context& context, const ConstView& boundaries, const ConstView& colour,
               const View& output) {
  const RasterCheck check("antialias", "colour", colour, 4, "colour", colour);
  check.writes("output", output, colour.shape);
  const kernels::Blending job{workspace_of(check, boundaries), colour, {}, output};
  if (output.elements() == 0) return;
  if (output.data == colour.data) check.fail("output", "memory of its own", "the colour's");
  MIPGRAD_ON_DEVICE(blend, context, job);
}

void antialias_backward(const Context& context, const MeshView& mesh, const ConstView& boundaries,
                        const ConstView& colour, const ConstView& grad_output,
                        const AntialiasGradients& gradients) {
  const RasterCheck check("antialias_backward", "colour", colour, 4, "colour", colour);
  check_mesh(check, mesh);
  check.reads("grad_output", grad_output, colour.shape);
  check.writes("gradients.colour", gradients.colour, colour.shape);
  check.writes("gradients.positions", gradients.positions, mesh.positions.shape);
  check.writes("gradients.position_image", gradients.position_image,
               check.per_pixel({mesh.positions.shape[-1]}));
  if (!(gradients.most_leverage >= 0)) {
    check.fail("most_leverage", "0 or more", std::to_string(gradients.most_leverage));
  }
  const kernels::Workspace workspace = workspace_of(check, boundaries);
  if (colour.elements() == 0) {
    return ops::leave_at_zero(context, {gradients.positions, gradients.position_image},
                              gradients.write);
  }

  if (gradients.colour) {
    const ops::OverwrittenGradient of_colour(context, gradients.colour, gradients.write);
    const kernels::BlendingBackward job{workspace, grad_output, *of_colour.view()};
    MIPGRAD_ON_DEVICE(blend_backward, context, job);
    of_colour.finish(context);
  }
  const auto move_boundaries = [&](const View& gradient, bool as_image) {
    const ops::StagedMesh staged(context, mesh, check.extent());
    const kernels::BoundaryBackward job{
        staged.job(),
        workspace,
        colour,
        grad_output,
        gradient,
        as_image,
        gradients.write,
        gradients.position_boost,
        mesh.space == VertexSpace::pixel ? gradients.most_leverage : 0};
    MIPGRAD_ON_DEVICE(boundaries_backward, context, job);
  };
  if (ops::unless_empty(gradients.positions)) move_boundaries(*gradients.positions, false);
  if (gradients.position_image) {
    const ops::OverwrittenGradient image(context, gradients.position_image, gradients.write);
    move_boundaries(*image.view(), true);
    image.finish(context);
  }
}

}  // namespace mipgrad
