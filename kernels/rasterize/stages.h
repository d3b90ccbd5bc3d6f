// From each pixel's triangle to its weights and depth, and back to the positions.
#pragma once

#include "raster/weights.h"
#include "rasterize/rasterize.h"

namespace mipgrad::kernels {

template <class Real>
struct WriteFragments {
  MeshJob mesh;
  TrianglePlane<void> triangles;
  WeightImages<Real> images;
  Plane<Real> depths;
  /// Whether a pixel's two weights, depth and triangle are one aligned quad.
  bool in_quad = false;

  WriteFragments(const MeshJob& job, const FragmentViews& views)
      : mesh(job), images(views.barycentrics, views.derivatives), depths(views.depth) {
    if (!views.triangle) return;
    triangles = *views.triangle;
    if (!views.barycentrics || !views.depth || views.triangle->dtype != DType::float32) return;
    View quads = *views.barycentrics;
    quads.shape[3] = 4;
    const auto follows = [&](const View& plane, int channel) {
      return plane.data == quads.as<Real>() + channel &&
             std::equal(plane.strides.begin(), plane.strides.end(), quads.strides.begin());
    };
    in_quad = std::is_same_v<Real, float> && images.weights.channels.count == 2 &&
              packs_in_quads(quads) && follows(*views.depth, 2) && follows(*views.triangle, 3);
  }

  /// A pixel's nearest fragment.
  MIPGRAD_INLINE void operator()(const Pixel& p, math::FragmentKey key) const {
    const int triangle = math::triangle_of(key);
    const Real depth = triangle < 0 ? 0 : mesh.viewport.depth<Real>(math::depth_of(key));
    math::Barycentrics<Real> at{};
    math::Triangle<Real> corners;
    if ((images.weights || images.slopes) &&
        MeshInImage<Real>{mesh, p.image}.load(triangle, corners)) {
      at = math::BarycentricFrame(corners, mesh.viewport.centre<Real>(p.column, p.row)).inside();
    }
    if (!in_quad) {
      triangles.store(p, triangle);
      return store(p, at, depth);
    }
    store_quads(images.weights.at(p),
                Values<Real, 4>{{at.weight[0], at.weight[1], depth, math::float_id(triangle)}});
    if (images.slopes) images.store_slopes(p, at.slope);
  }

  MIPGRAD_INLINE void store(const Pixel& p, const math::Barycentrics<Real>& at, Real depth) const {
    if (images.weights) images.store_weights(p, at.weight);
    if (images.slopes) images.store_slopes(p, at.slope);
    if (depths) *depths.at(p) = depth;
  }
};

template <class Real>
struct LocatePixels {
  TrianglePlane<const void> triangles;
  WriteFragments<Real> output;

  MIPGRAD_INLINE void operator()(const Pixel& p) const {
    const math::Viewport& viewport = output.mesh.viewport;
    math::Triangle<Real> corners;
    if (!MeshInImage<Real>{output.mesh, p.image}.load(triangles.load(p), corners)) {
      return output.store(p, {}, 0);
    }
    const auto at = math::BarycentricFrame(corners, viewport.centre<Real>(p.column, p.row)).exact();
    output.store(p, at, math::FragmentDepth(corners, at).value(viewport.space));
  }
};

template <class RealType, bool kSlopes>
struct PullBackFragments {
  static constexpr bool kMayBePlain = true;
  static constexpr int kChunk = 4;
  using Real = RealType;
  using Sums = math::Triangle<Real>;

  MeshJob mesh;
  TrianglePlane<const void> triangles;
  WeightImages<const Real> of_weights;
  Plane<const Real> of_depth;
  VertexSums<Real> positions;

  template <class Visit>
  MIPGRAD_INLINE void layouts(Visit& visit) {
    visit(mesh);
    visit(positions);
  }

  MIPGRAD_INLINE int parts() const { return 1; }
  MIPGRAD_INLINE int triangle(const Pixel& p) const { return triangles.load(p); }
  MIPGRAD_INLINE const void* ahead(const Pixel& p) const {
    return of_weights.weights ? of_weights.weights.at(p) : mesh.positions;
  }

  MIPGRAD_INLINE void add(const Pixel& p, int triangle, int, Sums& sums) const {
    if (triangle < 0) return;
    math::Barycentrics<Real> g = of_weights.template load<kSlopes, true>(p);
    math::Triangle<Real> corners;
    if (!MeshInImage<Real>{mesh, p.image}.load(triangle, corners)) return;
    const math::BarycentricFrame frame(corners, mesh.viewport.centre<Real>(p.column, p.row));
    if (of_depth) {
      math::FragmentDepth(corners, frame.exact())
          .pull_back(mesh.viewport.space, corners, frame.exact(), *of_depth.at(p), g, sums);
    }
    frame.template pull_back<kSlopes>(g, sums);
  }

  MIPGRAD_INLINE void flush(int image, int triangle, int, const Sums& sums, int copy) const {
    positions.add_positions(copy, mesh, image, triangle, sums);
  }
};

template <class Schedule>
void locate_pixels(const Context& context, const Location& job) {
  with_real_type(job.mesh.real, [&]<class Real>(Real) {
    Schedule::pixels(context, Extent::of(job.triangle),
                     LocatePixels<Real>{job.triangle, {job.mesh, job.fragments}});
  });
}

template <class Schedule>
void rasterize_backward(const Context& context, const RasterizationBackward& job) {
  const Extent extent = Extent::of(job.triangle);
  const auto run = [&](std::span<const View> sums, const Adder& adder) {
    with_real_type(job.mesh.real, [&]<class Real>(Real) {
      with_flag(job.of_derivatives.has_value(), [&]<bool kSlopes>(std::bool_constant<kSlopes>) {
        const PullBackFragments<Real, kSlopes> stage{job.mesh,
                                                     job.triangle,
                                                     {job.of_barycentrics, job.of_derivatives},
                                                     job.of_depth,
                                                     {sums[0], adder}};
        Schedule::runs(context, extent, adder, stage);
      });
    });
  };
  scatter_add(context, vertex_scatter({&job.grad_positions, 1}, job.write, job.mesh.real, extent),
              run);
}

}  // namespace mipgrad::kernels
