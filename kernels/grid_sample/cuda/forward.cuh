// What the two kernels of grid_sample's forward on CUDA share.
#pragma once

#include "grid_sample/cuda/job.cuh"

namespace mipgrad::cuda {

/// Returns false, having done nothing, if the job gains nothing from boxes.
bool grid_sample_boxed(const Context& context, const kernels::GridSampling& job,
                       const View& output);

template <class V, class Stencil, class Read>
__device__ __forceinline__ typename V::Values weighted_sum(const Stencil& stencil,
                                                           const Read& read) {
  using Real = typename V::Real;
  typename V::Values sums = {};
  stencil.read_rows(read,
                    [&](int number, const auto& texels, const math::TexelWeight<Real>& weight) {
#pragma unroll
                      for (int k = 0; k < V::kSize; ++k) {
                        Real row = 0;
#pragma unroll
                        for (int i = 0; i < V::kWidth; ++i)
                          add_term(row, i, stencil.axes[0].weight[i] * texels[i][k]);
                        add_term(sums[k], number, weight.value * row);
                      }
                    });
  return sums;
}

template <class V, class T>
__device__ __forceinline__ void store_group(const PerPoint<T>& output, T* target, int count,
                                            const typename V::Values& sums) {
  if (V::kHasQuads && output.packed) return kernels::store_packed(target, sums);
#pragma unroll
  for (int k = 0; k < V::kSize; ++k, target = shifted(target, output.channel)) {
    if (V::Group::has(k, count)) *target = math::narrow<T>(sums[k]);
  }
}

/// Reads a point's texels straight from the input.
template <class V, class T>
__device__ __forceinline__ typename V::Values sample_group(const Strided<const T>& input,
                                                           const T* plane, int count,
                                                           const typename V::Stencil& stencil) {
  return weighted_sum<V>(stencil, stencil.template reader<typename V::Group>(input, plane, count));
}

}  // namespace mipgrad::cuda
