#include <numeric>

#include "max_pool/cuda/rows.cuh"

namespace mipgrad::cuda {
namespace {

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

  /// Calls body(store), for store(y, winner, whether the window is empty).
  template <class Body>
  __device__ __forceinline__ void with_store(const Body& body) const {
    const auto store_value = [&](int y, const Winner<Real>& best, bool empty) {
      *stepped(values_, y, job_.output.row) = math::narrow<T>(empty ? Real(-INFINITY) : best.value);
      return stepped(winners_, y, job_.indices.row);
    };
    if (job_.has_short_indices) {
      return body([&](int y, const Winner<Real>& best, bool empty) {
        *reinterpret_cast<std::uint16_t*>(store_value(y, best, empty)) = best.index;
      });
    }
    body([&](int y, const Winner<Real>& best, bool empty) {
      auto* const winner = reinterpret_cast<std::int64_t*>(store_value(y, best, empty));
      if (job_.indices.data) *winner = empty ? math::kNoWinner : best.index;
    });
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
    column.with_store([&](const auto& store) {
#pragma unroll
      for (int r = 0; r < kAtOnce; ++r) {
        // Twice, rather than behind a branch.
        store(math::min(y + r, end_y - 1), best[r], rows[r].count == 0 || column.is_empty());
      }
    });
  }
}

/// Windows that overlap: a stack of them, `step` outputs apart, each Shift taps below the last.
struct Stacks {
  static constexpr int kFewestWindows = 8, kSide = 3;

  /// In a stack. Each costs `shift` rows of registers.
  MIPGRAD_INLINE static constexpr int windows(int shift) { return 2 * kFewestWindows / shift; }

  Divisor step, dilation;
  int shift;

  explicit Stacks(const math::MaxWindows& rows)
      : step(rows.dilation / std::gcd(rows.stride, rows.dilation)),
        dilation(rows.dilation),
        shift(rows.stride / std::gcd(rows.stride, rows.dilation)) {}

  bool suit(const MaxPooling& pool) const {
    return pool.rows.kernel == kSide && pool.columns.kernel <= kSide && shift < kSide &&
           pool.rows.outputs >= kFewestWindows * std::int64_t{step.value} &&
           pool.rows.dilation <= pool.rows.inputs / kFewestWindows &&
           pool.columns.dilation <= pool.columns.inputs;
  }
};

/// A thread takes a stack, and finds each row's winner once. No window is empty.
template <class T, int Shift>
__global__ void __launch_bounds__(kBlockThreads, 4)
    stacked_max_pool_kernel(const __grid_constant__ ForwardJob<T> job, const Stacks stacks,
                            const __grid_constant__ VolumeWalk threads) {
  constexpr int kWindows = Stacks::windows(Shift), kRows = Stacks::kSide + (kWindows - 1) * Shift;
  if (thread_number() >= threads.count) return;
  Voxel at = threads[thread_number()];
  const OutputColumn<T, Stacks::kSide> column(job, at);
  const int phase = stacks.step.take(at.y);
  const int first = at.y * kWindows * stacks.step.value + phase;
  const int apart = stacks.dilation.value, top = job.pool.rows.start(first);
  // A row in the padding stands for the nearest in line with it, which its windows have anyway.
  int rows_before = top + apart;
  const int highest = stacks.dilation.take(rows_before);
  const int lowest = highest + stacks.dilation.quotient(job.input.size.y - 1 - highest) * apart;
  Winner<RealOf<T>> rows[kRows];
#pragma unroll
  for (int k = 0; k < kRows; ++k)
    rows[k] = column.best_in_row(math::clamp(top + k * apart, highest, lowest));
  column.with_store([&](const auto& store) {
#pragma unroll
    for (int w = 0; w < kWindows; ++w) {
      Winner<RealOf<T>> best = rows[w * Shift];
#pragma unroll
      for (int k = 1; k < Stacks::kSide; ++k) best.offer(rows[w * Shift + k]);
      const int y = first + w * stacks.step.value;
      if (y >= job.output.size.y) break;
      store(y, best, false);
    }
  });
}

}  // namespace

void max_pool(const Context& context, const MaxPooling& pool, const ConstView& input,
              const View& output, const std::optional<View>& indices) {
  const Stacks stacks(pool.rows);
  const bool is_stacked = stacks.suit(pool), channels_last = kernels::has_channels_last(input);
  const int rows_each = 2 * rows_per_thread(output.elements() / 2);
  Voxel threads = kernels::size_of_volume(output);
  threads.y = is_stacked ? parts_of(threads.y, Stacks::windows(stacks.shift) * stacks.step.value) *
                               stacks.step.value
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

}  // namespace mipgrad::cuda
