#include "meshes.h"

#include <mipgrad/antialias.h>

#include <climits>

#include "raster/indices.h"
#include "topology/topology.h"

namespace mipgrad::ops {

RasterCheck::RasterCheck(const char* operation, std::string_view images_name,
                         const ConstView& images, int rank, std::string_view real_name,
                         const ConstView& real)
    : Check(operation), real_(real.dtype) {
  if (real_ != DType::float32 && real_ != DType::float64) {
    fail(real_name, "float32 or float64", name_of(real_));
  }
  well_formed(images_name, images);
  if (images.rank() != rank) {
    fail(images_name, rank == 3 ? "shape (N, H, W)" : "shape (N, H, W, C)", to_text(images.shape));
  }
  in_range("the number of images", images.shape[0], 0, INT_MAX);
  in_range("the height", images.shape[1], 0, kMaxImageSide);
  in_range("the width", images.shape[2], 0, kMaxImageSide);
  if (rank == 4) in_range("channels", images.shape[3], 0, kMaxSide);
  extent_ = kernels::Extent::of(images);
}

Shape RasterCheck::per_pixel(std::initializer_list<std::int64_t> tail) const {
  Shape shape{extent_.images, extent_.height, extent_.width};
  for (const std::int64_t size : tail) shape.push_back(size);
  return shape;
}

void RasterCheck::reads(std::string_view argument, const std::optional<ConstView>& view,
                        const Shape& shape) const {
  if (!view) return;
  input(argument, *view, shape);
  has_dtype(argument, *view, real_);
}

void RasterCheck::writes(std::string_view argument, const std::optional<View>& view,
                         const Shape& shape) const {
  if (!view) return;
  output(argument, *view, shape);
  has_dtype(argument, *view, real_);
}

void RasterCheck::barycentrics(std::string_view argument,
                               const std::optional<ConstView>& view) const {
  reads(argument, view, per_pixel({view && view->rank() == 4 && view->shape[3] == 2 ? 2 : 3}));
}

void RasterCheck::triangle_image(std::string_view argument, const ConstView& view) const {
  well_formed(argument, view);
  has_shape(argument, view, per_pixel());
  if (view.dtype != DType::int32 && view.dtype != real_) {
    fail(argument, std::string("int32 or ") + name_of(real_), name_of(view.dtype));
  }
}

void RasterCheck::batched(std::string_view argument, const ConstView& view, const char* shape,
                          std::int64_t columns) const {
  if (view.rank() < 2 || view.rank() > 3 || (columns >= 0 && view.shape[-1] != columns)) {
    const std::string last = columns < 0 ? "C" : std::to_string(columns);
    fail(argument,
         std::string("shape (") + shape + ", " + last + ") or (N, " + shape + ", " + last + ")",
         to_text(view.shape));
  }
  if (view.rank() == 3 && view.shape[0] != 1 && view.shape[0] != extent_.images) {
    fail(argument, "a batch of 1 or of the images' " + std::to_string(extent_.images),
         std::to_string(view.shape[0]));
  }
}

void RasterCheck::vertex_values(std::string_view argument, const ConstView& view,
                                std::int64_t columns) const {
  reads(argument, view, view.shape);
  batched(argument, view, "V", columns);
  in_range("the number of vertices", view.shape[-2], 0, INT_MAX);
  in_range("channels", view.shape[-1], 0, kMaxSide);
}

void check_triangles(const Check& check, std::string_view argument, const ConstView& view) {
  check.well_formed(argument, view);
  if (is_floating(view.dtype)) check.fail(argument, "int32 or int64", name_of(view.dtype));
  if (view.rank() != 2 || view.shape[1] != 3) {
    check.fail(argument, "shape (T, 3)", to_text(view.shape));
  }
  check.in_range("the number of triangles", view.shape[0], 0, kMaxTriangles);
}

void RasterCheck::triangles(std::string_view argument, const ConstView& view) const {
  well_formed(argument, view);
  batched(argument, view, "T", 3);
  if (is_floating(view.dtype)) fail(argument, "int32 or int64", name_of(view.dtype));
  in_range("the number of triangles", view.shape[-2], 0, kMaxTriangles);
}

void RasterCheck::mesh(const MeshView& mesh) const {
  vertex_values("positions", mesh.positions, mesh.space == VertexSpace::clip ? 4 : 3);
  triangles("triangles", mesh.triangles);
}

void check_opaque(const Check& check, std::string_view argument, const ConstView& view,
                  const Shape& shape, std::size_t alignment) {
  check.well_formed(argument, view);
  check.has_shape(argument, view, shape);
  check.has_dtype(argument, view, DType::int32);
  if (!view.is_contiguous() || reinterpret_cast<std::uintptr_t>(view.data) % alignment != 0) {
    check.fail(argument, "dense, aligned memory", "strides " + to_text(view.strides));
  }
}

void check_topology(const Check& check, const ConstView& topology, const ConstView& triangles) {
  check_opaque(check, "topology", topology, topology_shape(triangles.shape[0]), sizeof(int));
}

std::optional<View> unless_empty(const std::optional<View>& gradient) {
  return gradient && gradient->elements() > 0 ? gradient : std::nullopt;
}

void leave_at_zero(const Context& context, std::initializer_list<std::optional<View>> gradients,
                   Write write) {
  for (const std::optional<View>& gradient : gradients) {
    if (gradient && write == Write::overwrite) clear(context, *gradient);
  }
}

OverwrittenGradient::OverwrittenGradient(const Context& context,
                                         const std::optional<View>& gradient, Write write)
    : gradient_(unless_empty(gradient)) {
  if (gradient_ && write == Write::accumulate) {
    scratch_.emplace(context, gradient_->dtype, gradient_->shape);
  }
}

void OverwrittenGradient::finish(const Context& context) const {
  if (scratch_) copy(context, *scratch_, *gradient_, Write::accumulate);
}

StagedTriangles::StagedTriangles(const Context& context, const ConstView& triangles) {
  ConstView lists = with_batch(triangles);
  if (lists.strides[0] == 0) lists.shape[0] = 1;
  triangles_ = {lists.as<int>(), lists.shape[0] > 1 ? 3 * lists.shape[1] : 0,
                static_cast<int>(lists.shape[1])};
  if (lists.dtype == DType::int32 && lists.is_contiguous()) return;
  scratch_ = context.allocate(lists.elements() * sizeof(int));
  kernels::pack_indices(context, lists, static_cast<int*>(scratch_.get()));
  triangles_.indices = static_cast<int*>(scratch_.get());
}

kernels::Triangles StagedTriangles::indexing(std::int64_t vertices) const {
  kernels::Triangles result = triangles_;
  result.vertices = static_cast<int>(vertices);
  return result;
}

StagedMesh::StagedMesh(const Context& context, const MeshView& mesh, const kernels::Extent& extent)
    : positions_(context, mesh.positions, mesh.positions.dtype,
                 mesh.space == VertexSpace::clip ? 4 : 1),
      triangles_(context, mesh.triangles),
      job_{positions_.data(),
           mesh.positions.dtype,
           with_batch(mesh.positions).shape[0] > 1 ? mesh.positions.shape[1] : 0,
           triangles_.indexing(mesh.positions.shape[-2]),
           {extent.width, extent.height, mesh.space}} {}

void StagedMesh::join(const Context& context, const std::optional<ConstView>& topology) {
  const std::int64_t half_edges = 3 * std::int64_t{job_.triangles.count};
  adjacency_ = context.allocate(((topology ? 1 : 2) * half_edges + 1) * sizeof(int));
  int* const by_position = static_cast<int*>(adjacency_.get());
  const kernels::IndexJoin indices{job_.triangles, by_position + half_edges};
  if (!topology) MIPGRAD_ON_DEVICE(join_by_index, context, indices);
  const int* const by_index = topology ? topology->as<int>() : indices.by_index;
  const kernels::PositionJoin positions{job_, by_index, by_position};
  MIPGRAD_ON_DEVICE(join_by_position, context, positions);
  job_.adjacency = {by_index, by_position, static_cast<int>(half_edges)};
}

}  // namespace mipgrad::ops
