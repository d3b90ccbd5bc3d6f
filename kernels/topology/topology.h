// Which half-edge meets which, in the form that Adjacency reads.
//
// Where more than two share an edge, the lowest meets the next lowest and the rest meet the lowest,
// so the result is the same on every run. A triangle that repeats another is not its neighbour.
#pragma once

#include "raster/mesh.h"
#include "raster/schedule.h"

namespace mipgrad::kernels {

/// Joins the half-edges whose ends have the same indices. The triangles are the first image's.
struct IndexJoin {
  Triangles triangles;
  int* by_index;  ///< One more follows the half-edges' entries, which is 0 if none is a border.
};

/// Joins those that `by_index` leaves as borders, where their ends have the same positions in the
/// first image.
struct PositionJoin {
  MeshJob mesh;
  const int* by_index;
  int* by_position;
};

}  // namespace mipgrad::kernels

#define MIPGRAD_TOPOLOGY_KERNELS(X) \
  X(join_by_index, IndexJoin)       \
  X(join_by_position, PositionJoin)

MIPGRAD_TOPOLOGY_KERNELS(MIPGRAD_DECLARE_SCHEDULED)
