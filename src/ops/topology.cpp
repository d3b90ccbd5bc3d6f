#include "topology/topology.h"

#include <mipgrad/antialias.h>

#include <climits>

#include "meshes.h"

namespace mipgrad {

Shape topology_shape(std::int64_t triangles) { return {3 * triangles + 1}; }

void find_topology(const Context& context, const ConstView& triangles, const View& topology) {
  const ops::Check check("find_topology");
  ops::check_triangles(check, "triangles", triangles);
  ops::check_topology(check, topology, triangles);
  const ops::StagedTriangles staged(context, triangles);
  const kernels::IndexJoin job{staged.indexing(INT_MAX), topology.as<int>()};
  MIPGRAD_ON_DEVICE(join_by_index, context, job);
}

}  // namespace mipgrad
