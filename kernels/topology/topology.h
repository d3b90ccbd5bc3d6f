// Which half-edge meets which, in the form that Adjacency reads.
//
// Where more than two share an edge, the lowest meets the next lowest and the rest meet the lowest,
// so the result is the same on every run. A triangle that repeats another is not its neighbour.
#pragma once

#include "raster/mesh.h"

namespace mipgrad::kernels {

/// Joins the half-edges whose ends have the same indices. The triangles are the first image's.
void join_by_index(const Context& context, const Triangles& triangles, int* by_index);

/// Joins those that `by_index` leaves as borders, where their ends have the same positions in the
/// first image.
void join_by_position(const Context& context, const MeshJob& mesh, const int* by_index,
                      int* by_position);

}  // namespace mipgrad::kernels
