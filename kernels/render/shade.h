// Attributes straight from the triangles to an antialiased image, and back: no image of weights
// or of unblended colours is ever stored.
#pragma once

#include "attributes/corners.h"
#include "render/render.h"
#include "render/steps.h"

namespace mipgrad::kernels {

template <class Real>
struct SurfaceSums {
  VertexSums<Real> positions, attributes;

  SurfaceSums(const ShadingBackward& job, std::span<const View> sums, const Adder& adder)
      : positions(take_sums(job.grad_positions, sums), adder),
        attributes(take_sums(job.grad_attributes, sums), adder) {}

  template <class Visit>
  MIPGRAD_INLINE void layouts(Visit& visit) {
    visit(positions);
    visit(attributes);
  }
};

/// A Shader: see steps.h.
template <class RealType, int Chunk>
struct AttributeShader {
  static constexpr bool kMayBePlain = Chunk % 4 == 0;
  using Real = RealType;
  using Point = math::ScreenPoint<Real>;
  static constexpr int kChunk = Chunk;

  /// The gradient of one triangle.
  struct Gradient {
    math::Triangle<Real> corners;
    CornerValues<Real, Chunk> values;
  };

  MeshJob mesh;
  Attributes<Real> attributes;

  AttributeShader(const Surface& surface) : mesh(surface.mesh), attributes(surface.attributes) {}

  template <class Visit>
  MIPGRAD_INLINE void layouts(Visit& visit) {
    visit(attributes.channels);
  }

  MIPGRAD_INLINE bool load(int image, int triangle, int first, math::Triangle<Real>& corners,
                           CornerValues<Real, Chunk>& values) const {
    return MeshInImage<Real>{mesh.in(VertexSpace::clip), image}.load(triangle, corners) &&
           attributes.load(image, triangle, first, values);
  }

  MIPGRAD_INLINE Values<Real, Chunk> shade(int image, int triangle, const Point& point,
                                           int first) const {
    math::Triangle<Real> corners;
    CornerValues<Real, Chunk> values;
    if (!load(image, triangle, first, corners, values)) return {};
    return with_alpha(values.mix(math::BarycentricFrame(corners, point).inside()), first,
                      attributes.channels.count);
  }

  template <bool kSlopes>
  MIPGRAD_INLINE void add(int image, int triangle, const Point& point, int first,
                          const MixGradient<Real, Chunk>& g, Gradient& gradient) const {
    math::Triangle<Real> corners;
    CornerValues<Real, Chunk> values;
    if (!load(image, triangle, first, corners, values)) return;
    const math::BarycentricFrame frame(corners, point);
    gradient.values.template add<kSlopes>(frame.inside(), g);
    frame.template pull_back<kSlopes>(values.template weights_gradient<kSlopes>(g),
                                      gradient.corners);
  }

  MIPGRAD_INLINE void flush(int image, int triangle, int first, const Gradient& gradient,
                            const SurfaceSums<Real>& sums, int copy) const {
    if (sums.positions)
      sums.positions.add_positions(copy, mesh.in(VertexSpace::clip), image, triangle,
                                   gradient.corners);
    attributes.add_gradient(sums.attributes, copy, image, triangle, first, gradient.values);
  }

  MIPGRAD_INLINE void pull_back(int image, int triangle, const Point& point, int first,
                                const Values<Real, Chunk>& g, const SurfaceSums<Real>& sums,
                                int copy) const {
    Gradient gradient{};
    add<false>(image, triangle, point, first, {g, {}}, gradient);
    flush(image, triangle, first, gradient, sums, copy);
  }
};

template <class Shader>
struct ShadePixels {
  using Real = typename Shader::Real;
  static constexpr int kChunk = Shader::kChunk;
  static constexpr bool kMayBePlain = true;

  ShadedColours<Shader> colours;
  Image<Real> output;

  template <class Visit>
  MIPGRAD_INLINE void layouts(Visit& visit) {
    colours.layouts(visit);
    visit(output.channels);
  }

  MIPGRAD_INLINE void operator()(const Pixel& p) const {
    for (int first = 0; first < output.channels.count; first += Shader::kChunk) {
      output.store(p, first, colours.load(p, first));
    }
  }
};

/// Over ShadePixels' result. Apart from it, blending doesn't take its registers.
template <class Colours>
struct BlendAtBoundaries {
  using Real = typename Colours::Real;
  static constexpr int kChunk = Colours::kChunk;
  static constexpr bool kMayBePlain = true;
  static constexpr int kWarps = 20;

  Blend<Colours> blend;

  template <class Visit>
  MIPGRAD_INLINE void layouts(Visit& visit) {
    blend.colours.layouts(visit);
    visit(blend.output.channels);
  }

  /// Without a branch, so that a GPU's loads for several pixels overlap.
  MIPGRAD_INLINE unsigned select(const Pixel& p) const {
    return Sides::of(blend.boundaries.flags_around(p), true).taking != 0 ? 1 : 0;
  }
  MIPGRAD_INLINE void operator()(const Pixel& p, int, int) const { blend(p); }
};

/// Incoming has kSlopes, at(pixel), and load<Chunk>(pixel, first channel), which gives a
/// MixGradient.
template <class Shader, class Incoming>
struct PullBackShading {
  static constexpr bool kMayBePlain = Shader::kMayBePlain;
  using Real = typename Shader::Real;
  using Sums = typename Shader::Gradient;
  static constexpr int kChunk = Shader::kChunk;

  Shader shader;
  Plane<const int> triangles;
  Incoming incoming;
  SurfaceSums<Real> targets;

  template <class Visit>
  MIPGRAD_INLINE void layouts(Visit& visit) {
    shader.layouts(visit);
    visit(incoming.grad_output.channels);
    targets.layouts(visit);
  }

  MIPGRAD_INLINE int parts() const {
    return (shader.attributes.channels.count + kChunk - 1) / kChunk;
  }
  MIPGRAD_INLINE int triangle(const Pixel& p) const { return *triangles.at(p); }
  MIPGRAD_INLINE const void* ahead(const Pixel& p) const { return incoming.at(p); }

  MIPGRAD_INLINE void add(const Pixel& p, int triangle, int part, Sums& sums) const {
    if (triangle < 0) return;
    shader.template add<Incoming::kSlopes>(
        p.image, triangle, shader.mesh.viewport.template centre<Real>(p.column, p.row),
        part * kChunk, incoming.template load<kChunk>(p, part * kChunk), sums);
  }

  MIPGRAD_INLINE void flush(int image, int triangle, int part, const Sums& sums, int copy) const {
    shader.flush(image, triangle, part * kChunk, sums, targets, copy);
  }
};

template <class Real>
struct ThroughBlend {
  static constexpr bool kSlopes = false;

  Boundaries<Real> boundaries;
  Image<const Real> grad_output;

  MIPGRAD_INLINE const Real* at(const Pixel& p) const { return grad_output.at(p); }

  template <int Chunk>
  MIPGRAD_INLINE MixGradient<Real, Chunk> load(const Pixel& p, int first) const {
    return {unblended_gradient<Chunk>(boundaries, grad_output, p, first), {}};
  }
};

template <class Shader>
ShadedColours<Shader> colours_of(const Surface& surface, const Shader& shader) {
  return {shader, surface.triangle, surface.mesh.viewport};
}

/// Sums the gradients of the positions and attributes: inside triangles by `interior` from
/// `incoming`, and at boundaries and thin parts by `shader`.
template <class Schedule, class Shader, class Interior, class Incoming>
void pull_back_surface(const Context& context, const ShadingBackward& job, const Shader& shader,
                       const Interior& interior, const Incoming& incoming) {
  using Real = typename Shader::Real;
  const Surface& surface = job.surface;
  const Boundaries<Real> boundaries(surface.workspace);
  const Extent& extent = boundaries.extent;
  const ShadedColours<Shader> colours = colours_of(surface, shader);
  const auto scatter = [&](std::span<const View> views, const Adder& adder) {
    const SurfaceSums<Real> sums(job, views, adder);
    Schedule::runs(context, extent, adder,
                   PullBackShading<Interior, Incoming>{interior, surface.triangle, incoming, sums});
    if (sums.positions) {
      Schedule::sparse(context, extent, &adder,
                       ScatterBoundaryGradient<ShadedColours<Shader>>{
                           {surface.mesh, boundaries, colours, job.grad_image}, sums.positions});
    }
    Schedule::listed(context, boundaries.thin.room, &adder,
                     PullBackThinParts<Shader, SurfaceSums<Real>>{
                         surface.mesh, boundaries, colours, job.grad_image, sums, sums.positions});
  };
  const std::vector<View> targets = present({job.grad_positions, job.grad_attributes});
  scatter_add(context, vertex_scatter(targets, job.write, surface.mesh.real, extent), scatter);
}

template <class Schedule>
void shade(const Context& context, const Shading& job) {
  with_chunk(job.image.dtype, job.image.shape[3], [&]<class Real, int Chunk>(Real, Int<Chunk>) {
    using Shader = AttributeShader<Real, Chunk>;
    const Boundaries<Real> boundaries(job.surface.workspace);
    const ShadedColours<Shader> colours = colours_of(job.surface, Shader(job.surface));
    Schedule::pixels(context, boundaries.extent, ShadePixels<Shader>{colours, job.image});
    Schedule::sparse(context, boundaries.extent, nullptr,
                     BlendAtBoundaries<ShadedColours<Shader>>{{boundaries, colours, job.image}});
    Schedule::listed(context, boundaries.thin.room, nullptr,
                     AddThinParts<Shader>{boundaries, colours, job.image});
  });
}

template <class Schedule>
void shade_backward(const Context& context, const ShadingBackward& job) {
  const ConstView& incoming = job.grad_image;
  with_chunk(incoming.dtype, incoming.shape[3], [&]<class Real, int Chunk>(Real, Int<Chunk>) {
    const AttributeShader<Real, Chunk> shader(job.surface);
    pull_back_surface<Schedule>(context, job, shader, shader,
                                ThroughBlend<Real>{job.surface.workspace, incoming});
  });
}

}  // namespace mipgrad::kernels
