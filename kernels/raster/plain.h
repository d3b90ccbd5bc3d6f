// Stages read any layout, at a cost in instructions. On a GPU, the usual layout gets a kernel of
// its own, in which the compiler knows it.
//
// Such a stage has Real, kChunk, kMayBePlain and layouts(visit), which visits each of its Channels,
// VertexSums and MeshJob.
#pragma once

#include "raster/mesh.h"

namespace mipgrad::kernels {

/// Whether channels are whole, aligned chunks, sums are floating point, and space is clip space.
struct IsPlain {
  int chunk;
  bool result = true;

  MIPGRAD_INLINE void operator()(const Channels& channels) {
    result = result && (channels.count == 0 || (channels.in_quads && channels.count % chunk == 0));
  }
  template <class Real>
  MIPGRAD_INLINE void operator()(const VertexSums<Real>& sums) {
    result = result && sums.adder.exact.pass == SumPass::floating && sums.width % 4 == 0;
  }
  MIPGRAD_INLINE void operator()(const MeshJob& mesh) {
    result = result && mesh.viewport.space == VertexSpace::clip;
  }
};

struct AssumePlain {
  MIPGRAD_INLINE void operator()(Channels& channels) const {
    channels.in_quads = channels.in_chunks = true;
  }
  template <class Real>
  MIPGRAD_INLINE void operator()(VertexSums<Real>& sums) const {
    sums.adder.exact.pass = SumPass::floating;
    sums.in_chunks = true;
  }
  MIPGRAD_INLINE void operator()(MeshJob& mesh) const { mesh.viewport.space = VertexSpace::clip; }
};

template <class Stage>
concept MayBePlain = std::is_same_v<typename Stage::Real, float> && Stage::kMayBePlain;

}  // namespace mipgrad::kernels
