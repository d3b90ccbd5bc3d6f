#include "rasterize/rasterize.h"

#include <mipgrad/rasterize.h>

#include <vector>

#include "meshes.h"

namespace mipgrad {
namespace {

using ops::RasterCheck;

RasterCheck check_mesh(const char* operation, const MeshView& mesh, const ConstView& triangle) {
  const RasterCheck check(operation, "triangle", triangle, 3, "positions", mesh.positions);
  check.mesh(mesh);
  check.triangle_image("triangle", triangle);
  return check;
}

void check_outputs(const RasterCheck& check, const Fragments& fragments) {
  check.barycentrics("barycentrics", fragments.barycentrics);
  if (fragments.barycentrics) {
    check.writes("barycentrics", fragments.barycentrics, fragments.barycentrics->shape);
  }
  check.writes("depth", fragments.depth, check.per_pixel());
  check.writes("derivatives", fragments.derivatives, check.per_pixel({2, 2}));
}

std::vector<kernels::TriangleSpan> read_ranges(const RasterCheck& check, const ConstView& ranges,
                                               std::int64_t triangles) {
  check.well_formed("ranges", ranges);
  check.has_shape("ranges", ranges, {check.extent().images, 2});
  if (is_floating(ranges.dtype)) check.fail("ranges", "int32 or int64", name_of(ranges.dtype));
  const auto at = [&](std::int64_t image, int column) -> std::int64_t {
    const std::int64_t i = image * ranges.strides[0] + column * ranges.strides[1];
    return ranges.dtype == DType::int32 ? ranges.as<std::int32_t>()[i]
                                        : ranges.as<std::int64_t>()[i];
  };
  std::vector<kernels::TriangleSpan> spans;
  for (std::int64_t image = 0; image < ranges.shape[0]; ++image) {
    check.in_range("ranges: a first triangle", at(image, 0), 0, triangles);
    check.in_range("ranges: a count", at(image, 1), 0, triangles - at(image, 0));
    spans.push_back({static_cast<int>(at(image, 0)), static_cast<int>(at(image, 1))});
  }
  return spans;
}

kernels::PeeledLayer peeled_layer(const RasterCheck& check, const MeshView& mesh,
                                  const ConstFragments& behind) {
  if (mesh.space != VertexSpace::clip) check.fail("behind", "a mesh in clip space", "pixel space");
  if (!behind.depth) check.fail("behind", "a layer with its depth", "none");
  check.triangle_image("behind.triangle", behind.triangle);
  check.reads("behind.depth", behind.depth, check.per_pixel());
  return {behind.triangle, behind.depth, check.real()};
}

}  // namespace

void rasterize(const Context& context, const MeshView& mesh, const Fragments& fragments,
               const RasterizeOptions& options) {
  const RasterCheck check = check_mesh("rasterize", mesh, fragments.triangle);
  check_outputs(check, fragments);
  std::vector<kernels::TriangleSpan> ranges;
  if (options.ranges) ranges = read_ranges(check, *options.ranges, mesh.triangles.shape[-2]);
  const kernels::PeeledLayer behind =
      options.behind ? peeled_layer(check, mesh, *options.behind) : kernels::PeeledLayer{};
  if (check.is_empty()) return;

  const ops::StagedMesh staged(context, mesh, check.extent());
  const kernels::Rasterization job{
      {staged.job(), check.extent()},
      ranges,
      behind,
      {fragments.triangle, fragments.barycentrics, fragments.depth, fragments.derivatives}};
  MIPGRAD_ON_DEVICE(rasterize, context, job);
}

void rasterize_wireframe(const Context& context, const MeshView& mesh, const ConstView& edges,
                         const Fragments& fragments) {
  const RasterCheck check = check_mesh("rasterize_wireframe", mesh, fragments.triangle);
  check_outputs(check, fragments);
  if (mesh.space != VertexSpace::pixel) check.fail("mesh", "pixel space", "clip space");
  check.well_formed("edges", edges);
  check.has_dtype("edges", edges, DType::int32);
  check.has_shape("edges", edges,
                  {edges.shape[0] == 1 ? 1 : check.extent().images, mesh.triangles.shape[-2]});
  if (check.is_empty()) return;
  const ops::StagedMesh staged(context, mesh, check.extent());
  const kernels::Wireframe job{
      {staged.job(), check.extent()},
      edges,
      {fragments.triangle, fragments.barycentrics, fragments.depth, fragments.derivatives}};
  MIPGRAD_ON_DEVICE(draw_wireframe, context, job);
}

void locate_pixels(const Context& context, const MeshView& mesh, const Fragments& fragments) {
  const RasterCheck check = check_mesh("locate_pixels", mesh, fragments.triangle);
  check_outputs(check, fragments);
  if (check.is_empty()) return;
  const ops::StagedMesh staged(context, mesh, check.extent());
  const kernels::Location job{staged.job(),
                              fragments.triangle,
                              {{}, fragments.barycentrics, fragments.depth, fragments.derivatives}};
  MIPGRAD_ON_DEVICE(locate_pixels, context, job);
}

void rasterize_backward(const Context& context, const MeshView& mesh, const ConstView& triangle,
                        const FragmentGradients& incoming, const View& grad_positions,
                        Write write) {
  const RasterCheck check = check_mesh("rasterize_backward", mesh, triangle);
  check.barycentrics("incoming.barycentrics", incoming.barycentrics);
  check.reads("incoming.depth", incoming.depth, check.per_pixel());
  check.reads("incoming.derivatives", incoming.derivatives, check.per_pixel({2, 2}));
  check.writes("grad_positions", grad_positions, mesh.positions.shape);
  if (check.is_empty() || grad_positions.elements() == 0) {
    return ops::leave_at_zero(context, {grad_positions}, write);
  }
  const ops::StagedMesh staged(context, mesh, check.extent());
  const kernels::RasterizationBackward job{
      staged.job(),   triangle, incoming.barycentrics, incoming.depth, incoming.derivatives,
      grad_positions, write};
  MIPGRAD_ON_DEVICE(rasterize_backward, context, job);
}

}  // namespace mipgrad
