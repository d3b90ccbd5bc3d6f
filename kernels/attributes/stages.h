#pragma once

#include "attributes/corners.h"
#include "raster/weights.h"

namespace mipgrad::kernels {

template <class Real, int Chunk, bool kSlopes>
struct Interpolate {
  Attributes<Real> attributes;
  TrianglePlane<const void> triangles;
  WeightImages<const Real> weights;
  Image<Real> values, derivatives;
  /// An empty pixel's even and odd channels are (2 column + 1) × this − `outside_start`, and the
  /// same of its row.
  Real outside_step[2], outside_start;

  MIPGRAD_INLINE void operator()(const Pixel& p) const {
    const int triangle = triangles.load(p);
    const math::Barycentrics<Real> at = weights.template load<kSlopes>(p);
    for (int first = 0; first < attributes.channels.count; first += Chunk) {
      Values<Real, Chunk> value = outside(p), slope[2] = {};
      if (CornerValues<Real, Chunk> corners; attributes.load(p.image, triangle, first, corners)) {
        value = corners.mix(at);
        MIPGRAD_UNROLL
        for (int axis = 0; axis < (kSlopes ? 2 : 0); ++axis) slope[axis] = corners.slope(at, axis);
      }
      if (values) values.store(p, first, value);
      MIPGRAD_UNROLL
      for (int axis = 0; axis < (kSlopes ? 2 : 0); ++axis)
        derivatives.store(p, first, slope[axis], axis);
    }
  }

  MIPGRAD_INLINE Values<Real, Chunk> outside(const Pixel& p) const {
    Values<Real, Chunk> result;
    MIPGRAD_UNROLL
    for (int c = 0; c < Chunk; ++c) {
      result[c] =
          Real(2 * (c % 2 == 0 ? p.column : p.row) + 1) * outside_step[c % 2] - outside_start;
    }
    return result;
  }
};

template <class RealType, int Chunk, bool kSlopes>
struct PullBackInterpolation {
  static constexpr bool kMayBePlain = !kSlopes;
  static constexpr int kChunk = Chunk;
  using Real = RealType;
  using Sums = CornerValues<Real, Chunk>;

  Attributes<Real> attributes;
  TrianglePlane<const void> triangles;
  WeightImages<const Real> weights;
  Image<const Real> of_values, of_derivatives;
  WeightImages<Real> of_weights;
  VertexSums<Real> of_attributes;

  template <class Visit>
  MIPGRAD_INLINE void layouts(Visit& visit) {
    visit(attributes.channels);
    visit(of_values.channels);
    visit(of_attributes);
  }

  MIPGRAD_INLINE int parts() const { return (attributes.channels.count + Chunk - 1) / Chunk; }
  MIPGRAD_INLINE int triangle(const Pixel& p) const { return triangles.load(p); }
  MIPGRAD_INLINE const void* ahead(const Pixel& p) const {
    return of_values ? of_values.at(p) : of_derivatives.at(p);
  }

  MIPGRAD_INLINE void add(const Pixel& p, int triangle, int part, Sums& sums) const {
    const bool wants_weights = of_weights.weights || of_weights.slopes;
    math::Barycentrics<Real> result{};
    if (triangle >= 0) {
      MixGradient<Real, Chunk> g{};
      if (of_values) g.value = of_values.template load<Chunk>(p, part * Chunk);
      MIPGRAD_UNROLL
      for (int axis = 0; axis < (kSlopes ? 2 : 0); ++axis) {
        g.slope[axis] = of_derivatives.template load<Chunk>(p, part * Chunk, axis);
      }
      if (of_attributes) sums.template add<kSlopes>(weights.template load<kSlopes>(p), g);
      CornerValues<Real, Chunk> corners;
      if (wants_weights && attributes.load(p.image, triangle, part * Chunk, corners)) {
        result = corners.template weights_gradient<kSlopes>(g);
        if (weights.weights.channels.count == 3) {
          const Real third = dot(g.value, corners.corner[2]);
          for (Real& weight : result.weight) weight += third;
        }
      }
    }
    if (wants_weights) put(p, result, part > 0);
  }

  MIPGRAD_INLINE void flush(int image, int triangle, int part, const Sums& sums, int copy) const {
    attributes.add_gradient(of_attributes, copy, image, triangle, part * Chunk, sums);
  }

  MIPGRAD_INLINE void put(const Pixel& p, math::Barycentrics<Real> g, bool adds) const {
    if (adds) {
      const math::Barycentrics<Real> held = of_weights.template load<kSlopes, true>(p);
      MIPGRAD_UNROLL
      for (int k = 0; k < 3; ++k) g.weight[k] += held.weight[k];
      MIPGRAD_UNROLL
      for (int k = 0; k < 4; ++k) g.slope[k / 2][k % 2] += held.slope[k / 2][k % 2];
    }
    if (of_weights.weights) {
      of_weights.weights.store(p, 0, Values<Real, 4>{{g.weight[0], g.weight[1], g.weight[2], 0}});
    }
    if (of_weights.slopes) of_weights.store_slopes(p, g.slope);
  }
};

/// Calls body(Real{}, Int<Chunk>{}, std::bool_constant<slopes>{}). With slopes a chunk is three
/// times the work, so it is short.
template <class Body>
void with_interpolation(const InterpolationInputs& job, bool slopes, const Body& body) {
  const ConstView& values = job.attributes.values;
  if (slopes) {
    return with_real_type(values.dtype, [&](auto real) { body(real, Int<4>{}, std::true_type{}); });
  }
  with_chunk(values.dtype, values.shape[2],
             [&](auto real, auto chunk) { body(real, chunk, std::false_type{}); });
}

template <class Schedule>
void interpolate_attributes(const Context& context, const Interpolation& job) {
  const Extent extent = Extent::of(job.triangle);
  const auto run = [&]<class Real, int Chunk, bool kSlopes>(Real, Int<Chunk>,
                                                            std::bool_constant<kSlopes>) {
    const Real outside = job.coordinates_outside ? 1 : 0;
    const Interpolate<Real, Chunk, kSlopes> stage{
        job.attributes,
        job.triangle,
        {std::optional(job.barycentrics), job.slopes},
        job.values,
        job.derivatives,
        {outside / Real(extent.width), outside / Real(extent.height)},
        outside};
    Schedule::pixels(context, extent, stage);
  };
  with_interpolation(job, job.derivatives.has_value(), run);
}

template <class Schedule>
void interpolate_attributes_backward(const Context& context, const InterpolationBackward& job) {
  const Extent extent = Extent::of(job.triangle);
  const auto scatter = [&](std::span<const View> sums, const Adder& adder) {
    const auto run = [&]<class Real, int Chunk, bool kSlopes>(Real, Int<Chunk>,
                                                              std::bool_constant<kSlopes>) {
      const PullBackInterpolation<Real, Chunk, kSlopes> stage{
          job.attributes,
          job.triangle,
          {std::optional(job.barycentrics), job.slopes},
          job.of_values,
          job.of_derivatives,
          {job.grad_barycentrics, job.grad_slopes},
          {take_sums(job.grad_attributes, sums), adder}};
      Schedule::runs(context, extent, job.grad_attributes ? adder : free_tasks(context), stage);
    };
    with_interpolation(job, job.of_derivatives.has_value(), run);
  };
  const std::vector<View> targets = present({job.grad_attributes});
  scatter_add(context, vertex_scatter(targets, job.write, job.attributes.values.dtype, extent),
              scatter);
}

}  // namespace mipgrad::kernels
