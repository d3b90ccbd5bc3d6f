// Separable resampling in tiles that fit the cache. Summing whole rows vectorizes perfectly and
// filtering along a row doesn't, so the latter runs on whichever side has fewer rows.
#include "resample/resample.h"
#include "runtime/parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "resample/cpu/resample.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "common/cpu/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mipgrad::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using kernels::Voxel;
using kernels::WeightTable;
using math::Window;

/// Rows filtered at once. Interleaved, they fill a vector even if a pixel has one channel.
constexpr int kGroup = 4;
constexpr int kTileRows = 64;
/// Values along the longer of a tile's source and target rows, times the rows filtered at once.
constexpr int kTileValues = 8192;

/// Pixels that fill whole vectors need no group.
int rows_at_once(int channels) { return channels % 4 == 0 ? 1 : kGroup; }

/// Filters pixels of `length` values, a multiple of Block. `from` starts at the first source.
/// Windows of `Taps` sources are unrolled.
template <int Block, int Taps, class Real>
void filter_pixels(const WeightTable<Real> table, Window targets, std::int64_t length,
                   const Real* HWY_RESTRICT from, Real* HWY_RESTRICT to) {
  const hn::CappedTag<Real, (Block & -Block)> d;
  constexpr int kLanes = static_cast<int>(hn::MaxLanes(decltype(d)())), kVectors = Block / kLanes;
  const int origin = table.windows[targets.first].first;
  const Real* weights = table.weights_of(targets.first);
  const auto sum_block = [&](const Real* pixel, std::int64_t step, int taps) HWY_ATTR {
    hn::Vec<decltype(d)> sums[kVectors];
    for (int v = 0; v < kVectors; ++v) sums[v] = hn::Zero(d);
    for (int tap = 0; tap < taps; ++tap, pixel += step) {
      const auto weight = hn::Set(d, weights[tap]);
      for (int v = 0; v < kVectors; ++v) {
        sums[v] = hn::MulAdd(weight, hn::LoadU(d, pixel + v * kLanes), sums[v]);
      }
    }
    for (int v = 0; v < kVectors; ++v) hn::StoreU(sums[v], d, to + v * kLanes);
    to += Block;
  };
  for (int x = targets.first; x < targets.end; ++x, weights += table.pitch) {
    const Window window = table.windows[x];
    if (Taps > 0 && window.size() == Taps) {
      sum_block(from + std::int64_t{window.first - origin} * Block, Block, Taps);
      continue;
    }
    for (std::int64_t block = 0; block < length; block += Block) {
      sum_block(from + (window.first - origin) * length + block, length, window.size());
    }
  }
}

template <class Real>
void filter_row(const WeightTable<Real>& table, Window targets, int length, const Real* from,
                Real* to) {
  auto filter = length % 32 == 0   ? filter_pixels<32, 0, Real>
                : length % 12 == 0 ? filter_pixels<12, 0, Real>
                : length % 8 == 0  ? filter_pixels<8, 0, Real>
                                   : filter_pixels<4, 0, Real>;
  // With so little to a pixel, loops would cost more than the arithmetic.
  if (length == 4 && table.pitch == 1) filter = filter_pixels<4, 1, Real>;
  if (length == 4 && table.pitch == 2) filter = filter_pixels<4, 2, Real>;
  if (length == 4 && table.pitch == 4) filter = filter_pixels<4, 4, Real>;
  filter(table, targets, length, from, to);
}

template <class Real>
void interleave(const Real* HWY_RESTRICT a, const Real* HWY_RESTRICT b, const Real* HWY_RESTRICT c,
                const Real* HWY_RESTRICT d, std::int64_t count, Real* HWY_RESTRICT to) {
  for (std::int64_t i = 0; i < count; ++i) {
    to[4 * i] = a[i];
    to[4 * i + 1] = b[i];
    to[4 * i + 2] = c[i];
    to[4 * i + 3] = d[i];
  }
}

template <class Real>
void deinterleave(const Real* HWY_RESTRICT from, std::int64_t count, Real* HWY_RESTRICT a,
                  Real* HWY_RESTRICT b, Real* HWY_RESTRICT c, Real* HWY_RESTRICT d) {
  for (std::int64_t i = 0; i < count; ++i) {
    a[i] = from[4 * i];
    b[i] = from[4 * i + 1];
    c[i] = from[4 * i + 2];
    d[i] = from[4 * i + 3];
  }
}

/// Sets `sums` to the weighted sum of row(0) to row(taps − 1), two rows a pass.
template <class Real, class Row>
HWY_INLINE void blend(int taps, const Real* weights, std::int64_t length, Real* HWY_RESTRICT sums,
                      const Row& row) {
  if (taps == 0) std::fill_n(sums, length, Real(0));
  for (int tap = 0; tap + 1 < taps; tap += 2) {
    const Real* HWY_RESTRICT const a = row(tap);
    const Real* HWY_RESTRICT const b = row(tap + 1);
    const Real of_a = weights[tap], of_b = weights[tap + 1];
    if (tap == 0) {
      for (std::int64_t i = 0; i < length; ++i) sums[i] = of_a * a[i] + of_b * b[i];
    } else {
      for (std::int64_t i = 0; i < length; ++i) sums[i] = sums[i] + of_a * a[i] + of_b * b[i];
    }
  }
  if (taps % 2 == 1) add_scaled(row(taps - 1), weights[taps - 1], length, sums, taps == 1);
}

/// One box of targets, one slice deep.
template <class Real>
class Tile {
 public:
  Tile(const kernels::Resampling& job, const kernels::WeightTables<Real>& tables,
       const Boxes::Box& box, Scratch<Real>& scratch)
      : depth_(tables.axes[0]),
        height_(tables.axes[1]),
        width_(tables.axes[2]),
        first_(box.first),
        size_(box.size),
        slices_(depth_.windows[first_.z]),
        columns_(width_.span(first_.x, first_.x + size_.x)),
        source_(job.source, size_.c, columns_.size()),
        target_(job.target, size_.c, size_.x),
        write_(job.write),
        scratch_(scratch) {}

  /// Filters each source row, then blends the results into each target row. Rows are filtered as
  /// they are needed, into a ring: it stays in the nearest cache, and reads overlap with writes.
  void grow() {
    const Window rows = height_.span(first_.y, first_.y + size_.y);
    const int at_once = rows_at_once(size_.c);
    const auto ring = static_cast<int>(divide_up(height_.pitch + at_once - 1, at_once)) * at_once;
    Real* const filtered = reserve(ring);
    const auto slot = [&](int row) {
      return filtered + (row - rows.first) % ring * target_.size();
    };
    for (int y = first_.y, next = rows.first; y < first_.y + size_.y; ++y) {
      const Window window = height_.windows[y];
      for (; next < std::min(window.end, rows.end); next += at_once) {
        const int count = std::min(at_once, rows.end - next);
        const Real* group[kGroup];
        for (int g = 0; g < count; ++g) group[g] = sum_slices(next + g, summed_row(g));
        filter_group(group, count, slot(next));
      }
      Real* const sums = target_.place(target_at(y), loose_, write_);
      blend(window.size(), height_.weights_of(y), target_.size(), sums,
            [&](int tap) { return slot(window.first + tap); });
      target_.store(target_at(y), sums, write_);
    }
  }

  /// Blends source rows into each target row, then filters those.
  void shrink() {
    Real* const filtered = reserve(kGroup);
    for (int y = first_.y; y < first_.y + size_.y; y += kGroup) {
      const int count = std::min(kGroup, first_.y + size_.y - y);
      sum_rows(y, count);
      const Real* group[kGroup] = {summed_row(0), summed_row(1), summed_row(2), summed_row(3)};
      if (interleaves()) filter_group(group, count, filtered);
      for (int g = 0; g < count; ++g) {
        Real* row = filtered + g * target_.size();
        if (!interleaves()) {
          row = target_.place(target_at(y + g), row, write_);
          filter_group(group + g, 1, row);
        }
        target_.store(target_at(y + g), row, write_);
      }
    }
  }

 private:
  /// Lays out the buffers, and returns room for this many target rows.
  Real* reserve(std::int64_t rows) {
    const std::int64_t from = source_.size(), to = target_.size();
    summed_ = scratch_.reserve(kGroup * from + kGroup * (from + to) + rows * to);
    loose_ = summed_ + kGroup * from;
    return loose_ + kGroup * (from + to);
  }

  bool copies_slice() const { return slices_.size() == 1 && depth_.weights_of(first_.z)[0] == 1; }
  bool interleaves() const { return rows_at_once(size_.c) > 1; }
  Real* summed_row(int g) const { return summed_ + g * source_.size(); }
  Voxel target_at(int y) const { return {first_.n, first_.c, first_.z, y, first_.x}; }
  const Real* load(int z, int y, Real* buffer) const {
    if (source_.size() == 0) return buffer;
    return source_.load({first_.n, first_.c, z, y, columns_.first}, buffer);
  }

  /// Source row y, resampled in depth.
  const Real* sum_slices(int y, Real* buffer) const {
    if (copies_slice()) return load(slices_.first, y, buffer);
    if (slices_.size() == 0) std::fill_n(buffer, source_.size(), Real(0));
    for (int tap = 0; tap < slices_.size(); ++tap) {
      add_scaled(load(slices_.first + tap, y, loose_), depth_.weights_of(first_.z)[tap],
                 source_.size(), buffer, tap == 0);
    }
    return buffer;
  }

  /// Resamples `count` rows from y on in depth and height, loading each source row once.
  void sum_rows(int y, int count) const {
    if (source_.is_direct() && copies_slice()) {  // Then a load costs nothing.
      for (int g = 0; g < count; ++g) {
        const Window window = height_.windows[y + g];
        blend(window.size(), height_.weights_of(y + g), source_.size(), summed_row(g),
              [&](int tap) { return load(slices_.first, window.first + tap, loose_); });
      }
      return;
    }
    bool started[kGroup] = {};
    const Window rows = height_.span(y, y + count);
    for (int z = slices_.first; z < slices_.end; ++z) {
      const Real slice_weight = depth_.weights_of(first_.z)[z - slices_.first];
      for (int row = rows.first; row < rows.end; ++row) {
        const Real* values = nullptr;
        for (int g = 0; g < count; ++g) {
          const Window window = height_.windows[y + g];
          if (!window.holds(row)) continue;
          if (values == nullptr) values = load(z, row, loose_);
          add_scaled(values, slice_weight * height_.weights_of(y + g)[row - window.first],
                     source_.size(), summed_row(g), !started[g]);
          started[g] = true;
        }
      }
    }
    for (int g = 0; g < count; ++g) {
      if (!started[g]) std::fill_n(summed_row(g), source_.size(), Real(0));
    }
  }

  /// Resamples `count` rows in width. `to` has room for a whole group.
  void filter_group(const Real** rows, int count, Real* to) const {
    const Window targets{first_.x, first_.x + size_.x};
    const std::int64_t pitch = target_.size();
    if (!interleaves()) {
      for (int g = 0; g < count; ++g) filter_row(width_, targets, size_.c, rows[g], to + g * pitch);
      return;
    }
    std::fill(rows + count, rows + kGroup, rows[0]);
    Real* const filtered = loose_ + kGroup * source_.size();
    interleave(rows[0], rows[1], rows[2], rows[3], source_.size(), loose_);
    filter_row(width_, targets, kGroup * size_.c, loose_, filtered);
    deinterleave(filtered, pitch, to, to + pitch, to + 2 * pitch, to + 3 * pitch);
  }

  WeightTable<Real> depth_, height_, width_;
  Voxel first_, size_;
  Window slices_, columns_;
  Rows<Real> source_, target_;
  Write write_;
  Scratch<Real>& scratch_;
  Real* summed_ = nullptr;  // A group of rows of the source's width.
  Real* loose_ = nullptr;   // For values that live only within one step.
};

template <class Real>
void resample_as(const Context& context, const kernels::Resampling& job) {
  const auto tables = kernels::make_weight_tables<Real>(context, job.axes);
  const Voxel from = kernels::size_of_volume(job.source), to = kernels::size_of_volume(job.target);
  const bool grows = to.y > from.y;
  const double shrink_x = std::max(1.0, 1.0 * from.x / to.x);
  const double shrink_y = std::max(1.0, 1.0 * from.y / to.y);
  const ConstView larger =
      job.source.elements() > job.target.elements() ? job.source : ConstView(job.target);
  const int channels = channels_per_task(larger, 64);
  const int columns =
      std::max(1, static_cast<int>(kTileValues / (rows_at_once(channels) * channels * shrink_x)));
  const int rows = kGroup * std::max(1, static_cast<int>(kTileRows / (kGroup * shrink_y)));
  const Boxes boxes{to, {1, channels, 1, rows, columns}};
  parallel_ranges(context, boxes.count(), boxes.grain(shrink_x * shrink_y),
                  [&](std::int64_t begin, std::int64_t end) HWY_ATTR {
                    Scratch<Real> scratch;
                    for (std::int64_t i = begin; i < end; ++i) {
                      Tile<Real> tile(job, tables, boxes[i], scratch);
                      grows ? tile.grow() : tile.shrink();
                    }
                  });
}

}  // namespace

void resample_volume(const Context& context, const kernels::Resampling& job) {
  with_real_type(job.source.dtype, [&]<class Real>(Real) { resample_as<Real>(context, job); });
}

}  // namespace mipgrad::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mipgrad::cpu {

HWY_EXPORT(resample_volume);

void resample(const Context& context, const kernels::Resampling& job) {
  HWY_DYNAMIC_DISPATCH(resample_volume)(context, job);
}

}  // namespace mipgrad::cpu
#endif
