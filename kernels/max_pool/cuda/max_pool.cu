// Max pooling. The backward gathers, so it needs no atomics and no clearing.
#include <numeric>

#include "common/cuda/volume_walk.cuh"
#include "common/dispatch.h"
#include "max_pool/max_pool.h"

namespace mipgrad::cuda {
namespace {

using kernels::MaxPooling;

/// Rows that one thread walks down. They share the work on its columns, and cache lines.
int rows_per_thread(std::int64_t threads_at_one) {
  return static_cast<int>(std::clamp<std::int64_t>(threads_at_one >> 20, 1, 16));
}

template <class Real>
struct Winner {
  Real value;
  unsigned index;

  __device__ __forceinline__ void offer(const Winner& other) {
    const bool wins = math::beats(other.value, value);
    value = wins ? other.value : value;
    index = wins ? other.index : index;
  }
};

/// With a `Side`, no window is larger than Side × Side, and the loops unroll. A smaller one reads
/// its last tap again, which changes nothing. Side = 0 takes any window.
template <int Side, class Read>
__device__ __forceinline__ auto best_of(const math::Taps& taps, int dilation, const Read& read) {
  const int last = taps.first + math::max(taps.count - 1, 0) * dilation;
  auto best = read(taps.first);
#pragma unroll(Side > 0 ? Side : 1)
  for (int k = 1; k < (Side > 0 ? Side : taps.count); ++k) {
    best.offer(read(math::min(taps.first + k * dilation, last)));
  }
  return best;
}

template <class T, int Side>
__global__ void __launch_bounds__(kBlockThreads, 4)
    max_pool_kernel(const __grid_constant__ MaxPooling pool,
                    const __grid_constant__ Strided<const T> input,
                    const __grid_constant__ Strided<T> output,
                    const __grid_constant__ Strided<std::int64_t> indices, int rows_each,
                    const __grid_constant__ VolumeWalk threads) {
  using Real = RealOf<T>;
  constexpr int kAtOnce = Side > 0 ? 2 : 1;  // Windows whose loads are in flight together.
  if (thread_number() >= threads.count) return;
  const Voxel at = threads[thread_number()];
  const T* const plane = input.plane(at.n, at.c);
  T* const values = stepped(output.plane(at.n, at.c), at.x, output.pixel);
  std::int64_t* const winners =
      shifted(indices.plane(at.n, at.c), std::int64_t{at.x} * indices.pixel);
  const math::Taps columns = pool.columns.taps(at.x);
  const auto best_in_row = [&](int y) {
    const T* const row = stepped(plane, y, input.row);
    Winner<Real> best = best_of<Side>(columns, pool.columns.dilation, [&](int x) {
      return Winner<Real>{math::widen(*stepped(row, x, input.pixel)), static_cast<unsigned>(x)};
    });
    best.index += static_cast<unsigned>(y) * input.size.x;
    return best;
  };

  const int end_y = math::min((at.y + 1) * rows_each, output.size.y);
#pragma unroll 1
  for (int y = at.y * rows_each; y < end_y; y += kAtOnce) {
    math::Taps rows[kAtOnce];
    Winner<Real> best[kAtOnce];
#pragma unroll
    for (int r = 0; r < kAtOnce; ++r) rows[r] = pool.rows.taps(math::min(y + r, end_y - 1));
#pragma unroll
    for (int r = 0; r < kAtOnce; ++r)
      best[r] = best_of<Side>(rows[r], pool.rows.dilation, best_in_row);
#pragma unroll
    for (int r = 0; r < kAtOnce; ++r) {
      const int row = math::min(y + r, end_y - 1);  // Twice, rather than behind a branch.
      const bool empty = rows[r].count == 0 || columns.count == 0;
      *stepped(values, row, output.row) = math::narrow<T>(empty ? Real(-INFINITY) : best[r].value);
      if (indices.data)
        *stepped(winners, row, indices.row) = empty ? math::kNoWinner : best[r].index;
    }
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
  Strided<const T> grad_output;
  Strided<const unsigned> indices;  ///< Their low halves.
  Strided<T> grad_input;
  int row_pairs, pairs_each;
  Write write;
  bool packs_pairs;
};

/// A thread owns 2 × 2 inputs at a time, and reads the windows over them Side × Side at a time.
/// Side = 2 takes them all at once.
template <class T, int Side>
__global__ void __launch_bounds__(kBlockThreads, blocks_that_fit(Side == 2 ? 5 : 3, kBlockThreads))
    max_pool_backward_kernel(const __grid_constant__ BackwardJob<T> job,
                             const __grid_constant__ VolumeWalk threads) {
  using Real = RealOf<T>;
  if (thread_number() >= threads.count) return;
  const Voxel at = threads[thread_number()];
  const int x = job.columns.first_input(at.x);
  const math::Window columns = job.columns.readers(x);
  const T* const gradients = job.grad_output.plane(at.n, at.c);
  const unsigned* const winners = job.indices.plane(at.n, at.c);
  T* const targets = stepped(job.grad_input.plane(at.n, at.c), x, job.grad_input.pixel);
  const int down = job.rows.dilation.value, right = job.columns.dilation.value;
  const unsigned width = job.grad_input.size.x;

  const int end_pair = math::min((at.y + 1) * job.pairs_each, job.row_pairs);
#pragma unroll 1
  for (int pair = at.y * job.pairs_each; pair < end_pair; ++pair) {
    const int y = job.rows.first_input(pair);
    const math::Window rows = job.rows.readers(y);
    const unsigned corner = y * width + x, below = corner + down * width;
    const unsigned owned[4] = {corner, corner + right, below, below + right};
    math::Values<Real, 2> sums[2] = {};
    // Unsigned, because a step may take the last output past 2³¹.
    const auto add_windows = [&](unsigned top, unsigned left) {
      unsigned winner[Side][Side];
      T gradient[Side][Side];
#pragma unroll
      for (int j = 0; j < Side; ++j) {
        const unsigned row = top + j * job.rows.step;
        const T* const gradient_row = stepped(gradients, row, job.grad_output.row);
        const unsigned* const winner_row = stepped(winners, row, job.indices.row);
#pragma unroll
        for (int i = 0; i < Side; ++i) {
          const unsigned column = left + i * job.columns.step;
          const bool exists = row < unsigned(rows.end) && column < unsigned(columns.end);
          const unsigned* const index = stepped(winner_row, column, job.indices.pixel);
          const T* const value = stepped(gradient_row, column, job.grad_output.pixel);
          winner[j][i] = exists ? *index : 0;
          gradient[j][i] = exists ? *value : T{};
        }
      }
#pragma unroll
      for (int w = 0; w < Side * Side; ++w) {
        const Real value = math::widen(gradient[w / Side][w % Side]);
#pragma unroll
        for (int k = 0; k < 4; ++k) {
          if (winner[w / Side][w % Side] == owned[k]) sums[k / 2][k % 2] += value;
        }
      }
    };
    if constexpr (Side == 2) {
      add_windows(rows.first, columns.first);
    } else {
      for (unsigned top = rows.first; top < unsigned(rows.end); top += Side * job.rows.step) {
        for (unsigned left = columns.first; left < unsigned(columns.end);
             left += Side * job.columns.step) {
          add_windows(top, left);
        }
      }
    }
#pragma unroll
    for (int j = 0; j < 2; ++j) {
      if (y + j * down >= job.grad_input.size.y) break;
      T* const target = stepped(targets, y + j * down, job.grad_input.row);
      if (job.packs_pairs) {
        kernels::store_packed(target, sums[j]);
      } else {
        kernels::put(target, sums[j][0], job.write);
        if (x + right >= job.grad_input.size.x) continue;
        kernels::put(stepped(target, right, job.grad_input.pixel), sums[j][1], job.write);
      }
    }
  }
}

}  // namespace

void max_pool(const Context& context, const MaxPooling& pool, const ConstView& input,
              const View& output, const std::optional<View>& indices) {
  const int rows_each = 2 * rows_per_thread(output.elements() / 2);
  Voxel threads = kernels::size_of_volume(output);
  threads.y = parts_of(threads.y, rows_each);
  const int side = std::max(pool.rows.kernel, pool.columns.kernel);
  with_storage_type(input.dtype, [&]<class T>(T) {
    const auto kernel = side <= 2   ? max_pool_kernel<T, 2>
                        : side == 3 ? max_pool_kernel<T, 3>
                                    : max_pool_kernel<T, 0>;
    const auto winners = indices ? Strided<std::int64_t>(*indices) : Strided<std::int64_t>();
    launch_walks(threads, kernels::has_channels_last(input), [&](const VolumeWalk& walk) {
      launch(context, kernel, walk.thread_each(), pool, input, output, winners, rows_each, walk);
    });
  });
}

void max_pool_backward(const Context& context, const MaxPooling& pool, const ConstView& grad_output,
                       const ConstView& indices, const View& grad_input, Write write) {
  const InputPairs rows(pool.rows), columns(pool.columns);
  const int pairs_each = rows_per_thread(grad_input.elements() / 4);
  Voxel threads = kernels::size_of_volume(grad_input);
  threads.y = parts_of(rows.count(), pairs_each);
  threads.x = columns.count();
  const bool packs_pairs = write == Write::overwrite && pool.columns.dilation == 1 &&
                           kernels::packs_in_quads(grad_input);
  with_storage_type(grad_input.dtype, [&]<class T>(T) {
    const BackwardJob<T> job{rows,         columns,    grad_output, indices,    grad_input,
                             rows.count(), pairs_each, write,       packs_pairs};
    const auto kernel = std::max(rows.most_readers(), columns.most_readers()) <= 2
                            ? max_pool_backward_kernel<T, 2>
                            : max_pool_backward_kernel<T, 4>;
    launch_walks(threads, kernels::has_channels_last(grad_input), [&](const VolumeWalk& walk) {
      launch(context, kernel, walk.thread_each(), job, walk);
    });
  });
}

}  // namespace mipgrad::cuda
