// grid_sample's backward: a point's share of the input's gradient that goes to global memory.
#pragma once

#include "grid_sample/cuda/job.cuh"

namespace mipgrad::cuda {

/// With float atomics.
template <class V, class Real = typename V::Real>
__device__ __forceinline__ void scatter(const Strided<Real>& target, Real* plane, int count,
                                        const typename V::Stencil& stencil,
                                        typename V::Values gradient) {
  constexpr int kAtOnce = V::kHasPlanes ? 1 : V::kSize;
  const math::AxisStencil<V::kWidth, Real>& across = stencil.axes[0];
#pragma unroll 1
  for (int done = 0; done < count; done += kAtOnce, plane = shifted(plane, target.channel)) {
    math::Values<Real, kAtOnce> own;
#pragma unroll
    for (int k = 0; k < kAtOnce; ++k) own[k] = gradient[k];
    stencil.for_each_row([&](int k, int j, const math::TexelWeight<Real>& weight) {
      if (!stencil.has_row(k, j)) return;
      Real* const row = stencil.row(target, plane, k, j);
      const auto share = times(weight.value, own);
      if constexpr (V::kHasPlanes && V::kWidth == 2) {  // Neighbours may share one request.
        Real* const left = stepped(row, across.index[0], target.pixel);
        if (across.index[0] != math::kOutside && across.index[1] == across.index[0] + 1 &&
            target.pixel == sizeof(Real) && kernels::is_aligned<2>(left)) {
          return add_atomically(
              left, times(share[0], math::Values<Real, 2>{{across.weight[0], across.weight[1]}}));
        }
      }
#pragma unroll
      for (int i = 0; i < V::kWidth; ++i) {
        if (across.index[i] == math::kOutside) continue;
        add_atomically(stepped(row, across.index[i], target.pixel), times(across.weight[i], share));
      }
    });
    gradient[0] = gradient[1], gradient[1] = gradient[V::kSize - 1];
  }
}

/// Calls visit(sums, weight) for each texel. The loop stays rolled, to spare the kernel's
/// registers.
template <class V, class Real, class Visit>
__device__ __forceinline__ void visit_sums(const Strided<Real>& target, Real* plane,
                                           typename V::Stencil stencil, const Visit& visit) {
  constexpr int kWidth = V::kWidth;
#pragma unroll 1
  for (int texel = 1; texel <= (V::kDimensions == 3 ? kWidth : 1) * kWidth * kWidth; ++texel) {
    Real weight = 1;
#pragma unroll
    for (int a = 0; a < V::kDimensions; ++a) weight *= stencil.axes[a].weight[0];
    const int x = stencil.axes[0].index[0];
    if (stencil.has_row(0, 0) && x != math::kOutside)
      visit(stepped(stencil.row(target, plane, 0, 0), x, target.pixel), weight);
#pragma unroll
    for (int a = 0, period = 1; a < V::kDimensions; ++a, period *= kWidth) {
      if (texel % period == 0) rotate(stencil.axes[a]);
    }
  }
}

/// To one texel, in either pass of exact sums. Channels that don't exist have gradients of 0.
template <class Real, int Size>
__device__ __forceinline__ void add_exactly(const ExactSums& exact, Real* texel,
                                            std::int64_t stride, Real weight,
                                            const math::Values<Real, Size>& gradient) {
  if constexpr (Size == 4) {
    if (exact.pass == SumPass::survey) return exact.note(texel, largest_finite(gradient));
    exact.add(texel, times(weight, gradient), exact.scale(texel));
  } else {
#pragma unroll
    for (int k = 0; k < Size; ++k) exact.take(shifted(texel, k * stride), weight, gradient[k]);
  }
}

}  // namespace mipgrad::cuda
