// Who owns which part of the levels' gradient on the CPU.
//
// Every level is cut into the same 256 bands of v. Each thread takes a run of bands, visits the
// batches that reach it, in order, and writes only its own rows. So there are no atomics, locks or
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

/// Bands low to high, counted modulo kBands.
struct BandReach {
  int low, high;

  MIPGRAD_INLINE bool meets(BandRun run) const {
    return (((low - run.first) & (kBands - 1)) < run.end - run.first) |
           (((run.first - low) & (kBands - 1)) <= high - low);
  }
};

/// The bands that hold every texel that a plan touches, and perhaps one more each way.
/// `filter_radius` is in uv. Nothing here branches on data.
template <Wrap kWrap, class Real>
MIPGRAD_INLINE BandReach band_reach(const math::Plan<Real>& plan, Real filter_radius) {
  const Real wanted = plan.reach_v() + filter_radius + Real(0.25) / kBands;
  // Far from the texture, rounding could move a tap by more than the margin just added.
  const Real reach = (wanted < 1) & (math::abs(plan.v) < 256) ? wanted : Real(1);

  Real v = plan.v;
  if (kWrap == Wrap::reflection) v = 1 - math::abs(math::modulo(v, Real(2)) - 1);
  v = math::clamp(v, Real(0), Real(1));
  const int low = static_cast<int>((v - reach + 1) * kBands) - kBands;
  const int high = static_cast<int>((v + reach) * kBands);
  if (kWrap == Wrap::repeat) return {low, high};
  return {math::max(low, 0), math::min(high, kBands - 1)};
}

/// The reach of every batch, so that a thread skips most at once, and the work in every band.
class BandIndex {
 public:
  explicit BandIndex(std::int64_t batches) : reaches_(new BandReach[batches]) {}

  BandReach& operator[](std::int64_t batch) const { return reaches_[batch]; }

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
  std::unique_ptr<BandReach[]> reaches_;
  std::array<std::atomic<std::int64_t>, kBands> work_{};
};

}  // namespace mipgrad::cpu
