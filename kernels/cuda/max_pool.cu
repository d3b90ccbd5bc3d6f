// Max pooling. The backward gathers, so it needs no atomics and no clearing.
#include <numeric>

#include "common/dispatch.h"
#include "common/operators.h"
#include "cuda/volume_walk.cuh"

namespace mipgrad::cuda {
namespace {

using kernels::MaxPooling;

/// Windows that one thread takes, one under the other: they share their columns and cache lines.
constexpr int kWindowsPerThread = 4;

/// With a `Side`, no window is larger than Side × Side, and the loops unroll. A smaller one reads
/// its last tap again, which changes nothing. Side = 0 takes any window.
template <class T, int Side>
__global__ void __launch_bounds__(kBlockThreads)
    max_pool_kernel(const __grid_constant__ MaxPooling pool,
                    const __grid_constant__ Volume<const T> input,
                    const __grid_constant__ Volume<T> output,
                    const __grid_constant__ Volume<std::int64_t> indices,
                    const __grid_constant__ VolumeWalk threads) {
  using Real = RealOf<T>;
  if (thread_number() >= threads.count) return;
  Voxel at = threads[thread_number()];
  at.y *= kWindowsPerThread;
  const T* const plane = input.at({at.n, at.c, 0, 0, 0});
  const math::Taps columns = pool.columns.taps(at.x);
  const auto tap = [](const math::Taps& taps, int k, int dilation) {
    return taps.first + math::max(math::min(k, taps.count - 1), 0) * dilation;
  };

  // Found first, so that no branch stands between the loads.
  math::Taps rows[kWindowsPerThread];
#pragma unroll
  for (int r = 0; r < kWindowsPerThread; ++r) {
    rows[r] = pool.rows.taps(math::min(at.y + r, output.size.y - 1));
  }
  Real best[kWindowsPerThread];
  unsigned winner[kWindowsPerThread];
#pragma unroll
  for (int r = 0; r < kWindowsPerThread; ++r) {
    best[r] = -INFINITY;
    winner[r] = static_cast<unsigned>(rows[r].first) * input.size.x + columns.first;
#pragma unroll(Side > 0 ? Side : 1)
    for (int j = 0; j < (Side > 0 ? Side : rows[r].count); ++j) {
      const int y = tap(rows[r], j, pool.rows.dilation);
      const T* const row = plane + y * input.stride[kHeight];
#pragma unroll(Side > 0 ? Side : 2)
      for (int i = 0; i < (Side > 0 ? Side : columns.count); ++i) {
        const int x = tap(columns, i, pool.columns.dilation);
        const Real value = math::widen(*stepped(row, x, input.stride[kWidth]));
        const bool wins = math::beats(value, best[r]);
        best[r] = wins ? value : best[r];
        winner[r] = wins ? static_cast<unsigned>(y) * input.size.x + x : winner[r];
      }
    }
  }
  T* value = output.at(at);
  std::int64_t index_offset = indices.offset(at);
#pragma unroll
  for (int r = 0; r < kWindowsPerThread; ++r) {
    if (at.y + r >= output.size.y) break;
    const bool empty = rows[r].count == 0 || columns.count == 0;
    *value = math::narrow<T>(empty ? Real(-INFINITY) : best[r]);
    if (indices.data) indices.data[index_offset] = empty ? math::kNoWinner : winner[r];
    value += output.stride[kHeight];
    index_offset += indices.stride[kHeight];
  }
}

/// One axis of the backward. A thread owns a pair of inputs, one dilation apart, because the two
/// are read by nearly the same windows.
struct InputPairs {
  math::MaxWindows windows;
  Divisor stride, dilation;
  unsigned step;  ///< From one window that reads an input to the next.

  explicit InputPairs(const math::MaxWindows& along)
      : windows(along),
        stride(along.stride),
        dilation(along.dilation),
        step(along.dilation / std::gcd(along.stride, along.dilation)) {}

  int count() const {
    const int period = 2 * dilation.value;
    return windows.inputs / period * dilation.value +
           std::min(windows.inputs % period, dilation.value);
  }
  int most_readers() const {
    return parts_of(windows.kernel + 1, stride.value / std::gcd(stride.value, dilation.value));
  }

  __device__ __forceinline__ int first_input(int pair) const {
    return pair + dilation.quotient(pair) * dilation.value;
  }

  /// Every step-th output in the result may read the pair, and no other does.
  __device__ __forceinline__ math::Window readers(int input) const {
    const int latest = input + windows.padding + dilation.value;
    const int earliest = math::max(input + windows.padding - windows.span(), 0);
    math::Window outputs{stride.quotient(earliest + stride.value - 1),
                         math::min(stride.quotient(latest) + 1, windows.outputs)};
    for (unsigned tried = 1; tried < step && outputs.size() > 0; ++tried, ++outputs.first) {
      int distance = latest - outputs.first * stride.value;
      if (dilation.take(distance) == 0) break;
    }
    return outputs;
  }
};

template <class T>
struct BackwardJob {
  InputPairs rows, columns;
  Volume<const T> grad_output;
  Volume<const std::int64_t> indices;
  Volume<T> grad_input;
  Write write;
  bool packs_pairs;
};

/// A thread owns 2 × 2 inputs, and reads the windows over them Side × Side at a time.
template <class T, int Side>
__global__ void __launch_bounds__(kBlockThreads)
    max_pool_backward_kernel(const __grid_constant__ BackwardJob<T> job,
                             const __grid_constant__ VolumeWalk threads) {
  using Real = RealOf<T>;
  if (thread_number() >= threads.count) return;
  Voxel at = threads[thread_number()];
  at.y = job.rows.first_input(at.y);
  at.x = job.columns.first_input(at.x);
  const math::Window rows = job.rows.readers(at.y), columns = job.columns.readers(at.x);
  const T* const gradients = job.grad_output.at({at.n, at.c, 0, 0, 0});
  const std::int64_t* const winners = job.indices.at({at.n, at.c, 0, 0, 0});
  const int down = job.rows.dilation.value, right = job.columns.dilation.value;
  const unsigned width = job.grad_input.size.x, corner = at.y * width + at.x;
  const unsigned owned[2][2] = {{corner, corner + right},
                                {corner + down * width, corner + down * width + right}};

  math::Values<Real, 2> sums[2] = {};
  // Unsigned, because a step may take the last output past 2³¹.
  for (unsigned top = rows.first; top < unsigned(rows.end); top += Side * job.rows.step) {
    for (unsigned left = columns.first; left < unsigned(columns.end);
         left += Side * job.columns.step) {
#pragma unroll
      for (int j = 0; j < Side; ++j) {
        const unsigned y = top + j * job.rows.step, safe_y = math::min<unsigned>(y, rows.end - 1);
        const T* const gradient_row = gradients + safe_y * job.grad_output.stride[kHeight];
        const std::int64_t* const winner_row = winners + safe_y * job.indices.stride[kHeight];
#pragma unroll
        for (int i = 0; i < Side; ++i) {
          const unsigned x = left + i * job.columns.step;
          const int safe_x = math::min<unsigned>(x, columns.end - 1);
          const auto winner =
              static_cast<unsigned>(winner_row[safe_x * job.indices.stride[kWidth]]);
          const Real loaded =
              math::widen(*stepped(gradient_row, safe_x, job.grad_output.stride[kWidth]));
          const Real gradient = y == safe_y && x == unsigned(safe_x) ? loaded : 0;
#pragma unroll
          for (int k = 0; k < 4; ++k) {
            if (winner == owned[k / 2][k % 2]) sums[k / 2][k % 2] += gradient;
          }
        }
      }
    }
  }
  T* target = job.grad_input.at(at);
#pragma unroll
  for (int j = 0; j < 2; ++j) {
    if (at.y + j * down >= job.grad_input.size.y) break;
    if (job.packs_pairs) {
      put_packed(target, sums[j], job.write);
    } else {
      kernels::put(target, sums[j][0], job.write);
      if (at.x + right < job.grad_input.size.x) {
        kernels::put(target + right * job.grad_input.stride[kWidth], sums[j][1], job.write);
      }
    }
    target += down * job.grad_input.stride[kHeight];
  }
}

}  // namespace

void max_pool(const Context& context, const MaxPooling& pool, const ConstView& input,
              const View& output, const std::optional<View>& indices) {
  std::shared_ptr<void> spare;
  const ConstView source = with_near_pixels(context, input, spare);
  Voxel threads = kernels::size_of_volume(output);
  threads.y = parts_of(threads.y, kWindowsPerThread);
  const int side = std::max(pool.rows.kernel, pool.columns.kernel);
  with_storage_type(input.dtype, [&]<class T>(T) {
    const auto kernel = side <= 2   ? max_pool_kernel<T, 2>
                        : side == 3 ? max_pool_kernel<T, 3>
                                    : max_pool_kernel<T, 0>;
    const auto winners = indices ? Volume<std::int64_t>(*indices) : Volume<std::int64_t>();
    launch_walks(threads, kernels::has_channels_last(source), [&](const VolumeWalk& walk) {
      launch(context, kernel, walk.thread_each(), pool, source, output, winners, walk);
    });
  });
}

void max_pool_backward(const Context& context, const MaxPooling& pool, const ConstView& grad_output,
                       const ConstView& indices, const View& grad_input, Write write) {
  std::shared_ptr<void> spare;
  const ConstView source = with_near_pixels(context, grad_output, spare);
  const InputPairs rows(pool.rows), columns(pool.columns);
  Voxel threads = kernels::size_of_volume(grad_input);
  threads.y = rows.count();
  threads.x = columns.count();
  const bool packs_pairs = pool.columns.dilation == 1 && kernels::packs_in_quads(grad_input);
  with_storage_type(grad_input.dtype, [&]<class T>(T) {
    const BackwardJob<T> job{rows, columns, source, indices, grad_input, write, packs_pairs};
    const auto kernel = std::max(rows.most_readers(), columns.most_readers()) <= 2
                            ? max_pool_backward_kernel<T, 2>
                            : max_pool_backward_kernel<T, 4>;
    launch_walks(threads, kernels::has_channels_last(grad_input), [&](const VolumeWalk& walk) {
      launch(context, kernel, walk.thread_each(), job, walk);
    });
  });
}

}  // namespace mipgrad::cuda
