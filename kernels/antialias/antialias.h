// Every view is valid, is not empty, and has the mesh's real type unless it holds triangles.
#pragma once

#include "raster/mesh.h"
#include "raster/schedule.h"

namespace mipgrad::kernels {

/// What a forward finds and its backward needs. Only a byte for each pixel is always touched.
struct Workspace {
  void* memory;
  Extent extent;
  bool has_thin_parts;

  /// Room for thin parts, with so much to spare that small images never run short.
  static constexpr std::int64_t kSpareSamples = 1 << 19;
  static constexpr std::int64_t samples(std::int64_t pixels) { return pixels + kSpareSamples; }

  /// In 4-byte words, and linear in `pixels`. Boundaries lays them out.
  static constexpr std::int64_t words(std::int64_t pixels, DType real, bool thin_parts) {
    const std::int64_t each = 5 + 2 * static_cast<std::int64_t>(size_of(real) / 4);
    return each * (pixels + (thin_parts ? samples(pixels) : 0)) + 2;
  }
};

struct BoundarySearch {
  MeshJob mesh;
  ConstView triangle;
  Workspace workspace;
};

/// With `triangle`, empty pixels are 0, and a channel after those of `colour` is 1 elsewhere.
struct Blending {
  Workspace workspace;
  ConstView colour;
  std::optional<ConstView> triangle;
  View output;
};

struct BlendingBackward {
  Workspace workspace;
  ConstView grad_output;
  View grad_colour;  ///< Overwritten.
};

struct BoundaryBackward {
  MeshJob mesh;
  Workspace workspace;
  ConstView colour, grad_output;
  /// Either the positions' gradient, or an image of it: each boundary's, summed over its vertices,
  /// in the pixel on its side. An image is overwritten.
  View gradient;
  bool as_image;
  Write write;
  double boost, most_leverage;
};

}  // namespace mipgrad::kernels

#define MIPGRAD_ANTIALIAS_KERNELS(X)  \
  X(find_boundaries, BoundarySearch)  \
  X(blend, Blending)                  \
  X(blend_backward, BlendingBackward) \
  X(boundaries_backward, BoundaryBackward)

MIPGRAD_ANTIALIAS_KERNELS(MIPGRAD_DECLARE_SCHEDULED)
