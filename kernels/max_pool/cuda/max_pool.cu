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

template <class T>
struct ForwardJob {
  MaxPooling pool;
  Strided<const T> input;
  Strided<T> output;
  Strided<char> indices;
  bool has_short_indices;
};

/// One column of one plane's outputs.
template <class T, int Side>
class OutputColumn {
 public:
  using Real = RealOf<T>;

  __device__ __forceinline__ OutputColumn(const ForwardJob<T>& job, const Voxel& at)
      : job_(job),
        plane_(job.input.plane(at.n, at.c)),
        values_(stepped(job.output.plane(at.n, at.c), at.x, job.output.pixel)),
        winners_(shifted(job.indices.plane(at.n, at.c), std::int64_t{at.x} * job.indices.pixel)),
        taps_(job.pool.columns.taps(at.x)) {}

  __device__ __forceinline__ Winner<Real> best_in_row(int y) const {
    const T* const row = stepped(plane_, y, job_.input.row);
    Winner<Real> best = best_of<Side>(taps_, job_.pool.columns.dilation, [&](int x) {
      return Winner<Real>{math::widen(*stepped(row, x, job_.input.pixel)),
                          static_cast<unsigned>(x)};
    });
    best.index += static_cast<unsigned>(y) * job_.input.size.x;
    return best;
  }

  __device__ __forceinline__ bool is_empty() const { return taps_.count == 0; }

  __device__ __forceinline__ void store(int y, const Winner<Real>& best, bool empty) const {
    *stepped(values_, y, job_.output.row) = math::narrow<T>(empty ? Real(-INFINITY) : best.value);
    char* const winner = stepped(winners_, y, job_.indices.row);
    if (job_.has_short_indices) {
      *reinterpret_cast<std::uint16_t*>(winner) = best.index;
    } else if (job_.indices.data) {
      *reinterpret_cast<std::int64_t*>(winner) = empty ? math::kNoWinner : best.index;
    }
  }

 private:
  const ForwardJob<T>& job_;
  const T* plane_;
  T* values_;
  char* winners_;
  math::Taps taps_;
};

template <class T, int Side>
__global__ void __launch_bounds__(kBlockThreads, 4)
    max_pool_kernel(const __grid_constant__ ForwardJob<T> job, int rows_each,
                    const __grid_constant__ VolumeWalk threads) {
  constexpr int kAtOnce = Side > 0 ? 2 : 1;  // Windows whose loads are in flight together.
  if (thread_number() >= threads.count) return;
  const Voxel at = threads[thread_number()];
  const OutputColumn<T, Side> column(job, at);
  const int end_y = math::min((at.y + 1) * rows_each, job.output.size.y);
#pragma unroll 1
  for (int y = at.y * rows_each; y < end_y; y += kAtOnce) {
    math::Taps rows[kAtOnce];
    Winner<RealOf<T>> best[kAtOnce];
#pragma unroll
    for (int r = 0; r < kAtOnce; ++r) rows[r] = job.pool.rows.taps(math::min(y + r, end_y - 1));
#pragma unroll
    for (int r = 0; r < kAtOnce; ++r) {
      best[r] = best_of<Side>(rows[r], job.pool.rows.dilation,
                              [&](int row) { return column.best_in_row(row); });
    }
#pragma unroll
    for (int r = 0; r < kAtOnce; ++r) {
      // Twice, rather than behind a branch.
      column.store(math::min(y + r, end_y - 1), best[r], rows[r].count == 0 || column.is_empty());
    }
  }
}

/// Windows that overlap: a stack of them, `step` outputs apart, each Shift taps below the last.
struct Stacks {
  static constexpr int kWindows = 8, kSide = 3;

  Divisor step, dilation;
  int shift;

  explicit Stacks(const math::MaxWindows& rows)
      : step(rows.dilation / std::gcd(rows.stride, rows.dilation)),
        dilation(rows.dilation),
        shift(rows.stride / std::gcd(rows.stride, rows.dilation)) {}

  bool suit(const MaxPooling& pool) const {
    return pool.rows.kernel == kSide && pool.columns.kernel <= kSide && shift < kSide &&
           pool.rows.outputs >= kWindows * std::int64_t{step.value} &&
           pool.rows.dilation <= pool.rows.inputs / kWindows &&
           pool.columns.dilation <= pool.columns.inputs;
  }
};

/// A thread takes a stack, and finds each row's winner once. No window is empty.
template <class T, int Shift>
__global__ void __launch_bounds__(kBlockThreads, 4)
    stacked_max_pool_kernel(const __grid_constant__ ForwardJob<T> job, const Stacks stacks,
                            const __grid_constant__ VolumeWalk threads) {
  constexpr int kRows = Stacks::kSide + (Stacks::kWindows - 1) * Shift;
  if (thread_number() >= threads.count) return;
  Voxel at = threads[thread_number()];
  const OutputColumn<T, Stacks::kSide> column(job, at);
  const int phase = stacks.step.take(at.y);
  const int first = at.y * Stacks::kWindows * stacks.step.value + phase;
  const int apart = stacks.dilation.value, top = job.pool.rows.start(first);
  // A row in the padding stands for the nearest in line with it, which its windows have anyway.
  int rows_before = top + apart;
  const int highest = stacks.dilation.take(rows_before);
  const int lowest = highest + stacks.dilation.quotient(job.input.size.y - 1 - highest) * apart;
  Winner<RealOf<T>> rows[kRows];
#pragma unroll
  for (int k = 0; k < kRows; ++k)
    rows[k] = column.best_in_row(math::clamp(top + k * apart, highest, lowest));
#pragma unroll
  for (int w = 0; w < Stacks::kWindows; ++w) {
    Winner<RealOf<T>> best = rows[w * Shift];
#pragma unroll
    for (int k = 1; k < Stacks::kSide; ++k) best.offer(rows[w * Shift + k]);
    const int y = first + w * stacks.step.value;
    if (y < job.output.size.y) column.store(y, best, false);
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

template <class T, class Index>
struct BackwardJob {
  InputPairs rows, columns;
  Strided<const T> grad_output;
  Strided<const Index> indices;  ///< Their low bits.
  Strided<T> grad_input;
  int row_pairs, pairs_each;
  Write write;
  bool packs_pairs;
};

/// A thread owns 2 × 2 inputs at a time, and reads the windows over them Side × Side at a time.
/// Side = 2 takes them all at once.
template <class T, class Index, int Side>
__global__ void __launch_bounds__(kBlockThreads, blocks_that_fit(Side == 2 ? 5 : 3, kBlockThreads))
    max_pool_backward_kernel(const __grid_constant__ BackwardJob<T, Index> job,
                             const __grid_constant__ VolumeWalk threads) {
  using Real = RealOf<T>;
  if (thread_number() >= threads.count) return;
  const Voxel at = threads[thread_number()];
  const int x = job.columns.first_input(at.x);
  const math::Window columns = job.columns.readers(x);
  const T* const gradients = job.grad_output.plane(at.n, at.c);
  const Index* const winners = job.indices.plane(at.n, at.c);
  T* const targets = stepped(job.grad_input.plane(at.n, at.c), x, job.grad_input.pixel);
  const int down = job.rows.dilation.value, right = job.columns.dilation.value;
  const unsigned width = job.grad_input.size.x;

  const int end_pair = math::min((at.y + 1) * job.pairs_each, job.row_pairs);
#pragma unroll 1
  for (int pair = at.y * job.pairs_each; pair < end_pair; ++pair) {
    const int y = job.rows.first_input(pair);
    const math::Window rows = job.rows.readers(y);
    const unsigned corner = y * width + x, below = corner + down * width;
    const unsigned owned[4] = {Index(corner), Index(corner + right), Index(below),
                               Index(below + right)};
    math::Values<Real, 2> sums[2] = {};
    // Unsigned, because a step may take the last output past 2³¹.
    const auto add_windows = [&](unsigned top, unsigned left) {
      unsigned winner[Side][Side];
      T gradient[Side][Side];
#pragma unroll
      for (int j = 0; j < Side; ++j) {
        const unsigned row = top + j * job.rows.step;
        const T* const gradient_row = stepped(gradients, row, job.grad_output.row);
        const Index* const winner_row = stepped(winners, row, job.indices.row);
#pragma unroll
        for (int i = 0; i < Side; ++i) {
          const unsigned column = left + i * job.columns.step;
          const bool exists = row < unsigned(rows.end) && column < unsigned(columns.end);
          const Index* const index = stepped(winner_row, column, job.indices.pixel);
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
  const Stacks stacks(pool.rows);
  const bool is_stacked = stacks.suit(pool), channels_last = kernels::has_channels_last(input);
  const int rows_each = 2 * rows_per_thread(output.elements() / 2);
  Voxel threads = kernels::size_of_volume(output);
  threads.y = is_stacked
                  ? parts_of(threads.y, Stacks::kWindows * stacks.step.value) * stacks.step.value
                  : parts_of(threads.y, rows_each);
  const int side = std::max(pool.rows.kernel, pool.columns.kernel);
  with_storage_type(input.dtype, [&]<class T>(T) {
    const ForwardJob<T> job{pool, input, output,
                            indices ? Strided<char>(*indices) : Strided<char>(),
                            indices && indices->dtype == DType::uint16};
    launch_walks(threads, channels_last, [&](const VolumeWalk& walk) {
      if (is_stacked) {
        const auto kernel =
            stacks.shift == 1 ? stacked_max_pool_kernel<T, 1> : stacked_max_pool_kernel<T, 2>;
        return launch(context, kernel, walk.thread_each(), job, stacks, walk);
      }
      const auto kernel = side <= 2   ? max_pool_kernel<T, 2>
                          : side == 3 ? max_pool_kernel<T, 3>
                                      : max_pool_kernel<T, 0>;
      launch(context, kernel, walk.thread_each(), job, rows_each, walk);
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
  const auto run = [&]<class T, class Index>(T, Index) {
    const BackwardJob<T, Index> job{rows,         columns,    grad_output, indices,    grad_input,
                                    rows.count(), pairs_each, write,       packs_pairs};
    const auto kernel = std::max(rows.most_readers(), columns.most_readers()) <= 2
                            ? max_pool_backward_kernel<T, Index, 2>
                            : max_pool_backward_kernel<T, Index, 4>;
    launch_walks(threads, kernels::has_channels_last(grad_input), [&](const VolumeWalk& walk) {
      launch(context, kernel, walk.thread_each(), job, walk);
    });
  };
  with_storage_type(grad_input.dtype, [&](auto type) {
    indices.dtype == DType::uint16 ? run(type, std::uint16_t{}) : run(type, unsigned{});
  });
}

}  // namespace mipgrad::cuda
