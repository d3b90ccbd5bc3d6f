// Max pooling. The forward offers up to three taps at a time to a whole row of windows, which
// vectorizes. The backward gives each task a band of the gradient to own, and scatters into that.
#include <limits>

#include "common/cpu/loop_hints.h"
#include "common/dispatch.h"
#include "max_pool/max_pool.h"
#include "runtime/parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "max_pool/cpu/max_pool.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "common/cpu/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mipgrad::cpu::HWY_NAMESPACE {
namespace {

using kernels::kChannel;
using kernels::kWidth;
using kernels::MaxPooling;
using kernels::Volume;
using kernels::Voxel;
using math::Window;

/// Values along a row of a task.
constexpr int kRowValues = 2048;
constexpr int kMostChannels = 64;

/// The outputs, within `outputs`, whose window starts at `low` to `high`.
Window starting_within(const math::MaxWindows& windows, int low, int high, Window outputs) {
  const auto first_from = [&](int position) {
    const auto output = divide_up(std::max(position + windows.padding, 0), windows.stride);
    return static_cast<int>(std::clamp<std::int64_t>(output, outputs.first, outputs.end));
  };
  return {first_from(low), first_from(high + 1)};
}

/// The best values so far of a row of windows. A winner is kept as its index less that of its
/// window's start in row 0, which is the same number for every window that one tap is offered to.
template <class Real>
struct Contest {
  Real* HWY_RESTRICT best;
  std::uint32_t* HWY_RESTRICT winner;
  int stride, dilation, channels;

  /// Offers `Taps` taps along a row, from `tap` on, to `windows`. `values` starts at the first.
  template <int Taps>
  HWY_NOINLINE void offer(const Real* values, Window windows, std::uint32_t tap) const {
    const std::int64_t first = std::int64_t{windows.first} * channels, count = windows.size();
    if (stride == 1) return offer_run<Taps>(values, 1, first, count * channels, tap);
    if (channels == 1 && stride == 2) return offer_run<Taps>(values, 2, first, count, tap);
    if (channels == 1) return offer_run<Taps>(values, stride, first, count, tap);
    for (std::int64_t x = 0; x < count; ++x) {
      offer_run<Taps>(values + x * stride * channels, 1, first + x * channels, channels, tap);
    }
  }

 private:
  template <int Taps>
  HWY_INLINE void offer_run(const Real* HWY_RESTRICT values, std::int64_t step, std::int64_t first,
                            std::int64_t count, std::uint32_t tap) const {
    using Bits = hwy::MakeUnsigned<Real>;
    Real* HWY_RESTRICT const bests = best + first;
    std::uint32_t* HWY_RESTRICT const winners = winner + first;
    const std::uint32_t apart = dilation;
    const std::int64_t pitch = std::int64_t{dilation} * channels;
    MIPGRAD_ACROSS_LANES
    for (std::int64_t i = 0; i < count; ++i) {
      Real held = bests[i];
      std::uint32_t holder = winners[i];
      MIPGRAD_UNROLL
      for (int t = 0; t + 1 < Taps; ++t) {
        const Real value = values[i * step + t * pitch];
        holder = math::beats(value, held) ? tap + t * apart : holder;
        held = math::beats(value, held) ? value : held;
      }
      // The last as arithmetic, so that the compiler makes no masked store of it: those are slow.
      const Real value = values[i * step + (Taps - 1) * pitch];
      const bool wins = math::beats(value, held);
      winners[i] = holder ^ ((holder ^ (tap + (Taps - 1) * apart)) & (0u - wins));
      const Bits change = math::bit_cast<Bits>(held) ^ math::bit_cast<Bits>(value);
      bests[i] = math::bit_cast<Real>(math::bit_cast<Bits>(held) ^ (change & (Bits{0} - wins)));
    }
  }
};

template <class Real>
class ForwardTask {
 public:
  ForwardTask(const MaxPooling& pool, const ConstView& input, const View& output,
              const std::optional<View>& indices)
      : pool_(pool), input_(input), output_(output), indices_(indices) {}

  void run(const Boxes::Box& box) {
    const math::MaxWindows& across = pool_.columns;
    const Window outputs{box.first.x, box.first.x + box.size.x};
    const int left = std::clamp(across.start(outputs.first), 0, across.inputs - 1);
    const int right =
        std::clamp(across.start(outputs.end - 1) + across.span(), left, across.inputs - 1);
    const int channels = box.size.c;
    const Rows<Real> source(input_, channels, right - left + 1);
    const Rows<Real> target(output_, channels, box.size.x);
    Real* const loaded = values_.reserve(source.size() + target.size());
    const Contest<Real> contest{loaded + source.size(), winners_.reserve(2 * target.size()),
                                across.stride, across.dilation, channels};
    std::uint32_t* const first_taps = contest.winner + target.size();
    for (int x = 0; x < box.size.x; ++x) {
      const int tap = across.taps(outputs.first + x).first - across.start(outputs.first + x);
      std::fill_n(first_taps + x * channels, channels, tap);
    }
    // Only these taps can reach the input, however much padding the kernel covers.
    const int first_tap = std::max(0, -across.start(outputs.end - 1)) / across.dilation;
    const int last_tap =
        std::min(across.kernel - 1, (right - across.start(outputs.first)) / across.dilation);
    const auto reach = [&](int first, int last) {
      return starting_within(across, -first * across.dilation, right - last * across.dilation,
                             outputs);
    };
    Window whole = reach(first_tap, last_tap);
    whole.end = std::max(whole.end, whole.first);

    for (Voxel at = box.first; at.y < box.first.y + box.size.y; ++at.y) {
      const math::Taps rows = pool_.rows.taps(at.y);
      const auto row_index = [&](int row) { return std::uint32_t(row) * across.inputs; };
      std::fill_n(contest.best, target.size(), -std::numeric_limits<Real>::infinity());
      const std::uint32_t top = row_index(rows.first);
      for (std::int64_t i = 0; i < target.size(); ++i) contest.winner[i] = top + first_taps[i];
      for (int j = 0; j < rows.count; ++j) {
        const int row = rows.first + j * pool_.rows.dilation;
        const Real* values = source.load({at.n, at.c, 0, row, left}, loaded);
        const auto offer = [&]<int Taps>(Int<Taps>, int tap, Window windows) HWY_ATTR {
          if (windows.first >= windows.end) return;
          const int shift = tap * across.dilation;
          const std::int64_t column = across.start(windows.first) + shift - left;
          contest.template offer<Taps>(values + column * channels,
                                       {windows.first - at.x, windows.end - at.x},
                                       row_index(row) + shift);
        };
        // Windows that lie wholly within the row take several taps for each load and store.
        int tap = first_tap;
        for (; tap + 2 <= last_tap; tap += 3) offer(Int<3>{}, tap, whole);
        for (; tap <= last_tap; ++tap) offer(Int<1>{}, tap, whole);
        for (tap = first_tap; tap <= last_tap && whole.size() < outputs.size(); ++tap) {
          const Window reached = reach(tap, tap);
          offer(Int<1>{}, tap, {reached.first, std::min(reached.end, whole.first)});
          offer(Int<1>{}, tap, {std::max(reached.first, whole.end), reached.end});
        }
      }
      target.store(at, contest.best, Write::overwrite);
      if (indices_ && indices_->dtype == DType::uint16) {
        store_indices<std::uint16_t>(*indices_, at, box.size, contest.winner, true);
      } else if (indices_) {
        store_indices<std::int64_t>(*indices_, at, box.size, contest.winner, rows.count > 0);
      }
    }
  }

 private:
  template <class Index>
  void store_indices(const Volume<Index>& indices, const Voxel& at, const Voxel& size,
                     const std::uint32_t* winners, bool has_rows) const {
    const math::MaxWindows across = pool_.columns;
    Index* const row = indices.at(at);
    const std::int64_t pixel_stride = indices.stride[kWidth], step = indices.stride[kChannel];
    const int pixels = size.x, channels = size.c, left = at.x;
    if (channels == 1) {
      for (int x = 0; x < pixels; ++x) row[x * pixel_stride] = winners[x] + across.start(left + x);
    } else {
      for (int x = 0; x < pixels; ++x, winners += channels) {
        const int start = across.start(left + x);
        for (int c = 0; c < channels; ++c) row[x * pixel_stride + c * step] = winners[c] + start;
      }
    }
    // Windows of nothing but padding need a dilation wider than the input.
    if (has_rows && across.dilation <= across.inputs) return;
    for (int x = 0; x < pixels; ++x) {
      if (has_rows && across.taps(left + x).count > 0) continue;
      for (int c = 0; c < channels; ++c)
        row[x * pixel_stride + c * step] = static_cast<Index>(math::kNoWinner);
    }
  }

  const MaxPooling& pool_;
  const ConstView& input_;
  const View& output_;
  const std::optional<View>& indices_;
  Scratch<Real> values_;
  Scratch<std::uint32_t> winners_;
};

template <class Real>
void forward(const Context& context, const MaxPooling& pool, const ConstView& input,
             const View& output, const std::optional<View>& indices) {
  const int channels = channels_per_task(input, kMostChannels);
  const Boxes boxes{kernels::size_of_volume(output), {1, channels, 1, 32, kRowValues / channels}};
  parallel_ranges(context, boxes.count(), boxes.grain(0.5 * pool.rows.kernel * pool.columns.kernel),
                  [&](std::int64_t begin, std::int64_t end) HWY_ATTR {
                    ForwardTask<Real> task(pool, input, output, indices);
                    for (std::int64_t i = begin; i < end; ++i) task.run(boxes[i]);
                  });
}

/// Adds the gradients of the windows that reach a band of whole rows, in the windows' order.
template <class Real, class Index>
void scatter_band(const MaxPooling& pool, const ConstView& grad_output, const ConstView& index_view,
                  const Boxes::Box& band, Real* loaded, Real* sums) {
  const Volume<const Index> indices(index_view);
  const int channels = band.size.c, pixels = pool.columns.outputs;
  const Rows<Real> source(grad_output, channels, pixels);
  const std::uint64_t origin = std::int64_t{band.first.y} * band.size.x;
  const std::uint64_t area = std::int64_t{band.size.y} * band.size.x;
  const std::int64_t pixel_stride = indices.stride[kWidth], step = indices.stride[kChannel];
  const Window rows = starting_within(pool.rows, band.first.y - pool.rows.span(),
                                      band.first.y + band.size.y - 1, {0, pool.rows.outputs});
  // Rows are cleared as the windows come to them, so that they are still in the cache.
  int cleared = 0;
  const auto clear_to = [&](int end) {
    const std::int64_t pitch = std::int64_t{band.size.x} * channels;
    for (; cleared < std::min(end, band.size.y); ++cleared)
      std::fill_n(sums + cleared * pitch, pitch, Real(0));
  };
  Real spare[kMostChannels] = {};  // For winners outside the band.
  for (Voxel at{band.first.n, band.first.c, 0, rows.first, 0}; at.y < rows.end; ++at.y) {
    clear_to(pool.rows.start(at.y) + pool.rows.span() + 1 - band.first.y);
    const Real* gradients = source.load(at, loaded);
    const Index* winners = indices.at(at);
    // Low bits count on from the windows' first row.
    const std::int64_t top = std::int64_t{pool.rows.start(at.y)} * band.size.x;
    const auto place = [=, &spare](Index winner, int c, int count) {
      const std::uint64_t pixel = top + static_cast<Index>(winner - top) - origin;
      return (pixel < area ? sums + pixel * count : spare) + c;
    };
    if (channels == 1) {
      scatter_add(gradients, pixels,
                  [=](std::int64_t x) { return place(winners[x * pixel_stride], 0, 1); });
    } else if (channels >= 8) {
      for (int x = 0; x < pixels; ++x, gradients += channels, winners += pixel_stride) {
        scatter_add(gradients, channels,
                    [=](std::int64_t c) { return place(winners[c * step], c, channels); });
      }
    } else {
      int c = 0;
      scatter_add(gradients, source.size(), [&](std::int64_t) {
        Real* const sum = place(winners[c * step], c, channels);
        if (++c == channels) c = 0, winners += pixel_stride;
        return sum;
      });
    }
  }
  clear_to(band.size.y);
}

template <class Real>
void backward(const Context& context, const MaxPooling& pool, const ConstView& grad_output,
              const ConstView& indices, const View& grad_input, Write write) {
  const Voxel size = kernels::size_of_volume(grad_input);
  const int channels = channels_per_task(grad_input, kMostChannels);
  // Windows that straddle two bands are read twice, so a band is several windows high.
  const std::int64_t rows = std::max<std::int64_t>(8 * std::int64_t{pool.rows.span() + 1},
                                                   (1 << 15) / (std::int64_t{size.x} * channels));
  const Boxes bands{
      size, {1, channels, 1, static_cast<int>(std::min<std::int64_t>(rows, size.y)), size.x}};
  parallel_ranges(
      context, bands.count(), bands.grain(1), [&](std::int64_t begin, std::int64_t end) HWY_ATTR {
        Scratch<Real> scratch;
        for (std::int64_t i = begin; i < end; ++i) {
          const Boxes::Box band = bands[i];
          const Rows<Real> target(grad_input, band.size.c, size.x);
          const std::int64_t count = target.size() * band.size.y;
          Real* const buffer =
              scratch.reserve(count + std::int64_t{channels} * pool.columns.outputs);
          const bool rows_adjoin = grad_input.strides[kernels::kHeight] == target.size();
          Real* const sums = rows_adjoin ? target.place(band.first, buffer, write) : buffer;
          const auto scatter = indices.dtype == DType::uint16 ? scatter_band<Real, std::uint16_t>
                                                              : scatter_band<Real, std::int64_t>;
          scatter(pool, grad_output, indices, band, buffer + count, sums);
          for (Voxel at = band.first; at.y < band.first.y + band.size.y; ++at.y) {
            target.store(at, sums + (at.y - band.first.y) * target.size(), write);
          }
        }
      });
}

}  // namespace

void pool_forward(const Context& context, const MaxPooling& pool, const ConstView& input,
                  const View& output, const std::optional<View>& indices) {
  with_real_type(input.dtype,
                 [&]<class Real>(Real) { forward<Real>(context, pool, input, output, indices); });
}

void pool_backward(const Context& context, const MaxPooling& pool, const ConstView& grad_output,
                   const ConstView& indices, const View& grad_input, Write write) {
  with_real_type(grad_input.dtype, [&]<class Real>(Real) {
    backward<Real>(context, pool, grad_output, indices, grad_input, write);
  });
}

}  // namespace mipgrad::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mipgrad::cpu {

HWY_EXPORT(pool_forward);
HWY_EXPORT(pool_backward);

void max_pool(const Context& context, const kernels::MaxPooling& pool, const ConstView& input,
              const View& output, const std::optional<View>& indices) {
  HWY_DYNAMIC_DISPATCH(pool_forward)(context, pool, input, output, indices);
}

void max_pool_backward(const Context& context, const kernels::MaxPooling& pool,
                       const ConstView& grad_output, const ConstView& indices,
                       const View& grad_input, Write write) {
  HWY_DYNAMIC_DISPATCH(pool_backward)(context, pool, grad_output, indices, grad_input, write);
}

}  // namespace mipgrad::cpu
#endif
