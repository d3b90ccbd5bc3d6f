// Sampling that the tuned kernels leave out: cube maps, volumes, and derivatives along given
// directions.
#pragma once

#include <mipgrad/context.h>
#include <mipgrad/levels.h>
#include <mipgrad/math/options.h>

#include "grid_sample/grid_sample.h"
#include "scatter_add/scatter_add.h"

namespace mipgrad::kernels {

/// How coordinates lead to texels: as in sample() on a plane, a cube or a volume, or as in
/// grid_sample().
enum class Geometry : std::uint8_t { plane, cube, volume, grid };

/// Up to three dense arrays of per-sample numbers, such as uv, jacobian and lod_bias. Null is
/// zeros.
template <class Void>
struct CoordinateArrays {
  Void* data[3] = {};
};

/// Per-sample data is dense and has the arithmetic type, and nothing is empty.
struct GeneralJob {
  Geometry geometry;
  /// (images, slices, H, W, C). Slices are a cube's faces or a volume's planes. For orders above 0,
  /// they too have the arithmetic type.
  Levels levels;
  int dimensions;  ///< Of one point: 2 or 3.
  std::int64_t images, samples_per_image;
  SampleOptions options;
  GridRule grid;
  const std::uint8_t* mask;
  CoordinateArrays<const void> coordinates;
  /// The output is differentiated along the first `order` of these.
  CoordinateArrays<const void> directions[2];
  int order;
  /// On CUDA, the samples to take if not all: see sample/leftovers.h.
  const unsigned* leftovers = nullptr;
};

struct GeneralGradientJob {
  const void* grad_output;
  CoordinateArrays<void> coordinates;  ///< Overwritten, unless null.
  std::span<const View> levels = {};   ///< The sums: none, or one per level.
  Adder adder = {};
};

/// For order 0.
void sample_cube(const Context& context, const GeneralJob& job, void* output);
void sample_cube_backward(const Context& context, const GeneralJob& job,
                          const GeneralGradientJob& gradients);
void sample_volume(const Context& context, const GeneralJob& job, void* output);
void sample_volume_backward(const Context& context, const GeneralJob& job,
                            const GeneralGradientJob& gradients);

/// For orders 1 and 2. Give it either `output` or `gradients`.
void sample_derivative(const Context& context, const GeneralJob& job, void* output,
                       const GeneralGradientJob* gradients);

}  // namespace mipgrad::kernels
