// Who owns which part of the levels' gradient on the CPU.
//
// Every level is cut into the same 256 bands of v. Each thread takes a run of bands, visits the
// samples that reach it, in order, and writes only its own rows. So there are no atomics, locks or
// private copies, and each texel's sum has the same order at any thread count.
#pragma once

#include <mipgrad/math/texture.h>

#include <array>
#include <atomic>
#include <memory>
#include <vector>

namespace mipgrad::cpu {

inline constexpr int kBands = 256;

/// Bands [first, end).
struct BandRun {
  int first = 0, end = kBands;

  /// The first row whose centre lies in `band` or below it.
  static int first_row(int band, int height) {
    return static_cast<int>((std::int64_t{band} * height + kBands / 2 - 1) / kBands);
  }
};

/// Bands first to first + extra, continuing at the top after the last.
struct BandReach {
  std::uint8_t first, extra;

  MIPGRAD_INLINE bool meets(BandRun run) const {
    return static_cast<std::uint8_t>(first - run.first) < run.end - run.first ||
           static_cast<std::uint8_t>(run.first - first) <= extra;
  }
};

/// The bands that hold every texel that a plan touches, and perhaps one more each way.
template <class Real>
MIPGRAD_INLINE BandReach band_reach(const math::Plan<Real>& plan,
                                    const math::PyramidView<Real>& pyramid,
                                    const SampleOptions& options) {
  const int coarse = plan.fine_level + (plan.coarse_share > 0);
  const int rows = math::min(pyramid.levels[plan.fine_level].height, pyramid.levels[coarse].height);
  const Real filter_radius = Real(0.5) * Real(math::width_of(options.filter)) / Real(rows);
  const Real reach = plan.reach_v() + filter_radius + Real(0.25) / kBands;
  // Far from the texture, rounding could move a tap by more than the margin just added.
  if (!(reach < Real(0.49) && math::abs(plan.v) < 256)) return {0, kBands - 1};

  Real v = plan.v;
  if (options.wrap == Wrap::reflection) v = 1 - math::abs(math::modulo(v, Real(2)) - 1);
  v = math::clamp(v, Real(0), Real(1));
  int low = static_cast<int>((v - reach + 1) * kBands) - kBands;
  int high = static_cast<int>((v + reach) * kBands);
  if (options.wrap != Wrap::repeat) {
    low = math::max(low, 0);
    high = math::min(high, kBands - 1);
  }
  return {static_cast<std::uint8_t>(low), static_cast<std::uint8_t>(high - low)};
}

/// The reach of every sample, and of every chunk of samples, so that a thread skips most at once.
class BandIndex {
 public:
  static constexpr std::int64_t kChunk = 64;

  explicit BandIndex(std::int64_t chunks)
      : samples_(new BandReach[chunks * kChunk]), chunks_(new BandReach[chunks]) {}

  BandReach* samples_of(std::int64_t chunk) const { return &samples_[chunk * kChunk]; }
  BandReach chunk(std::int64_t chunk) const { return chunks_[chunk]; }

  /// Call once the chunk's first `count` samples are set.
  void close_chunk(std::int64_t chunk, int count) {
    int low = kBands, high = 0;
    for (const BandReach* reach = samples_of(chunk); count-- > 0; ++reach) {
      low = math::min<int>(low, reach->first);
      high = math::max(high, reach->first + reach->extra);
    }
    chunks_[chunk] = {static_cast<std::uint8_t>(low),
                      static_cast<std::uint8_t>(math::min(high - low, kBands - 1))};
  }

  void add_work(const std::array<std::int64_t, kBands>& probes) {
    for (int band = 0; band < kBands; ++band) {
      if (probes[band] != 0) work_[band] += probes[band];
    }
  }

  /// At most `count` runs of about equal work, which cover all bands.
  std::vector<BandRun> split(int count) const {
    std::int64_t total = 0, done = 0;
    for (const auto& work : work_) total += work;
    std::vector<BandRun> runs(1);
    for (int band = 0; band + 1 < kBands && std::ssize(runs) < count; ++band) {
      done += work_[band];
      if (done * count < total * std::ssize(runs)) continue;
      runs.back().end = band + 1;
      runs.push_back({band + 1, kBands});
    }
    return runs;
  }

 private:
  std::unique_ptr<BandReach[]> samples_, chunks_;
  std::array<std::atomic<std::int64_t>, kBands> work_{};
};

}  // namespace mipgrad::cpu
