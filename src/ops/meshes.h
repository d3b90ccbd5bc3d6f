// What the rasterizer's operations share on the way to their kernels.
#pragma once

#include <mipgrad/rasterize.h>

#include "attributes/attributes.h"
#include "check.h"
#include "staging.h"

namespace mipgrad::ops {

/// Checks the arguments of a call on images of one shape, in one real type.
class RasterCheck : public Check {
 public:
  /// The images are the first three axes of `images`, and `real` sets the type.
  RasterCheck(const char* operation, std::string_view images_name, const ConstView& images,
              int rank, std::string_view real_name, const ConstView& real);

  const kernels::Extent& extent() const { return extent_; }
  bool is_empty() const { return extent_.pixels() == 0; }
  DType real() const { return real_; }
  /// (N, H, W), and then `tail`.
  Shape per_pixel(std::initializer_list<std::int64_t> tail = {}) const;

  /// These pass over a view that is absent.
  void reads(std::string_view argument, const std::optional<ConstView>& view,
             const Shape& shape) const;
  void writes(std::string_view argument, const std::optional<View>& view, const Shape& shape) const;
  void barycentrics(std::string_view argument, const std::optional<ConstView>& view) const;

  void triangle_image(std::string_view argument, const ConstView& view) const;
  /// (rows, columns) or (1 or N, rows, columns). `columns` = −1 is any number.
  void batched(std::string_view argument, const ConstView& view, const char* shape,
               std::int64_t columns) const;
  void vertex_values(std::string_view argument, const ConstView& view, std::int64_t columns) const;
  void triangles(std::string_view argument, const ConstView& view) const;
  void mesh(const MeshView& mesh) const;

 private:
  kernels::Extent extent_{};
  DType real_;
};

/// One list for all images.
void check_triangles(const Check& check, std::string_view argument, const ConstView& view);
/// Memory that only we read.
void check_opaque(const Check& check, std::string_view argument, const ConstView& view,
                  const Shape& shape, std::size_t alignment = 8);
void check_topology(const Check& check, const ConstView& topology, const ConstView& triangles);

/// With a batch axis, of 1 if it has none.
template <class Void>
BasicView<Void> with_batch(const BasicView<Void>& view) {
  if (view.rank() == 3) return view;
  return {view.data,
          view.dtype,
          {1, view.shape[0], view.shape[1]},
          {0, view.strides[0], view.strides[1]}};
}

/// A gradient that has elements.
std::optional<View> unless_empty(const std::optional<View>& gradient);

/// For gradients to which nothing is added.
void leave_at_zero(const Context& context, std::initializer_list<std::optional<View>> gradients,
                   Write write);

/// A gradient for a kernel that overwrites it. finish() adds it, if that was asked for.
class OverwrittenGradient {
 public:
  OverwrittenGradient(const Context& context, const std::optional<View>& gradient, Write write);

  std::optional<View> view() const { return scratch_ ? scratch_->view() : gradient_; }
  void finish(const Context& context) const;

 private:
  std::optional<View> gradient_;
  std::optional<Tensor> scratch_;
};

class StagedTriangles {
 public:
  StagedTriangles(const Context& context, const ConstView& triangles);

  kernels::Triangles indexing(std::int64_t vertices) const;

 private:
  kernels::Triangles triangles_;
  std::shared_ptr<void> scratch_;
};

class StagedMesh {
 public:
  StagedMesh(const Context& context, const MeshView& mesh, const kernels::Extent& extent);

  const kernels::MeshJob& job() const { return job_; }
  const StagedTriangles& triangles() const { return triangles_; }
  /// Gives the job its adjacency.
  void join(const Context& context, const std::optional<ConstView>& topology);

 private:
  StagedInput positions_;
  StagedTriangles triangles_;
  kernels::MeshJob job_;
  std::shared_ptr<void> adjacency_;
};

}  // namespace mipgrad::ops
