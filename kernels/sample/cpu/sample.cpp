// The sampler on the CPU. Footprints, taps and weights are computed with a batch's samples across
// the vector lanes. Texels are then read with their channels across the lanes.
#include "sample/sample.h"

#include <optional>

#include "common/dispatch.h"
#include "runtime/parallel.h"
#include "sample/cpu/bands.h"
#include "sample/cpu/batch.h"
#include "sample/cpu/sorted.h"

// Most time goes to texels, which fill 128 bits, so AVX-512 would add build time and little speed.
#undef HWY_DISABLED_TARGETS
#define HWY_DISABLED_TARGETS (~(HWY_AVX2 | HWY_NEON | HWY_EMU128 | HWY_SCALAR))
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "sample/cpu/sample.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "common/cpu/rows-inl.h"
#include "sample/cpu/channels-inl.h"
#include "sample/cpu/slopes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mipgrad::cpu::HWY_NAMESPACE {
namespace {

using kernels::SampleGradientJob;
using kernels::SampleJob;

constexpr std::int64_t kBatchesPerTask = 1024 / kLanes;

template <class T, int Width>
void gather_batches(const SampleJob& job, const math::PyramidView<const T>& pyramid,
                    SampleOf<T>* output, std::int64_t begin, std::int64_t end) {
  Plans<RealOf<T>> plans(job, pyramid.scale);
  Round<Width, RealOf<T>> round(plans, pyramid, job.options.wrap);
  Colours<T> sums(job.levels);
  for (std::int64_t index = begin; index < end; ++index) {
    const Batch batch(job, index);
    plans.make(batch);
    sums.for_each_block([&]() HWY_ATTR {
      sums.clear();
      round.for_each([&]() HWY_ATTR {
        const math::Level<const T> level = pyramid.levels[round.level].at(batch.image);
        sums.gather(level, round.interior);
        round.for_edges([&](const auto& texel) HWY_ATTR { sums.gather(level, texel); });
      });
      sums.store(output, batch);
    });
    for_each_lane(plans.spoiled, [&](int k) {
      std::fill_n(output + (batch.first + k) * job.channels, job.channels,
                  math::narrow<SampleOf<T>>(NAN));
    });
  }
}

/// The bands that each sample of a batch reaches.
template <class Real>
class Reaches {
 public:
  explicit Reaches(const SampleJob& job) : wrap_(job.options.wrap.v) {
    std::int64_t rows = job.levels[0].shape[1];
    for (int i = 0; i < job.levels.size(); ++i) {
      rows = std::min(rows, job.levels[i].shape[1]);
      radii_[i + 1] = Real(0.5) * Real(math::width_of(job.options.filter)) / Real(rows);
    }
  }

  /// Returns the reach of them all.
  HWY_NOINLINE BandReach find(const Plans<Real>& plans) {
    if (wrap_ == Wrap::repeat) return find_as<Wrap::repeat>(plans);
    if (wrap_ == Wrap::reflection) return find_as<Wrap::reflection>(plans);
    return find_as<Wrap::border>(plans);
  }

  HWY_INLINE BandReach operator[](int k) const { return {low_[k], high_[k]}; }

 private:
  template <Wrap kWrap>
  HWY_INLINE BandReach find_as(const Plans<Real>& plans) {
    const Real radius = radii_[plans.level_range().end];
    int low = kBands, high = 0;
    MIPGRAD_ACROSS_LANES
    for (int k = 0; k < kLanes; ++k) {
      const BandReach reach = band_reach<kWrap>(plans.get(k, 4), radius);
      low_[k] = reach.low;
      high_[k] = reach.high;
      const int unused = plans.levels[k] > 0 ? 0 : 4 * kBands;
      low = std::min(low, reach.low + unused);
      high = std::max(high, reach.high - unused);
    }
    return {low, high};
  }

  alignas(64) int low_[kLanes], high_[kLanes];
  Real radii_[kMaxLevels + 1] = {};  // The filter's widest, in uv, on the first so many levels.
  Wrap wrap_;
};

/// Enters batches in a BandIndex, for one thread.
template <class Real>
class BandIndexer {
 public:
  BandIndexer(const SampleJob& job, BandIndex& bands) : bands_(bands), reaches_(job) {}
  ~BandIndexer() { bands_.add_work(work_); }

  HWY_NOINLINE void enter(std::int64_t index, const Plans<Real>& plans) {
    bands_[index] = reaches_.find(plans);
    int probes = 0;
    for (int k = 0; k < kLanes; ++k) probes += plans.get(k, 1).taps * plans.levels[k];
    // One sample stands for the batch, which evens out over many.
    const int* const live = std::ranges::find_if(plans.levels, [](int count) { return count > 0; });
    if (probes == 0) return;
    const BandReach reach = reaches_[static_cast<int>(live - plans.levels)];
    work_[(reach.low + reach.high) / 2 & (kBands - 1)] += kLanes + probes * plans.parts();
  }

 private:
  BandIndex& bands_;
  Reaches<Real> reaches_;
  std::array<std::int64_t, kBands> work_{};
};

template <class Real>
void index_batches(const SampleJob& job, const math::TextureScale<Real>& scale, BandIndex& bands,
                   std::int64_t begin, std::int64_t end) {
  Plans<Real> plans(job, scale);
  BandIndexer<Real> indexer(job, bands);
  for (std::int64_t index = begin; index < end; ++index) {
    plans.make(Batch(job, index));
    indexer.enter(index, plans);
  }
}

/// Also fills `bands` if given, which saves making all plans once more.
template <class T, int Width>
void differentiate_batches(const SampleJob& job, const SampleGradientJob& wanted,
                           const math::PyramidView<const T>& pyramid, BandIndex* bands,
                           std::int64_t begin, std::int64_t end) {
  using Real = RealOf<T>;
  Plans<Real> plans(job, pyramid.scale);
  Round<Width, Real> round(plans, pyramid, job.options.wrap);
  Colours<T> grad_output(job.levels);
  PlanGradients<Real> gradients(plans, job, wanted);
  Readings<Real> readings;
  std::optional<BandIndexer<Real>> indexer;
  if (bands) indexer.emplace(job, *bands);
  for (std::int64_t index = begin; index < end; ++index) {
    const Batch batch(job, index);
    plans.make(batch);
    if (indexer) indexer->enter(index, plans);
    gradients.start();
    grad_output.for_each_block([&]() HWY_ATTR {
      grad_output.load(static_cast<const SampleOf<T>*>(wanted.grad_output), batch);
      round.for_each([&]() HWY_ATTR {
        const math::Level<const T> level = pyramid.levels[round.level].at(batch.image);
        alignas(64) Real dots[Width * Width * kLanes] = {};
        grad_output.dot(level, round.interior, dots);
        readings.set_interior(round, dots);
        round.for_edges([&](const auto& texel) HWY_ATTR {
          std::fill_n(dots, kLanes, Real(0));
          grad_output.dot(level, texel, dots);
          for_each_lane(texel.lanes, [&](int k) HWY_ATTR {
            readings.add(k, round.edge_weight(texel, k), dots[k]);
          });
        });
        gradients.add(round, readings);
      });
    });
    gradients.store(batch);
  }
}

/// One thread's share of one image's gradient.
struct Owner {
  const BandIndex* bands;  // Null if the run is every band.
  std::int64_t image;
  BandRun run;

  OwnRows rows(int height) const {
    const unsigned first = BandRun::first_row(run.first, height);
    return {first, BandRun::first_row(run.end, height) - first};
  }
};

template <class Real, int Width>
void scatter_owned(const SampleJob& job, const SampleGradientJob& wanted,
                   const math::PyramidView<Real>& sums, const Owner& owner) {
  Plans<Real> plans(job, sums.scale);
  Reaches<Real> reaches(job);
  Round<Width, Real> round(plans, sums, job.options.wrap);
  Colours<Real> grad_output(wanted.levels);
  const std::int64_t batches = Batch::per_image(job);
  constexpr std::int64_t kRoundsApart = 1'000'003;  // So that rounds draw unrelated lots.
  for (std::int64_t index = owner.image * batches; index < (owner.image + 1) * batches; ++index) {
    const BandReach reach = owner.bands ? (*owner.bands)[index] : BandReach{0, kBands - 1};
    if (!reach.meets(owner.run)) continue;
    const Batch batch(job, index);
    plans.make(batch);
    if (reach.low < owner.run.first || reach.high >= owner.run.end) {
      reaches.find(plans);
      const BandRun run = owner.run;
      for (int k = 0; k < kLanes; ++k) plans.levels[k] *= reaches[k].meets(run);
    }
    grad_output.for_each_block([&]() HWY_ATTR {
      with_storage_for<Real>(job.levels[0].dtype, [&]<class T>(T) HWY_ATTR {
        grad_output.load(static_cast<const T*>(wanted.grad_output), batch);
      });
      round.for_each([&]() HWY_ATTR {
        const math::Level<Real> level = sums.levels[round.level].at(owner.image);
        const OwnRows rows = owner.rows(level.height);
        grad_output.scatter(level, round.interior, rows);
        round.for_edges([&](const auto& at) HWY_ATTR { grad_output.scatter(level, at, rows); });
        const int lane =
            static_cast<int>(kernels::Spills::lot(index + round.number() * kRoundsApart));
        if (lane >= kLanes || !wanted.spills.is_on()) return;
        const auto relieve = [&](const auto& at) HWY_ATTR {
          grad_output.relieve(level, at, rows, lane, wanted.spills);
        };
        relieve(round.interior);
        round.for_edges(relieve);
      });
    });
  }
}

bool is_worth_threads(const SampleJob& job) { return Batch::in_all(job) > 4 * kBatchesPerTask; }

template <class Real>
void scatter_images(const Context& context, const SampleJob& job, const SampleGradientJob& wanted,
                    BandIndex* bands) {
  const auto sums = math::pyramid_view<Real>(wanted.levels);
  if (bands && wanted.slopes() == math::Slopes::none) {
    parallel_ranges(context, Batch::in_all(job), kBatchesPerTask,
                    [&](std::int64_t begin, std::int64_t end) {
                      index_batches(job, sums.scale, *bands, begin, end);
                    });
  }
  const auto runs = bands ? bands->split(context.threads()) : std::vector<BandRun>(1);
  const std::int64_t owners = job.images * std::ssize(runs);
  parallel_ranges(context, owners, is_worth_threads(job) ? 1 : owners,
                  [&](std::int64_t begin, std::int64_t end) {
                    for (std::int64_t i = begin; i < end; ++i) {
                      const Owner owner{bands, i / std::ssize(runs), runs[i % runs.size()]};
                      with_filter_width(job.options.filter, [&]<int Width>(Int<Width>) {
                        scatter_owned<Real, Width>(job, wanted, sums, owner);
                      });
                    }
                  });
}

/// Calls body(pyramid, Int<Width>{}, begin, end) for ranges of batches, on all threads.
template <class Body>
void read_batches(const Context& context, const SampleJob& job, const Body& body) {
  with_texel_type(job.levels[0].dtype, [&]<class T>(T) {
    const auto pyramid = math::pyramid_view<const T>(job.levels);
    parallel_ranges(context, Batch::in_all(job), kBatchesPerTask,
                    [&](std::int64_t begin, std::int64_t end) {
                      with_filter_width(job.options.filter,
                                        [&](auto width) { body(pyramid, width, begin, end); });
                    });
  });
}

}  // namespace

void sample_forward(const Context& context, const SampleJob& job, void* output) {
  read_batches(context, job,
               [&]<class T, int Width>(const math::PyramidView<const T>& pyramid, Int<Width>,
                                       std::int64_t begin, std::int64_t end) {
                 gather_batches<T, Width>(job, pyramid, static_cast<SampleOf<T>*>(output), begin,
                                          end);
               });
}

void sample_gradients(const Context& context, const SampleJob& job,
                      const SampleGradientJob& wanted) {
  const bool scatters = !wanted.levels.empty();
  std::unique_ptr<BandIndex> bands;
  if (scatters && is_worth_threads(job) && context.threads() > 1 &&
      job.images < 2 * context.threads()) {
    bands = std::make_unique<BandIndex>(Batch::in_all(job));
  }
  if (wanted.slopes() != math::Slopes::none) {
    read_batches(context, job,
                 [&]<class T, int Width>(const math::PyramidView<const T>& pyramid, Int<Width>,
                                         std::int64_t begin, std::int64_t end) {
                   differentiate_batches<T, Width>(job, wanted, pyramid, bands.get(), begin, end);
                 });
  }
  if (!scatters) return;
  with_real_type(wanted.levels[0].dtype, [&]<class Real>(Real) {
    scatter_images<Real>(context, job, wanted, bands.get());
  });
}

}  // namespace mipgrad::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mipgrad::cpu {

HWY_EXPORT(sample_forward);
HWY_EXPORT(sample_gradients);

void sample(const Context& context, const kernels::SampleJob& job, void* output) {
  sample_sorted(context, job, output, [&](const kernels::SampleJob& part, void* values) {
    HWY_DYNAMIC_DISPATCH(sample_forward)(context, part, values);
  });
}

void sample_backward(const Context& context, const kernels::SampleJob& job,
                     const kernels::SampleGradientJob& gradients) {
  sample_sorted_backward(
      context, job, gradients,
      [&](const kernels::SampleJob& part, const kernels::SampleGradientJob& wanted) {
        HWY_DYNAMIC_DISPATCH(sample_gradients)(context, part, wanted);
      });
}

}  // namespace mipgrad::cpu
#endif
