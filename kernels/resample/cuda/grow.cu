// Resampling where each target has few taps, as when enlarging. A thread filters the next source
// row along its four columns whenever its target rows need one more.
#include "resample/cuda/job.cuh"

namespace mipgrad::cuda {
namespace {

constexpr int kGrowThreads = 128;
/// Source rows on their way to L2. A thread has the registers for only one.
constexpr int kRowsAhead = 4;

struct Strips {
  Divisor channels;  ///< In a pixel of the flattened row.
  int columns, quads, rows;
};

/// Spreads a window over exactly `Taps` taps. Spare ones read its last source again and share that
/// weight, so that nothing outside the window is touched.
template <int Taps, class Real>
__device__ __forceinline__ void fill_taps(const kernels::WeightTable<Real>& table, int target,
                                          math::Window window, int (&source)[Taps],
                                          math::Values<Real, Taps>& weight) {
  weight = load_weights<Taps>(table, target);
#pragma unroll
  for (int k = 0; k < Taps; ++k) {
    source[k] = math::max(math::min(window.first + k, window.end - 1), 0);
    if (k > 0 && k >= window.size()) weight[k] = weight[k - 1] *= Real(0.5);
  }
}

/// One thread's four columns of the source, resampled in depth and width.
template <class T, int Taps, int Slices>
class FilteredColumns {
 public:
  using Real = RealOf<T>;

  __device__ __forceinline__ FilteredColumns(const ResampleJob<T>& job, const Voxel& at)
      : source_(job.source) {
    int slices[Slices];
    const math::Window window = job.depth.windows[at.z];
    fill_taps(job.depth, at.z, window, slices, slice_weight_);
    has_slices_ = window.size() > 0;
#pragma unroll
    for (int s = 0; s < Slices; ++s) slice_[s] = source_.at({at.n, at.c, slices[s], 0, 0});
  }

  __device__ __forceinline__ void place(int column, const ResampleJob<T>& job, int x, int c) {
    const math::Window window = job.width.windows[x];
    fill_taps(job.width, x, window, offset_[column], weight_[column]);
    has_taps_[column] = has_slices_ && window.size() > 0;
#pragma unroll
    for (int k = 0; k < Taps; ++k) {
      offset_[column][k] =
          offset_[column][k] * source_.pixel + c * static_cast<int>(source_.channel);
      if (Slices == 1) weight_[column][k] *= slice_weight_[0];
    }
  }

  /// Starts the loads of a row, which filtered() later waits for.
  __device__ __forceinline__ void fetch(int y) {
#pragma unroll
    for (int s = 0; s < Slices; ++s) {
      const T* const row = source_row(s, y);
#pragma unroll
      for (int i = 0; i < 4 * Taps; ++i) {
        fetched_[s][i % 4][i / 4] = *source_.moved(row, offset_[i % 4][i / 4]);
      }
    }
  }

  /// Brings a later row to L2. Neighbouring threads see to the other columns.
  __device__ __forceinline__ void fetch_early(int y) const {
#pragma unroll
    for (int s = 0; s < Slices; ++s) {
      const T* const row = source_row(s, y);
      prefetch(source_.moved(row, offset_[0][0]));
    }
  }

  __device__ __forceinline__ Quad<Real> filtered() const {
    Quad<Real> row;
#pragma unroll
    for (int column = 0; column < 4; ++column) {
      Real total = 0;
#pragma unroll
      for (int s = 0; s < Slices; ++s) {
        Real sum = 0;
#pragma unroll
        for (int k = 0; k < Taps; ++k) {
          sum += weight_[column][k] * math::widen(fetched_[s][column][k]);
        }
        total = Slices == 1 ? sum : total + slice_weight_[s] * sum;
      }
      row[column] = has_taps_[column] ? total : 0;
    }
    return row;
  }

 private:
  /// Past the last row, it is the last.
  __device__ __forceinline__ const T* source_row(int slice, int y) const {
    return stepped(slice_[slice], math::min(y, source_.size.y - 1), source_.row);
  }

  const Strided<const T>& source_;
  const T* slice_[Slices];
  math::Values<Real, Slices> slice_weight_;
  math::Values<Real, Taps> weight_[4];
  int offset_[4][Taps];
  T fetched_[Slices][4][Taps];
  bool has_slices_, has_taps_[4];
};

/// `Packed` columns are aligned quads, and are overwritten. Otherwise, a thread's columns lie a
/// quarter of a row apart, so that a warp still writes whole lines.
template <class T, int Taps, int Slices, bool Packed>
__global__ void __launch_bounds__(kGrowThreads, 4)
    grow_kernel(const __grid_constant__ ResampleJob<T> job, const __grid_constant__ Strips strips,
                const __grid_constant__ VolumeWalk threads) {
  using Real = RealOf<T>;
  const int number = blockIdx.x * kGrowThreads + threadIdx.x;
  if (number >= threads.count) return;
  const Voxel at = threads[number];
  FilteredColumns<T, Taps, Slices> source(job, at);
  int target_offset[4];
  bool exists[4];
#pragma unroll
  for (int k = 0; k < 4; ++k) {
    int x = Packed ? 4 * at.x + k : at.x + k * strips.quads;
    exists[k] = Packed || x < strips.columns;
    if (!exists[k]) x = 0;
    const int c = strips.channels.take(x);
    source.place(k, job, x, c);
    target_offset[k] = x * job.target.pixel + c * static_cast<int>(job.target.channel);
  }
  T* const target = job.target.moved(job.target.at({at.n, at.c, at.z, 0, 0}), target_offset[0]);

  int y = at.y * strips.rows;
  const int end_y = math::min(y + strips.rows, job.target.size.y);
  int first = job.height.windows[y].first;
  int next = first;  // The source row that is being fetched. `rows` are the ones before it.
  Quad<Real> rows[Taps] = {};
  auto coming = load_weights<Taps>(job.height, y);
  source.fetch(next);
  for (int k = 1; k < kRowsAhead; ++k) source.fetch_early(next + k);
#pragma unroll 1
  for (; y < end_y; ++y) {
    // Loads return in order, so this row's weights must not stand behind the last row's fetch.
    const auto weights = coming;
    const int needed = first + Taps, below = math::min(y + 1, end_y - 1);
    first = job.height.windows[below].first;
    coming = load_weights<Taps>(job.height, below);
#pragma unroll 1
    while (next < needed) {
#pragma unroll
      for (int k = 0; k + 1 < Taps; ++k) rows[k] = rows[k + 1];
      rows[Taps - 1] = source.filtered();
      source.fetch_early(next + kRowsAhead);
      source.fetch(++next);
    }
    Quad<Real> sums = {};
#pragma unroll
    for (int k = 0; k < Taps; ++k) add_row(sums, weights[k], rows[k]);
    T* const row = stepped(target, y, job.target.row);
    if constexpr (Packed) {
      kernels::store_packed(row, sums);
    } else {
#pragma unroll
      for (int k = 0; k < 4; ++k) {
        if (!exists[k]) break;
        kernels::put(job.target.moved(row, target_offset[k] - target_offset[0]), sums[k],
                     job.write);
      }
    }
  }
}

template <class T>
void launch_strips(const Context& context, const kernels::Resampling& job, int channels, int taps) {
  const auto tables = kernels::make_weight_tables<RealOf<T>>(context, job.axes);
  const ResampleJob<T> work(job, tables);
  Voxel threads = work.target.size;
  Strips strips{channels, threads.x * channels, parts_of(threads.x * channels, 4), 0};
  // Long strips spread the cost of starting one, but the GPU needs some 2¹⁸ threads at a time.
  // Where there is little to work out for each byte, short ones are quicker: their writes lie
  // together.
  const int work_per_byte = taps * job.axes[0].taps() * (sizeof(T) == 2 ? 4 : 1);
  const auto longest = std::clamp<std::int64_t>(job.target.elements() >> 21, 8,
                                                std::clamp(8 * work_per_byte, 8, 64));
  strips.rows = parts_of(threads.y, parts_of(threads.y, longest));
  threads = {threads.n, threads.c / channels, threads.z, parts_of(threads.y, strips.rows),
             strips.quads};
  const bool packed =
      job.write == Write::overwrite &&
      ((channels > 1 && packs_channels(job.target)) || packs_rows(job.target, channels));
  with_taps<T>(taps, [&]<int Taps>(Int<Taps>) {
    auto kernel = grow_kernel<T, Taps, 1, false>;
    if constexpr (sizeof(T) < 8) kernel = packed ? grow_kernel<T, Taps, 1, true> : kernel;
    if constexpr (Taps == 2) {
      if (job.axes[0].taps() == 2) {
        kernel = packed ? grow_kernel<T, 2, 2, true> : grow_kernel<T, 2, 2, false>;
      }
    }
    launch_walks(threads, false, [&](const VolumeWalk& walk) {
      launch(context, kernel, walk.thread_each(kGrowThreads), work, strips, walk);
    });
  });
}

}  // namespace

bool resample_growing(const Context& context, const kernels::Resampling& job) {
  const int channels =
      kernels::has_channels_last(job.target) ? static_cast<int>(job.target.shape[kChannel]) : 1;
  const int slices = job.axes[0].taps();
  const int taps = std::max({slices, job.axes[1].taps(), job.axes[2].taps()});
  const int most = slices == 1 ? kMostOverlap : job.source.dtype == DType::float64 ? 0 : 2;
  if (taps > most || !has_short_rows(job.source, channels) ||
      !has_short_rows(job.target, channels)) {
    return false;
  }
  with_storage_type(job.source.dtype,
                    [&]<class T>(T) { launch_strips<T>(context, job, channels, taps); });
  return true;
}

}  // namespace mipgrad::cuda
