// The sampler on the CPU. Footprints are computed a chunk of samples at a time, across vector
// lanes. Texels are then read with the channels across the lanes, which needs no gathers.
#include "common/sample.h"

#include <numeric>
#include <optional>

#include "common/dispatch.h"
#include "cpu/sample_bands.h"
#include "runtime/parallel.h"

// A texel fills 128 bits, so AVX-512 would add build time and no speed.
#undef HWY_DISABLED_TARGETS
#define HWY_DISABLED_TARGETS (~(HWY_AVX2 | HWY_NEON | HWY_EMU128 | HWY_SCALAR))
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/sample.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/sample_channels-inl.h"
#include "cpu/sample_quarters-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mipgrad::cpu::HWY_NAMESPACE {
namespace {

using kernels::SampleGradientJob;
using kernels::SampleJob;
using math::Slopes;

constexpr int kChunk = BandIndex::kChunk;
constexpr std::int64_t kChunksPerTask = 16;

std::int64_t chunks_per_image(const SampleJob& job) {
  return divide_up(job.samples_per_image(), kChunk);
}

/// Up to kChunk samples of one image, and their plans.
template <class Real>
struct Chunk {
  std::int64_t image = 0;
  int count = 0;
  std::int64_t samples[kChunk];
  math::Jacobian<Real> jacobians[kChunk];
  math::Plan<Real> plans[kChunk];

  void select(const SampleJob& job, std::int64_t index) {
    image = index / chunks_per_image(job);
    const std::int64_t first = index % chunks_per_image(job) * kChunk;
    count = static_cast<int>(std::min<std::int64_t>(kChunk, job.samples_per_image() - first));
    std::iota(samples, samples + count, image * job.samples_per_image() + first);
  }

  HWY_NOINLINE void plan(const SampleJob& job, const math::TextureScale<Real> scale) {
    // Whole vectors only, so that a sample's rounding doesn't depend on its place in the chunk.
    const int padded = static_cast<int>(divide_up(count, kLanes)) * kLanes;
    const auto* given = static_cast<const math::Jacobian<Real>*>(job.jacobian);
    for (int k = 0; k < padded; ++k) {
      jacobians[k] = given && k < count ? given[samples[k]] : math::Jacobian<Real>{};
    }
    math::TapLine<Real> lines[kChunk];
    for (int first = 0; first < padded; first += kLanes) {
      if (job.options.force_max_taps || job.options.clip_footprint) {  // These don't vectorize.
        for (int k = first; k < first + kLanes; ++k)
          lines[k] = math::tap_line(jacobians[k], scale, job.options);
      } else if (job.options.footprint == Footprint::opengl) {
        tap_lines<Footprint::opengl>(jacobians + first, scale, job.options, lines + first);
      } else if (job.options.footprint == Footprint::box) {
        tap_lines<Footprint::box>(jacobians + first, scale, job.options, lines + first);
      } else {
        tap_lines<Footprint::ellipse>(jacobians + first, scale, job.options, lines + first);
      }
    }
    const auto* uv = static_cast<const Real*>(job.uv);
    const auto* bias = static_cast<const Real*>(job.lod_bias);
    const SampleOptions options = job.options;
    for (int k = 0; k < count; ++k) {
      const std::int64_t i = samples[k];
      const math::Lookup<Real> at{uv[2 * i], uv[2 * i + 1], jacobians[k], bias ? bias[i] : 0};
      plans[k] = math::make_plan(at, lines[k], scale, options);
    }
  }

 private:
  static constexpr int kLanes = 16;

  template <Footprint kFootprint>
  HWY_NOINLINE static void tap_lines(const math::Jacobian<Real>* HWY_RESTRICT from,
                                     math::TextureScale<Real> scale, SampleOptions options,
                                     math::TapLine<Real>* HWY_RESTRICT to) {
    options.footprint = kFootprint;
    options.force_max_taps = options.clip_footprint = false;
    for (int k = 0; k < kLanes; ++k) {
      const math::TapLine<Real> line = math::tap_line(from[k], scale, options);
      to[k].step_u = line.step_u;
      to[k].step_v = line.step_v;
      to[k].span = line.span;
      to[k].lod = line.lod;
    }
  }
};

template <class T, class Channels>
struct GatherLevel : math::Level<const T> {
  Channels& sum;

  void add(int column, int row, RealOf<T> weight) const {
    sum.gather(this->texel(column, row), this->channel_stride, weight);
  }
};

template <class T, class Channels>
struct DotLevel : math::Level<const T> {
  const Channels& grad_output;

  RealOf<T> dot(int column, int row) const {
    return grad_output.dot(this->texel(column, row), this->channel_stride);
  }
};

template <class Real, class Channels>
struct ScatterLevel : math::Level<Real> {
  const Channels& grad_output;
  unsigned first_row, rows;

  void add(int column, int row, Real weight) const {
    if (row - first_row < rows) {
      grad_output.scatter(this->texel(column, row), this->channel_stride, weight);
    }
  }
};

template <class T, int Width, class Channels>
HWY_FLATTEN void gather_chunks(const SampleJob& job, const math::PyramidView<const T>& pyramid,
                               T* output, std::int64_t begin, std::int64_t end) {
  Channels sum(job.channels);
  Chunk<RealOf<T>> chunk;
  for (std::int64_t index = begin; index < end; ++index) {
    chunk.select(job, index);
    chunk.plan(job, pyramid.scale);
    for (int k = 0; k < chunk.count; ++k) {
      sum.clear();
      HWY_NAMESPACE::walk_weights<Width>(chunk.plans[k], job.options.wrap, [&](int level) {
        return GatherLevel<T, Channels>{pyramid.levels[level].at(chunk.image), sum};
      });
      sum.store(output + chunk.samples[k] * job.channels);
    }
  }
}

template <class Real>
HWY_NOINLINE void store_gradients(const SampleJob& job, const SampleGradientJob& wanted,
                                  const math::TextureScale<Real>& scale, const Chunk<Real>& chunk,
                                  const math::PlanGradient<Real>* gradients) {
  for (int k = 0; k < chunk.count; ++k) {
    const std::int64_t i = chunk.samples[k];
    if (wanted.uv) {
      static_cast<Real*>(wanted.uv)[2 * i] = gradients[k].u;
      static_cast<Real*>(wanted.uv)[2 * i + 1] = gradients[k].v;
    }
    if (wanted.lod_bias) static_cast<Real*>(wanted.lod_bias)[i] = gradients[k].line.lod;
    if (wanted.jacobian) {
      static_cast<math::Jacobian<Real>*>(wanted.jacobian)[i] =
          math::jacobian_gradient(chunk.jacobians[k], gradients[k], scale, job.options);
    }
  }
}

template <class T, int Width, Slopes kSlopes, class Channels>
HWY_FLATTEN void differentiate_chunks(const SampleJob& job, const SampleGradientJob& wanted,
                                      const math::PyramidView<const T>& pyramid, std::int64_t begin,
                                      std::int64_t end) {
  using Real = RealOf<T>;
  Channels grad_output(job.channels);
  Chunk<Real> chunk;
  math::PlanGradient<Real> gradients[kChunk];
  for (std::int64_t index = begin; index < end; ++index) {
    chunk.select(job, index);
    chunk.plan(job, pyramid.scale);
    for (int k = 0; k < chunk.count; ++k) {
      grad_output.load(static_cast<const T*>(wanted.grad_output) + chunk.samples[k] * job.channels);
      math::PlanGradient<Real> gradient;
      const bool free_lod = kSlopes == Slopes::all &&
                            chunk.plans[k].lod_is_free(pyramid.scale, wanted.lod_bias != nullptr);
      math::walk_gradients<Width, kSlopes>(
          chunk.plans[k], job.options.wrap, free_lod, gradient, [&](int level) {
            return DotLevel<T, Channels>{pyramid.levels[level].at(chunk.image), grad_output};
          });
      gradients[k] = gradient;
    }
    store_gradients(job, wanted, pyramid.scale, chunk, gradients);
  }
}

template <class Real>
void index_chunks(const SampleJob& job, const math::PyramidView<Real>& sums, BandIndex& bands,
                  std::int64_t begin, std::int64_t end) {
  std::array<std::int64_t, kBands> probes{};
  Chunk<Real> chunk;
  for (std::int64_t index = begin; index < end; ++index) {
    chunk.select(job, index);
    chunk.plan(job, sums.scale);
    BandReach* reach = bands.samples_of(index);
    for (int k = 0; k < chunk.count; ++k) {
      const math::Plan<Real>& plan = chunk.plans[k];
      reach[k] = band_reach(plan, sums, job.options);
      probes[(reach[k].first + reach[k].extra / 2) % kBands] += 1 + plan.taps * plan.levels();
    }
    bands.close_chunk(index, chunk.count);
  }
  bands.add_work(probes);
}

/// One thread's share of one image's gradient.
template <class Real>
struct Owner {
  const SampleJob& job;
  const math::PyramidView<Real>& sums;
  const BandIndex* bands;  // Null if the run is every band.
  std::int64_t image;
  BandRun run;
  std::int64_t next_chunk = 0;
  int next_sample = 0;

  /// Plans the next samples that reach the run. False when there are none left.
  HWY_NOINLINE bool fill(Chunk<Real>& chunk) {
    const std::int64_t chunks = chunks_per_image(job), samples = job.samples_per_image();
    chunk.count = 0;
    for (; next_chunk < chunks; ++next_chunk, next_sample = 0) {
      const std::int64_t index = image * chunks + next_chunk, first = next_chunk * kChunk;
      if (bands && !bands->chunk(index).meets(run)) continue;
      const auto count = static_cast<int>(std::min<std::int64_t>(kChunk, samples - first));
      int k = next_sample, kept = chunk.count;
      for (; k < count && kept < kChunk; ++k) {
        chunk.samples[kept] = image * samples + first + k;
        kept += !bands || bands->samples_of(index)[k].meets(run);
      }
      next_sample = k;
      chunk.count = kept;
      if (kept == kChunk) break;
    }
    chunk.plan(job, sums.scale);
    return chunk.count > 0;
  }
};

template <class T, int Width, class Channels>
HWY_FLATTEN void scatter_owned(Owner<RealOf<T>> owner, const void* incoming) {
  using Real = RealOf<T>;
  const SampleJob& job = owner.job;
  Channels grad_output(job.channels);
  Chunk<Real> chunk;
  while (owner.fill(chunk)) {
    for (int k = 0; k < chunk.count; ++k) {
      grad_output.load(static_cast<const T*>(incoming) + chunk.samples[k] * job.channels);
      HWY_NAMESPACE::walk_weights<Width>(chunk.plans[k], job.options.wrap, [&](int index) {
        const math::Level<Real> level = owner.sums.levels[index].at(owner.image);
        const unsigned first = BandRun::first_row(owner.run.first, level.height);
        const unsigned end = BandRun::first_row(owner.run.end, level.height);
        return ScatterLevel<Real, Channels>{level, grad_output, first, end - first};
      });
    }
  }
}

/// Calls body(T{}, Int<Width>{}, std::type_identity<Channels>{}).
template <class Body>
void with_kernel_types(const SampleJob& job, Levels texels, const Body& body) {
  with_storage_type(job.levels[0].dtype, [&]<class T>(T) {
    with_filter_width(job.options.filter, [&](auto width) {
      with_channels<T>(job.channels, kernels::channels_are_adjacent(texels),
                       [&](auto channels) { body(T{}, width, channels); });
    });
  });
}

template <class Real>
void scatter_images(const Context& context, const SampleJob& job, const SampleGradientJob& wanted,
                    void (*scatter)(Owner<Real>, const void*)) {
  const auto sums = math::pyramid_view<Real>(wanted.levels);
  const std::int64_t chunks = job.images * chunks_per_image(job);
  const bool worth_threads = chunks > 4 * kChunksPerTask;
  std::optional<BandIndex> bands;
  std::vector<BandRun> runs(1);
  if (worth_threads && context.threads() > 1 && job.images < 2 * context.threads()) {
    bands.emplace(chunks);
    parallel_ranges(context, chunks, kChunksPerTask, [&](std::int64_t begin, std::int64_t end) {
      index_chunks(job, sums, *bands, begin, end);
    });
    runs = bands->split(context.threads());
  }
  const std::int64_t owners = job.images * std::ssize(runs);
  parallel_ranges(
      context, owners, worth_threads ? 1 : owners, [&](std::int64_t begin, std::int64_t end) {
        for (std::int64_t i = begin; i < end; ++i) {
          scatter(
              {job, sums, bands ? &*bands : nullptr, i / std::ssize(runs), runs[i % runs.size()]},
              wanted.grad_output);
        }
      });
}

}  // namespace

void sample_forward(const Context& context, const SampleJob& job, void* output) {
  with_kernel_types(
      job, job.levels,
      [&]<class T, int Width, class Channels>(T, Int<Width>, std::type_identity<Channels>) {
        const auto pyramid = math::pyramid_view<const T>(job.levels);
        parallel_ranges(context, job.images * chunks_per_image(job), kChunksPerTask,
                        [&](std::int64_t begin, std::int64_t end) {
                          gather_chunks<T, Width, Channels>(job, pyramid, static_cast<T*>(output),
                                                            begin, end);
                        });
      });
}

void sample_slopes(const Context& context, const SampleJob& job, const SampleGradientJob& wanted) {
  with_kernel_types(
      job, job.levels,
      [&]<class T, int Width, class Channels>(T, Int<Width>, std::type_identity<Channels>) {
        const auto pyramid = math::pyramid_view<const T>(job.levels);
        const auto kernel = wanted.slopes() == Slopes::uv
                                ? differentiate_chunks<T, Width, Slopes::uv, Channels>
                                : differentiate_chunks<T, Width, Slopes::all, Channels>;
        parallel_ranges(context, job.images * chunks_per_image(job), kChunksPerTask,
                        [&](std::int64_t begin, std::int64_t end) {
                          kernel(job, wanted, pyramid, begin, end);
                        });
      });
}

void sample_scatter(const Context& context, const SampleJob& job, const SampleGradientJob& wanted) {
  with_kernel_types(
      job, wanted.levels,
      [&]<class T, int Width, class Channels>(T, Int<Width>, std::type_identity<Channels>) {
        scatter_images<RealOf<T>>(context, job, wanted, scatter_owned<T, Width, Channels>);
      });
}

}  // namespace mipgrad::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mipgrad::cpu {

HWY_EXPORT(sample_forward);
HWY_EXPORT(sample_slopes);
HWY_EXPORT(sample_scatter);

void sample(const Context& context, const kernels::SampleJob& job, void* output) {
  HWY_DYNAMIC_DISPATCH(sample_forward)(context, job, output);
}

void sample_backward(const Context& context, const kernels::SampleJob& job,
                     const kernels::SampleGradientJob& gradients) {
  if (gradients.slopes() != math::Slopes::none) {
    HWY_DYNAMIC_DISPATCH(sample_slopes)(context, job, gradients);
  }
  if (!gradients.levels.empty()) HWY_DYNAMIC_DISPATCH(sample_scatter)(context, job, gradients);
}

}  // namespace mipgrad::cpu
#endif
