// Every view is valid, is not empty, and has the mesh's real type unless it holds triangles.
#pragma once

#include "raster/schedule.h"
#include "rasterize/drawing.h"

namespace mipgrad::kernels {

struct FragmentViews {
  std::optional<View> triangle, barycentrics, depth, derivatives;
};

struct Rasterization {
  Drawing drawing;
  std::span<const TriangleSpan> ranges;  ///< On the host: one for each image, or none.
  PeeledLayer behind;
  FragmentViews fragments;
};

struct Location {
  MeshJob mesh;
  ConstView triangle;
  FragmentViews fragments;  ///< Without a triangle.
};

struct RasterizationBackward {
  MeshJob mesh;
  ConstView triangle;
  std::optional<ConstView> of_barycentrics, of_depth, of_derivatives;
  View grad_positions;
  Write write;
};

struct Wireframe {
  Drawing drawing;
  ConstView edges;  ///< (1 or N, T), int32.
  FragmentViews fragments;
};

}  // namespace mipgrad::kernels

#define MIPGRAD_FRAGMENT_KERNELS(X) \
  X(draw_wireframe, Wireframe)      \
  X(locate_pixels, Location)        \
  X(rasterize_backward, RasterizationBackward)

MIPGRAD_FRAGMENT_KERNELS(MIPGRAD_DECLARE_SCHEDULED)
MIPGRAD_DECLARE_SCHEDULED(rasterize, Rasterization)
