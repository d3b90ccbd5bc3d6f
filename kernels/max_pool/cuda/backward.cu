// Max pooling's backward gathers, so it needs no atomics and no clearing.
#include <numeric>

#include "max_pool/cuda/rows.cuh"

namespace mipgrad::cuda {
namespace {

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

  /// To the pair of inputs from column x on, of which `target` is the first.
  __device__ __forceinline__ void store(T* target, int x,
                                        const math::Values<RealOf<T>, 2>& sums) const {
    if (packs_pairs) return kernels::store_packed(target, sums);
    const int right = columns.dilation.value;
    kernels::put(target, sums[0], write);
    if (x + right < grad_input.size.x)
      kernels::put(stepped(target, right, grad_input.pixel), sums[1], write);
  }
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
      job.store(stepped(targets, y + j * down, job.grad_input.row), x, sums[j]);
    }
  }
}

/// Windows of two or three rows, of which each starts one or two of those rows below the last.
struct InputStacks {
  static constexpr int kRows = 8, kSide = 3;

  /// The most windows of a row that may read a pair, as with square windows and strides.
  MIPGRAD_INLINE static constexpr int columns_at(int stride) { return (kSide + 1) / stride; }

  static bool suit(const InputPairs& rows, const InputPairs& columns) {
    const math::MaxWindows& down = rows.windows;
    return down.kernel > 1 && down.kernel <= kSide && down.dilation <= down.inputs / kRows &&
           (down.stride == 1 || (down.stride == 2 && down.dilation == 1)) &&
           columns.most_readers() <= columns_at(down.stride);
  }
  static int count(const math::MaxWindows& down) {
    return parts_of(down.inputs + down.padding, kRows * down.dilation) * down.dilation;
  }
};

/// A thread owns a stack of pairs, a dilation apart, and reads each window over them once.
template <class T, class Index, int Stride>
__global__ void __launch_bounds__(kBlockThreads, Stride == 2 ? 4 : 3)
    stacked_max_pool_backward_kernel(const __grid_constant__ BackwardJob<T, Index> job,
                                     const __grid_constant__ VolumeWalk threads) {
  using Real = RealOf<T>;
  constexpr int kRows = InputStacks::kRows, kSide = InputStacks::kSide;
  constexpr int kColumns = InputStacks::columns_at(Stride);
  if (thread_number() >= threads.count) return;
  Voxel at = threads[thread_number()];
  const int x = job.columns.first_input(at.x), down = job.rows.dilation.value;
  const int phase = job.rows.dilation.take(at.y);
  const int first = at.y * (kRows / Stride) * down + phase;  // The output that starts at `top`.
  const int top = job.rows.windows.start(first);
  const Voxel& outputs = job.grad_output.size;

  // Windows that don't exist read others that do, and add 0.
  const math::Window readers = job.columns.readers(x);
  const T* gradients[kColumns];
  const Index* winners[kColumns];
  bool has_column[kColumns];
#pragma unroll
  for (int i = 0; i < kColumns; ++i) {
    const unsigned column = readers.first + i * job.columns.step;
    has_column[i] = column < unsigned(readers.end);
    const int read = has_column[i] ? column : 0;
    gradients[i] = stepped(job.grad_output.plane(at.n, at.c), read, job.grad_output.pixel);
    winners[i] = stepped(job.indices.plane(at.n, at.c), read, job.indices.pixel);
  }
  const unsigned width = job.grad_input.size.x, corner = top * width + x;
  math::Values<Real, 2> sums[kRows] = {};
#pragma unroll
  for (int w = -(kSide - 1) / Stride; w < kRows / Stride; ++w) {
    const bool has_row = unsigned(first + w * down) < unsigned(outputs.y);
    const int row = has_row ? first + w * down : 0;
#pragma unroll
    for (int i = 0; i < kColumns; ++i) {
      const unsigned winner = *stepped(winners[i], row, job.indices.row);
      const Real read = math::widen(*stepped(gradients[i], row, job.grad_output.row));
      const Real value = has_row && has_column[i] ? read : 0;
#pragma unroll
      for (int k = math::max(w * Stride, 0); k < math::min(w * Stride + kSide, kRows); ++k) {
        const unsigned left = corner + k * down * width;
        if (winner == Index(left)) sums[k][0] += value;
        if (winner == Index(left + job.columns.dilation.value)) sums[k][1] += value;
      }
    }
  }
  T* const targets = stepped(job.grad_input.plane(at.n, at.c), x, job.grad_input.pixel);
  const auto store_all = [&] {
#pragma unroll
    for (int k = 0; k < kRows; ++k) {
      const int y = top + k * down;
      if (unsigned(y) < unsigned(job.grad_input.size.y))
        job.store(stepped(targets, y, job.grad_input.row), x, sums[k]);
    }
  };
  // The same, but each of these cases then has no branches.
  if (job.packs_pairs) return store_all();
  if (job.write == Write::overwrite) return store_all();
  store_all();
}

}  // namespace

void max_pool_backward(const Context& context, const MaxPooling& pool, const ConstView& grad_output,
                       const ConstView& indices, const View& grad_input, Write write) {
  const InputPairs rows(pool.rows), columns(pool.columns);
  const int pairs_each = rows_per_thread(grad_input.elements() / 4);
  Voxel threads = kernels::size_of_volume(grad_input);
  const bool is_stacked = InputStacks::suit(rows, columns);
  threads.y = is_stacked ? InputStacks::count(pool.rows) : parts_of(rows.count(), pairs_each);
  threads.x = columns.count();
  const bool packs_pairs = write == Write::overwrite && pool.columns.dilation == 1 &&
                           kernels::packs_in_quads(grad_input);
  const auto run = [&]<class T, class Index>(T, Index) {
    const BackwardJob<T, Index> job{rows,         columns,    grad_output, indices,    grad_input,
                                    rows.count(), pairs_each, write,       packs_pairs};
    auto kernel = std::max(rows.most_readers(), columns.most_readers()) <= 2
                      ? max_pool_backward_kernel<T, Index, 2>
                      : max_pool_backward_kernel<T, Index, 4>;
    if (is_stacked) {
      kernel = pool.rows.stride == 1 ? stacked_max_pool_backward_kernel<T, Index, 1>
                                     : stacked_max_pool_backward_kernel<T, Index, 2>;
    }
    launch_walks(threads, kernels::has_channels_last(grad_input), [&](const VolumeWalk& walk) {
      launch(context, kernel, walk.thread_each(), job, walk);
    });
  };
  with_storage_type(grad_input.dtype, [&](auto type) {
    indices.dtype == DType::uint16 ? run(type, std::uint16_t{}) : run(type, unsigned{});
  });
}

}  // namespace mipgrad::cuda
