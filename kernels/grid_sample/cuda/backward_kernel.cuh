// grid_sample's backward on CUDA. It is slow to compile, so each storage type has its own file.
#pragma once

#include "grid_sample/cuda/box.cuh"
#include "grid_sample/cuda/fixed_point.cuh"
#include "grid_sample/cuda/scatter.cuh"
#include "grid_sample/cuda/slopes.cuh"

namespace mipgrad::cuda {

template <class T>
struct GridGradients {
  PerPoint<const T> output;
  Strided<RealOf<T>> input = {};  ///< Without data if it isn't wanted.
  GridVolume<T, void> grid = {};  ///< Likewise.
  std::int64_t output_step = 0, grid_step = 0;
  Write grid_write;
  bool packs_input_rows = false;
  ExactSums exact;
  kernels::Spills spills;
};

/// Room for a tile's box under a moderate turn or scale.
template <class V>
constexpr int kSlots = V::kDimensions == 2 ? (V::kHasQuads ? 512 : 640)
                                           : (V::kHasQuads ? 760 : 1376);

template <class V, class T = typename V::T>
struct BackwardThread {
  using Real = typename V::Real;
  using Values = typename V::Values;
  using Group = typename V::Group;

  const TiledJob<V>& job;
  const GridGradients<T>& gradients;
  ThreadPoints<V> points;
  PointSlopes<V> slopes = {};
  /// The steps that are done, and those of them with a gradient that FixedPoint can't hold.
  unsigned boxed = 0, unfinished = 0;

  __device__ __forceinline__ bool scatters() const { return gradients.input.data != nullptr; }
  __device__ __forceinline__ bool has_slopes() const {
    return V::kWidth > 1 && gradients.grid.data != nullptr;
  }

  /// Calls body(planes of the input and its gradient, the first point's gradient, count of
  /// channels).
  template <class Body>
  __device__ __forceinline__ void for_each_turn(const Body& body) const {
    const T* const image = job.input.plane(points.first.n, 0);
    Real* const sums = gradients.input.plane(points.first.n, 0);
    const T* const incoming = gradients.output.at(points.first);
    points.for_each_turn(job, [&](unsigned c, int count) {
      body(shifted(image, c * job.input.channel), shifted(sums, c * gradients.input.channel),
           shifted(incoming, c * gradients.output.channel), count);
    });
  }

  __device__ __forceinline__ typename Group::Stored load_gradient(const T* source,
                                                                  int count) const {
    const std::int64_t stride = gradients.output.channel;
    return V::kHasQuads && gradients.output.packed ? Group::load(source)
                                                   : Group::gather(source, count, stride);
  }

  /// The fast path.
  __device__ __forceinline__ void take_boxed(int* words) {
    const WarpBox<V, kSlots<V>> box(words, job, points);
    if (box.is_empty()) return;
    boxed = box.held();
    for_each_turn([&](const T* plane, float* sums, const T* source, int count) {
      const unsigned held = V::kHasQuads && count == 0 ? 0 : boxed;
      typename Group::Stored stored[kSteps] = {};  // Widening one would wait for it.
#pragma unroll
      for (int step = 0; step < kSteps; ++step, source = shifted(source, gradients.output_step)) {
        if (held >> step & 1) stored[step] = load_gradient(source, count);
      }
      if (has_slopes()) box.fetch(plane, count);
      Values gradient[kSteps];
#pragma unroll
      for (int step = 0; step < kSteps; ++step) gradient[step] = Group::widened(stored[step]);
      if (has_slopes()) {
#pragma unroll
        for (int step = 0; step < kSteps; ++step) {
          const auto own =
              slopes_at<V>(boxed_stencil(points, step), box.reader(step), gradient[step]);
          if (held >> step & 1) slopes.add(step, own);
        }
      }
      if (scatters()) sum_in(box, gradient, sums, count);
    });
    if (points.has_unit_slopes()) return;
#pragma unroll
    for (int i = 0; i < slopes.kCount; ++i)
      slopes.sums[i] *= points.slope(i / V::kDimensions, i % V::kDimensions);
  }

  /// Of the warp's gradients. NaN is the largest of all.
  __device__ __forceinline__ static float largest_of(const Values (&gradient)[kSteps]) {
    int bits = 0;
#pragma unroll
    for (int i = 0; i < kSteps * V::kSize; ++i)
      bits = math::max(bits, math::bit_cast<int>(gradient[i / V::kSize][i % V::kSize]) & INT_MAX);
    return math::bit_cast<float>(most_in_warp(bits));
  }

  __device__ __forceinline__ void set_aside_odd(Values (&gradient)[kSteps]) {
#pragma unroll
    for (int i = 0; i < kSteps * V::kSize; ++i) {
      float& value = gradient[i / V::kSize][i % V::kSize];
      if (value != 0 && !FixedPoint::can_hold(value)) value = 0, unfinished |= 1 << i / V::kSize;
    }
  }

  /// In rounds, each for the gradients within 2¹³ of the largest that is `left`. One is usual.
  __device__ __forceinline__ void sum_in(const WarpBox<V, kSlots<V>>& box, Values (&left)[kSteps],
                                         float* sums, int count) {
    const ExactSums& exact = gradients.exact;
    const bool packed = gradients.packs_input_rows;
#pragma unroll 1
    for (;;) {
      const float largest = largest_of(left);
      if (largest == 0) return;
      if (!FixedPoint::can_hold(largest)) {
        set_aside_odd(left);
        continue;
      }
      if (exact.pass == SumPass::survey) {  // The largest gradient may reach any of the box.
        set_aside_odd(left);
        return box.for_each_item(gradients.input, sums, count, packed,
                                 [&](int, int, float* target, bool exists, auto) {
                                   if (exists) exact.note(target, largest);
                                 });
      }
      const FixedPoint scale(largest);
      box.clear();
#pragma unroll
      for (int step = 0; step < kSteps; ++step) {
        Values units;
        bool any = false;
#pragma unroll
        for (int k = 0; k < V::kSize; ++k) any |= (units[k] = scale.take(left[step][k])) != 0;
        if (any) box.add(step, boxed_stencil(points, step), units, count);
      }
      const auto flush = [&](const auto& add) {
        box.flush(gradients.input, sums, count, packed, scale.unit, add);
      };
      if (exact.pass == SumPass::floating) {
        flush([](float* target, const auto& values) { add_atomically(target, values); });
      } else {
        flush([&](float* target, const auto& values) {
          exact.add(target, values, exact.scale(target));
        });
      }
    }
  }

  /// Whatever is left of a point, straight from and to global memory. See spills.h for `relieves`.
  __device__ __forceinline__ void take_any(int step, bool relieves) {
    const typename V::Stencil stencil = points.stencil(job, step);
    const bool was_boxed = boxed >> step & 1;
    for_each_turn([&](const T* plane, Real* sums, const T* source, int count) {
      if (count == 0) return;
      const Values gradient =
          Group::widened(load_gradient(shifted(source, step * gradients.output_step), count));
      if (has_slopes() && !was_boxed) {
        slopes.add(step,
                   slopes_at<V>(stencil, stencil.template reader<Group>(job.input, plane, count),
                                gradient));
      }
      if (!scatters()) return;
      Values left;
      bool any = false;
#pragma unroll
      for (int k = 0; k < V::kSize; ++k) {
        left[k] = was_boxed && FixedPoint::can_hold(gradient[k]) ? 0 : gradient[k];
        any |= left[k] != 0;
      }
      const bool is_exact = gradients.exact.pass != SumPass::floating;
      if (any && !is_exact) scatter<V>(gradients.input, sums, count, stencil, left);
      if (is_exact ? !any : !relieves) return;
      const std::int64_t stride = gradients.input.channel;
      visit_sums<V>(gradients.input, sums, stencil, [&](Real* texel, Real weight) {
        if (is_exact) return add_exactly(gradients.exact, texel, stride, weight, left);
        gradients.spills.relieve(texel, times(weight, gradient), count,
                                 stride / std::int64_t{sizeof(Real)});
      });
    });
  }
};

/// This caps the registers, of which nvcc takes too many.
template <class V>
constexpr int kResidentGridBlocks = sizeof(typename V::T) == 8 ? 2
                                    : V::kIsHeavy              ? 4
                                    : V::kHasTriples           ? 6
                                                               : 5;

template <class V, class T = typename V::T>
__global__ void __launch_bounds__(kGridThreads, kResidentGridBlocks<V>)
    grid_sample_backward_kernel(const __grid_constant__ TiledJob<V> job,
                                const __grid_constant__ GridGradients<T> gradients,
                                const __grid_constant__ VolumeWalk blocks) {
  using Real = typename V::Real;
  __shared__ __align__(16) int memory[kGridWarps][V::kSize * kSlots<V>];
  int* const words = memory[threadIdx.x / kWarpSize];
  BackwardThread<V> thread{job, gradients, {job, blocks}};
  // float64 is for checking, and fixed point would spoil that.
  if constexpr (std::is_same_v<Real, float>) thread.take_boxed(words);

  const unsigned all = thread.points.reading(), direct = all & ~thread.boxed;
  // Its box makes a tile one term.
  const unsigned terms = __any_sync(kFullWarp, direct) ? kSteps * kWarpSize >> job.lane_bits() : 1;
  const bool relieves =
      gradients.spills.picks_block(blockIdx.x * kGridWarps + job.tiles.tile_in_block(), terms);
  for_each_step(relieves ? all : direct | thread.unfinished,
                [&](int step) { thread.take_any(step, relieves); });

  if (!thread.has_slopes()) return;
  thread.slopes.total(job, reinterpret_cast<Real*>(words), sizeof(memory[0]) / sizeof(Real));
  if (thread.points.lane == 0 && job.tiles.share() == 0)
    thread.slopes.store(job, gradients.grid, gradients.grid_step, gradients.grid_write,
                        thread.points);
}

template <class T>
void grid_sample_backward_as(const Context& context, const kernels::GridSamplingBackward& job) {
  const Grouping grouping = grouping_of(job.input);
  const bool agree = !job.grad_input || grouping_of(*job.grad_input) == grouping;
  with_grid_variant<T, true>(job, agree ? grouping : Grouping::planes, [&]<class V>(V) {
    const TiledJob<V> work(job);
    GridGradients<T> gradients{.output = {job.grad_output, V::kSize},
                               .grid_write = job.grid_write,
                               .exact = job.exact,
                               .spills = job.spills};
    if (job.grad_input) {
      gradients.input = *job.grad_input;
      gradients.packs_input_rows = packs_items(*job.grad_input, V::kGrouping);
    }
    if (job.grad_grid) gradients.grid = GridVolume<T, void>(*job.grad_grid);
    gradients.output_step = work.tiles.step_in(gradients.output);
    gradients.grid_step = work.tiles.step_in(gradients.grid);
    work.launch_tiles([&](const LaunchShape& shape, const VolumeWalk& blocks) {
      launch(context, grid_sample_backward_kernel<V>, shape, work, gradients, blocks);
    });
  });
}

}  // namespace mipgrad::cuda
