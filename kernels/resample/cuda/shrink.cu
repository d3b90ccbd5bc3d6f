// Resampling where each source goes to few target rows, as when shrinking. A block adds source rows
// into a tile of target rows, parks those in shared memory, and filters them along their width.
#include "resample/cuda/job.cuh"

namespace mipgrad::cuda {
namespace {

using kernels::AxisGather;

constexpr int kShrinkThreads = 128;
constexpr int kTileColumns = 4 * kShrinkThreads;
/// Target rows that a thread filters at once, sharing the loads of their weights.
constexpr int kRowsAtOnce = 8;
constexpr int kPitch = kTileColumns + 32;

constexpr int tile_rows_for(std::size_t element_size) { return element_size < 8 ? 16 : 8; }

/// Where a column is parked. Dealing columns out in fours keeps strides of 1, 2 and 4 off each
/// other's banks.
__device__ __forceinline__ unsigned parked(unsigned column) {
  return column % 4 * (kPitch / 4) + column / 4;
}

/// The order of a tile's columns: each pixel's channels in turn, or else planes side by side.
struct ColumnOrder {
  Divisor inner;
  bool planar;

  /// Returns a column's channel, and turns the column into its pixel.
  __device__ __forceinline__ int split(int& column) const {
    const int rest = inner.take(column), channel = planar ? column : rest;
    if (planar) column = rest;
    return channel;
  }
  __device__ __forceinline__ int join(int x, int channel) const {
    return planar ? channel * inner.value + x : x * inner.value + channel;
  }
};

struct Tiles {
  int channels, rows, pixels;  ///< Of targets in a tile.
  ColumnOrder source, target;
  int first_mask;  ///< Rounds the first source pixel down to a whole quad.
};

/// Where a source row goes.
template <class Real, int Taps>
struct alignas(16) RowShares {
  math::Values<Real, Taps> weights;
  int first;  ///< The tile's row that takes weights[0].
};

/// One thread's four source columns. Unless they are `Packed` they lie a block apart, so that a
/// warp still reads whole lines. Columns past the tile's end read its first one.
template <class T, bool Packed>
struct SourceColumns {
  static constexpr int kLoads = Packed ? 1 : 4;
  using Stored = std::conditional_t<Packed, RawQuad<T>, RawElements<T, 4>>;
  int offset[kLoads];

  __device__ __forceinline__ static unsigned column(int k) {
    return Packed ? 4 * threadIdx.x + k : threadIdx.x + k * kShrinkThreads;
  }
  /// From where one of them is parked to the next.
  static constexpr int kApart = Packed ? kPitch / 4 : kShrinkThreads / 4;

  /// Returns whether any column is in the tile.
  __device__ __forceinline__ bool locate(const Strided<const T>& source, const ColumnOrder& order,
                                         int pixels, int channels) {
    bool any = false;
#pragma unroll
    for (int k = 0; k < kLoads; ++k) {
      int x = column(k);
      const int c = order.split(x);
      const bool inside = x < pixels && c < channels;
      offset[k] = inside ? x * source.pixel + c * static_cast<int>(source.channel) : 0;
      any |= inside;
    }
    return any;
  }

  __device__ __forceinline__ Stored load(const Strided<const T>& source, const T* row) const {
    if constexpr (Packed) {
      return Stored::at(row);
    } else {
      const auto item = [&](int k) { return *source.moved(row, offset[k]); };
      return {{item(0), item(1), item(2), item(3)}};
    }
  }
};

/// The target rows that source rows are being added to. The oldest is parked once it is complete.
template <class Real, int Taps, class Columns, bool Deep>
struct OpenRows {
  int first, tile_rows;
  Real* places;  ///< This thread's first in row `first`.
  Real slice_weight;
  bool first_slice;
  Quad<Real> sums[Taps] = {};

  __device__ __forceinline__ void advance_to(int row) {
#pragma unroll 1
    for (; first < row; ++first, places += kPitch) {
      if (unsigned(first) < unsigned(tile_rows)) {
#pragma unroll
        for (int k = 0; k < 4; ++k) {
          Real& place = places[k * Columns::kApart];
          place = Deep ? slice_weight * sums[0][k] + (first_slice ? 0 : place) : sums[0][k];
        }
      }
#pragma unroll
      for (int k = 0; k < Taps; ++k) sums[k] = k + 1 < Taps ? sums[(k + 1) % Taps] : Quad<Real>{};
    }
  }

  __device__ __forceinline__ void add(const RowShares<Real, Taps> shares,
                                      const typename Columns::Stored& stored) {
    advance_to(shares.first);
    const Quad<Real> row{{stored[0], stored[1], stored[2], stored[3]}};
#pragma unroll
    for (int k = 0; k < Taps; ++k) add_row(sums[k], shares.weights[k], row);
  }
};

/// Filters the parked rows along their width, and writes them.
template <class T>
__device__ __forceinline__ void filter_tile(const ResampleJob<T>& job, const Tiles& tiles,
                                            const Voxel& first, const Voxel& size, int first_source,
                                            const RealOf<T>* tile) {
  using Real = RealOf<T>;
  T* const corner = job.target.at(first);
  const int columns = tiles.target.planar ? size.c * tiles.pixels : size.x * tiles.channels;
  const int step = tiles.source.join(1, 0), groups = (size.y + kRowsAtOnce - 1) / kRowsAtOnce;
#pragma unroll 1
  for (int item = threadIdx.x; item < groups * columns; item += kShrinkThreads) {
    const int top = item < columns ? 0 : kRowsAtOnce;
    int x = item < columns ? item : item - columns;
    const int c = tiles.target.split(x);
    if (x >= size.x || c >= size.c) continue;
    const math::Window window = job.width.windows[first.x + x];
    const Real* weights = job.width.weights_of(first.x + x);
    int column = tiles.source.join(window.first - first_source, c);
    Real sums[kRowsAtOnce] = {};
#pragma unroll 1
    for (int left = window.size(); left > 0; left -= 4, weights += 4) {
      const Quad<Real> weight = kernels::load_packed<4>(weights);
#pragma unroll
      for (int k = 0; k < 4; ++k, column += step) {
        if (k >= left) break;
        const Real* const values = tile + top * kPitch + parked(column);
#pragma unroll
        for (int r = 0; r < kRowsAtOnce; ++r) sums[r] += weight[k] * values[r * kPitch];
      }
    }
    T* const target =
        job.target.moved(corner, x * job.target.pixel + c * static_cast<int>(job.target.channel));
    const auto put_rows = [&](int rows, Write write) {
#pragma unroll
      for (int r = 0; r < kRowsAtOnce; ++r) {
        if (r < rows) kernels::put(stepped(target, top + r, job.target.row), sums[r], write);
      }
    };
    // The same, but the common case has no branches.
    size.y - top >= kRowsAtOnce&& job.write == Write::overwrite
        ? put_rows(kRowsAtOnce, Write::overwrite)
        : put_rows(size.y - top, job.write);
  }
}

/// Unless it is `Deep`, each target slice is one source slice.
template <class T, int Taps, bool Packed, bool Deep>
__global__ void __launch_bounds__(kShrinkThreads, 5)
    shrink_kernel(const __grid_constant__ ResampleJob<T> job,
                  const kernels::WeightTable<RealOf<T>> row_targets,
                  const __grid_constant__ Tiles tiles, const __grid_constant__ VolumeWalk blocks) {
  using Real = RealOf<T>;
  using Columns = SourceColumns<T, Packed>;
  constexpr int kInFlight = sizeof(T) == 8 ? 2 : sizeof(T) == 2 && Packed ? 8 : 4;
  __shared__ Real tile[tile_rows_for(sizeof(T)) * kPitch];
  __shared__ RowShares<Real, Taps> shares[kShrinkThreads];
  Voxel first = blocks[blockIdx.x];
  first.c *= tiles.channels, first.y *= tiles.rows, first.x *= tiles.pixels;
  const Voxel size{1, math::min(tiles.channels, job.target.size.c - first.c), 1,
                   math::min(tiles.rows, job.target.size.y - first.y),
                   math::min(tiles.pixels, job.target.size.x - first.x)};
  const math::Window slices = job.depth.windows[first.z];
  const math::Window rows = job.height.span(first.y, first.y + size.y);
  math::Window pixels = job.width.span(first.x, first.x + size.x);
  pixels.first &= tiles.first_mask;
  const int row_count = slices.size() > 0 ? rows.size() : 0;
  Columns columns;
  const bool working = columns.locate(job.source, tiles.source, pixels.size(), size.c);
  const T* corner = job.source.at({first.n, first.c, slices.first, rows.first, pixels.first});
  if (Packed) corner = job.source.moved(corner, columns.offset[0]);
  const TapOrder order(Deep ? slices : math::Window{0, 1});
  const T* slice = shifted(corner, order[0] * job.source.slice);

  // The next rows load while these are added.
  typename Columns::Stored coming[kInFlight];
  const auto fetch = [&](int top) {
#pragma unroll
    for (int r = 0; r < kInFlight; ++r) {
      coming[r] = columns.load(job.source,
                               stepped(slice, math::min(top + r, row_count - 1), job.source.row));
    }
  };
  if (working && row_count > 0) fetch(0);
  if (static_cast<int>(threadIdx.x) < row_count) {
    const int row = rows.first + threadIdx.x;
    shares[threadIdx.x] = {load_weights<Taps>(row_targets, row),
                           row_targets.windows[row].first - first.y};
  }
  __syncthreads();
#pragma unroll 1
  for (int z = 0; working && z < (Deep ? math::max(slices.size(), 1) : 1); ++z) {
    const int earliest = row_count > 0 ? math::min(shares[0].first, 0) : 0;
    OpenRows<Real, Taps, Columns, Deep> open{earliest, size.y,
                                             tile + earliest * kPitch + parked(Columns::column(0)),
                                             job.depth.weights_of(first.z)[order[z]], z == 0};
    const RowShares<Real, Taps>* batch = shares;
#pragma unroll 1
    for (int top = 0; top < row_count; top += kInFlight, batch += kInFlight) {
      typename Columns::Stored arrived[kInFlight];
#pragma unroll
      for (int r = 0; r < kInFlight; ++r) arrived[r] = coming[r];
      const bool last = top + kInFlight >= row_count;
      if (Deep && last) slice = shifted(corner, order[z + 1] * job.source.slice);
      if (!last || (Deep && z + 1 < slices.size())) fetch(last ? 0 : top + kInFlight);
#pragma unroll
      for (int r = 0; r < kInFlight; ++r) {
        if (top + r >= row_count) break;
        open.add(batch[r], arrived[r]);
      }
    }
    open.advance_to(size.y);
  }
  __syncthreads();
  filter_tile(job, tiles, first, size, pixels.first, tile);
}

/// The largest n, from 0 to `most`, whose targets span no more than `room` sources.
int targets_within(const AxisGather& axis, int room, int most) {
  int low = 0;
  while (low < most) {
    const int middle = (low + most + 1) / 2;
    axis.sources_for(middle) <= room ? low = middle : most = middle - 1;
  }
  return low;
}

/// Equal parts of at most `most`, in whole multiples of `unit` where there is room for that.
int even_part(int size, int most, int unit) {
  if (size <= most) return size;
  if (most < unit) unit = 1;
  return parts_of(parts_of(size, parts_of(size, most / unit * unit)), unit) * unit;
}

struct Plan {
  Tiles tiles;
  bool packed;
};

std::optional<Plan> plan_tiles(const kernels::Resampling& job) {
  const AxisGather& across = job.axes[2];
  const Voxel size = kernels::size_of_volume(job.target);
  const bool planar = !kernels::has_channels_last(job.source);
  // Whole cache lines of channels, unless the halo would then take too much of the tile.
  const int most_interleaved = across.taps() <= 4 ? 32 : 16;
  // Narrow planes stand side by side, to fill the tile.
  const int plane_pitch = std::min(4 * parts_of(across.sources(), 4), kTileColumns);
  int channels = planar ? even_part(size.c, kTileColumns / plane_pitch, 1)
                        : even_part(size.c, most_interleaved, 4);
  while (!planar && channels > 1 && channels * across.sources_for(4) > kTileColumns) {
    channels = channels > 4 ? 4 : channels / 2;
  }
  const bool packed_pixels = !planar && channels % 4 == 0 && packs_channels(job.source);
  const bool packed_rows = !packed_pixels && packs_rows(job.source, planar ? 1 : channels);
  const int room = planar ? plane_pitch : kTileColumns / channels;
  const int slack = packed_rows && room < across.sources() ? 3 : 0;
  const int most_pixels = targets_within(across, room - slack, std::min(size.x, 4 * room));
  const int rows = targets_within(job.axes[1], kShrinkThreads,
                                  std::min(size.y, tile_rows_for(size_of(job.source.dtype))));
  if (most_pixels == 0 || rows == 0 || !has_short_rows(job.source, channels) ||
      !has_short_rows(job.target, channels)) {
    return {};
  }
  const int pixels = even_part(size.x, most_pixels, most_pixels < 64 ? 1 : 8);
  return Plan{{channels,
               rows,
               pixels,
               {planar ? plane_pitch : channels, planar},
               {planar ? pixels : channels, planar},
               packed_rows ? ~3 : ~0},
              packed_pixels || packed_rows};
}

template <class T>
void launch_tiles(const Context& context, const kernels::Resampling& job, const Plan& plan) {
  const AxisGather axes[] = {job.axes[0], job.axes[1], job.axes[2], job.axes[1].reversed()};
  const auto tables = kernels::make_weight_tables<RealOf<T>>(context, axes);
  const ResampleJob<T> work(job, tables);
  const Tiles& tiles = plan.tiles;
  const Voxel to = work.target.size;
  const Voxel count{to.n, parts_of(to.c, tiles.channels), to.z, parts_of(to.y, tiles.rows),
                    parts_of(to.x, tiles.pixels)};
  with_taps<T>(axes[3].taps(), [&]<int Taps>(Int<Taps>) {
    auto kernel = shrink_kernel<T, Taps, false, true>;
    if constexpr (sizeof(T) < 8) {
      if (plan.packed)
        kernel = axes[0].copies() ? shrink_kernel<T, Taps, true, false>
                                  : shrink_kernel<T, Taps, true, true>;
    }
    launch_walks(count, !tiles.source.planar, [&](const VolumeWalk& blocks) {
      launch(context, kernel, blocks.block_each(kShrinkThreads), work, tables.axes[3], tiles,
             blocks);
    });
  });
}

}  // namespace

bool resample_shrinking(const Context& context, const kernels::Resampling& job) {
  if (job.axes[1].reversed().taps() > kMostOverlap) return false;
  const std::optional<Plan> plan = plan_tiles(job);
  if (!plan) return false;
  with_storage_type(job.source.dtype, [&]<class T>(T) { launch_tiles<T>(context, job, *plan); });
  return true;
}

}  // namespace mipgrad::cuda
