// From the world to clip space.
#include "common/volume.h"
#include "render/render.h"
#include "runtime/for_each.h"

namespace mipgrad::kernels {
namespace {

/// (1 or N, rows, columns), with any strides.
template <class Real>
struct Matrices {
  const Real* data;
  std::int64_t image_stride, row_stride;
  Channels columns;

  Matrices(const ConstView& view)
      : data(view.as<Real>()),
        image_stride(view.shape[0] == 1 ? 0 : view.strides[0]),
        row_stride(view.strides[1]),
        columns(view) {}

  MIPGRAD_INLINE Values<Real, 4> row(std::int64_t image, std::int64_t index) const {
    return columns.load<4>(data + image * image_stride + index * row_stride, 0);
  }
  MIPGRAD_INLINE Values<Real, 4> point(std::int64_t image, std::int64_t vertex) const {
    Values<Real, 4> result = row(image, vertex);
    result[3] = 1;
    return result;
  }
};

template <class Real>
struct Project {
  Matrices<Real> vertices, cameras;
  Real* clip;
  std::int64_t count;

  /// With explicit fused multiplies, so that both devices draw the same triangles.
  MIPGRAD_INLINE void operator()(std::int64_t i) const {
    const Values<Real, 4> p = vertices.row(i / count, i % count);
    Values<Real, 4> result;
    MIPGRAD_UNROLL
    for (int k = 0; k < 4; ++k) {
      const Values<Real, 4> m = cameras.row(i / count, k);
      result[k] = std::fma(m[0], p[0], std::fma(m[1], p[1], std::fma(m[2], p[2], m[3])));
    }
    store_packed(clip + 4 * i, result);
  }
};

template <class Real>
struct PullBackVertices {
  Matrices<Real> cameras, grad_clip;
  Plane<Real> gradient;  ///< Its rows are vertices, and its columns their coordinates.
  int count, images_each;
  Write write;

  MIPGRAD_INLINE void operator()(std::int64_t i) const {
    const auto first = static_cast<int>(i / count), vertex = static_cast<int>(i % count);
    Values<Real, 4> sum{};
    for (int image = first; image < first + images_each; ++image) {
      const Values<Real, 4> g = grad_clip.row(image, vertex);
      MIPGRAD_UNROLL
      for (int k = 0; k < 4; ++k) add_scaled(sum, g[k], cameras.row(image, k));
    }
    MIPGRAD_UNROLL
    for (int c = 0; c < 3; ++c) put(gradient.at({first, vertex, c}), sum[c], write);
  }
};

/// Each item sums every `spread`th vertex of one image, or on the CPU of all images.
template <class Real>
struct PullBackCameras {
  Matrices<Real> vertices, grad_clip;
  VertexSums<Real> sums;
  int count, spread, images_each;

  MIPGRAD_INLINE void operator()(std::int64_t i) const {
    const auto first = static_cast<int>(i / spread), offset = static_cast<int>(i % spread);
    for (int image = first; image < first + images_each; ++image) {
      Values<Real, 4> rows[4] = {};
      for (int vertex = offset; vertex < count; vertex += spread) {
        const Values<Real, 4> g = grad_clip.row(image, vertex);
        // An unused vertex may be NaN.
        if (g[0] == 0 && g[1] == 0 && g[2] == 0 && g[3] == 0) continue;
        MIPGRAD_UNROLL
        for (int k = 0; k < 4; ++k) add_scaled(rows[k], g[k], vertices.point(image, vertex));
      }
      MIPGRAD_UNROLL
      for (int k = 0; k < 4; ++k) sums.add(offset % sums.adder.copies, image, k, 0, rows[k]);
    }
  }
};

}  // namespace

void project_vertices(const Context& context, const ConstView& vertices, const ConstView& cameras,
                      const View& clip) {
  with_real_type(clip.dtype, [&]<class Real>(Real) {
    for_each(context, clip.elements() / 4,
             Project<Real>{vertices, cameras, clip.as<Real>(), clip.shape[1]});
  });
}

void project_vertices_backward(const Context& context, const ConstView& vertices,
                               const ConstView& cameras, const ConstView& grad_clip,
                               const std::optional<View>& grad_vertices,
                               const std::optional<View>& grad_cameras, Write write) {
  constexpr int kVerticesPerThread = 32;
  const auto images = static_cast<int>(grad_clip.shape[0]);
  const auto count = static_cast<int>(grad_clip.shape[1]);
  with_real_type(grad_clip.dtype, [&]<class Real>(Real) {
    if (grad_vertices) {
      const int each = vertices.shape[0] == 1 ? images : 1;
      for_each(context, grad_vertices->elements() / 3,
               PullBackVertices<Real>{cameras, grad_clip, *grad_vertices, count, each, write});
    }
    if (!grad_cameras) return;
    const auto scatter = [&](std::span<const View> sums, const Adder& adder) {
      const bool on_gpu = context.is_cuda();
      const int spread =
          on_gpu ? static_cast<int>(divide_up(count, kVerticesPerThread)) : adder.copies;
      for_each(context, std::int64_t{spread} * (on_gpu ? images : 1),
               PullBackCameras<Real>{
                   vertices, grad_clip, {sums[0], adder}, count, spread, on_gpu ? 1 : images},
               1);
    };
    scatter_add(context,
                vertex_scatter({&*grad_cameras, 1}, write, grad_clip.dtype, {images, 1, count}),
                scatter);
  });
}

}  // namespace mipgrad::kernels
