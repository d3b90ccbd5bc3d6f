#pragma once

#include "antialias/blend.h"
#include "runtime/atomics.h"

namespace mipgrad::kernels {

template <class Real, VertexSpace kSpace>
struct FindBoundaries {
  MeshJob mesh;
  TrianglePlane<const void> triangles;
  Boundaries<Real> boundaries;

  /// The axes along which the next pixel has another triangle.
  MIPGRAD_INLINE unsigned select(const Pixel& p) const {
    const auto next = [&](int axis) MIPGRAD_INLINE_LAMBDA {
      return triangles.raw<Real>(p.moved(axis, boundaries.extent.has_next(p, axis) ? 1 : 0));
    };
    const int own = triangles.raw<Real>(p);
    return (next(0) != own ? 1 : 0) | (next(1) != own ? 2 : 0);
  }

  MIPGRAD_INLINE bool confirm(const Pixel& p, int axis) const {
    const int own = triangles.load(p), other = triangles.load(p.moved(axis, 1));
    return own != other && !is_unbroken(MeshInImage<Real>{mesh.in(kSpace), p.image},
                                        segment_from<Real>(mesh.viewport, p, axis), own, other);
  }

  MIPGRAD_INLINE void operator()(const Pixel& p, int axis) const {
    const MeshInImage<Real> in_image{mesh.in(kSpace), p.image};
    const math::Segment<Real> segment = segment_from<Real>(mesh.viewport, p, axis);
    const math::Boundary found =
        find_boundary(in_image, segment, triangles.load(p), triangles.load(p.moved(axis, 1)));
    if (!found.exists()) return;
    const math::Crossing crossing(in_image, found, segment);
    if (!(crossing.weight() > 0)) return;
    const std::int64_t i = boundaries.extent.index(p);
    boundaries.records[2 * i + axis] = found;
    const Real past_middle = crossing.distance() - Real(0.5);
    boundaries.shares[2 * i + axis] = crossing.weight() * math::abs(past_middle);
    fetch_or(boundaries.flags + i, (kHasBoundary | (past_middle > 0 ? kLiesInEnd : 0)) << axis);
  }
};

template <class Real, int Chunk>
struct Unblend {
  Boundaries<Real> boundaries;
  Image<const Real> grad_output;
  Image<Real> grad_colour;

  MIPGRAD_INLINE void operator()(const Pixel& p) const {
    for (int first = 0; first < grad_colour.channels.count; first += Chunk) {
      grad_colour.store(p, first, unblended_gradient<Chunk>(boundaries, grad_output, p, first));
    }
  }
};

template <class Real>
struct GatherBoundaryGradient {
  BoundaryGradient<ImageColours<Real, 4>> gradient;
  Image<Real> output;

  MIPGRAD_INLINE void operator()(const Pixel& p) const {
    const MeshJob& mesh = gradient.mesh;
    Values<Real, 4> sum{};
    const auto visit = [&](const Side& side) MIPGRAD_INLINE_LAMBDA {
      const auto add = [&](int triangle, const math::Triangle<Real>& g,
                           bool at_end) MIPGRAD_INLINE_LAMBDA {
        Corners corners;
        if (at_end != side.at_end || !mesh.triangles.load(p.image, triangle, corners)) return;
        MIPGRAD_UNROLL
        for (int k = 0; k < 3; ++k) {
          const auto [x, y, z, w] =
              mesh.viewport.position_gradient(mesh.position<Real>(p.image, corners[k]), g[k]);
          add_scaled(sum, Real(1), {{x, y, z, w}});
        }
      };
      gradient.pull_back(side.at_end ? side.neighbour : p, side.axis, add);
    };
    const Sides sides = gradient.boundaries.sides(p);
    gradient.boundaries.for_each_side(p, sides, sides.taking | sides.giving, visit);
    output.store(p, 0, sum);
  }
};

template <class Schedule>
void find_boundaries(const Context& context, const BoundarySearch& job) {
  with_real_type(job.mesh.real, [&]<class Real>(Real) {
    const Boundaries<Real> boundaries(job.workspace);
    boundaries.clear(context);
    with_flag(
        job.mesh.viewport.space == VertexSpace::clip, [&]<bool kClip>(std::bool_constant<kClip>) {
          using Stage = FindBoundaries<Real, kClip ? VertexSpace::clip : VertexSpace::pixel>;
          Schedule::sifted(context, boundaries.extent, Stage{job.mesh, job.triangle, boundaries});
        });
  });
}

template <class Schedule>
void blend(const Context& context, const Blending& job) {
  with_chunk(job.output.dtype, job.output.shape[3], [&]<class Real, int Chunk>(Real, Int<Chunk>) {
    Schedule::pixels(
        context, job.workspace.extent,
        Blend<ImageColours<Real, Chunk>>{job.workspace, {job.colour, job.triangle}, job.output});
  });
}

template <class Schedule>
void blend_backward(const Context& context, const BlendingBackward& job) {
  const View& result = job.grad_colour;
  with_chunk(result.dtype, result.shape[3], [&]<class Real, int Chunk>(Real, Int<Chunk>) {
    Schedule::pixels(context, job.workspace.extent,
                     Unblend<Real, Chunk>{job.workspace, job.grad_output, result});
  });
}

template <class Schedule>
void boundaries_backward(const Context& context, const BoundaryBackward& job) {
  constexpr int kWorkPerPixel = 4;
  const Extent& extent = job.workspace.extent;
  with_real_type(job.mesh.real, [&]<class Real>(Real) {
    using Colours = ImageColours<Real, 4>;
    const BoundaryGradient<Colours> gradient{job.mesh,        job.workspace,
                                             {job.colour},    job.grad_output,
                                             Real(job.boost), Real(job.most_leverage)};
    if (job.as_image) {
      return Schedule::pixels(context, extent,
                              GatherBoundaryGradient<Real>{gradient, job.gradient});
    }
    scatter_add(context,
                vertex_scatter({&job.gradient, 1}, job.write, job.mesh.real, extent, kWorkPerPixel),
                [&](std::span<const View> sums, const Adder& adder) {
                  Schedule::sparse(context, extent, &adder,
                                   ScatterBoundaryGradient<Colours>{gradient, {sums[0], adder}});
                });
  });
}

}  // namespace mipgrad::kernels
