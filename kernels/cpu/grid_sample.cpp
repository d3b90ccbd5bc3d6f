// grid_sample on runs of points. A run's stencils are laid out tap by tap, so that everything but
// fetching and scattering texels vectorizes across points. Where pixels have many channels side by
// side, vectors run across those instead.
#include <mipgrad/math/grid.h>

#include "common/dispatch.h"
#include "common/operators.h"
#include "runtime/parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/grid_sample.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/grid_stencils-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mipgrad::cpu::HWY_NAMESPACE {
namespace {

using kernels::GridSampling;
using kernels::GridSamplingBackward;
using kernels::kBatch;
using kernels::kChannel;
using kernels::Voxel;

/// The most channels of one pixel that are held at once.
constexpr int kChannelBlock = 128;

bool has_long_pixels(const ConstView& volume) {
  return volume.shape[kChannel] >= 8 && volume.strides[kChannel] == 1;
}

/// Calls body(at, channels) for each block of a run's channels.
template <class Body>
HWY_INLINE void for_channel_blocks(const ConstView& volume, Voxel at, const Body& body) {
  for (std::int64_t c = 0; c < volume.shape[kChannel]; c += kChannelBlock) {
    at.c = static_cast<int>(c);
    body(at, static_cast<int>(std::min<std::int64_t>(kChannelBlock, volume.shape[kChannel] - c)));
  }
}

/// Reads the input through a run's stencils.
template <class Real>
class Texels {
 public:
  Texels(const ConstView& input, const GridStencils<Real>& stencils)
      : input_(input), stencils_(stencils) {}

  /// One tap of every point, in one channel. Texels outside are 0. Taps are to be taken in order.
  HWY_NOINLINE const Real* across_points(const Voxel& at, int tap) {
    const std::int64_t* const offsets = stencils_.offset[tap];
    const int count = stencils_.count;
    if (stencils_.paired && tap % 2 == 1) return values_ + kRun;
    with_storage_for<Real>(input_.dtype, [&]<class T>(T) HWY_ATTR {
      const T* const plane = input_.as<T>() + origin(at);
      if (stencils_.paired) return fetch_pairs(plane, offsets, count);
      const auto fetch = [&](T* HWY_RESTRICT to) HWY_ATTR {
        if (stencils_.complete) {
          MIPGRAD_UNROLL
          for (int p = 0; p < count; ++p) to[p] = plane[offsets[p]];
        } else {
          for (int p = 0; p < count; ++p) to[p] = offsets[p] == kNoTexel ? T{} : plane[offsets[p]];
        }
      };
      if constexpr (std::is_same_v<T, Real>) {
        fetch(values_);
      } else {
        T stored[kRun];
        fetch(stored);
        widen_run(stored, count, values_);
      }
    });
    return values_;
  }

  /// Channels from at.c on of the texel at an offset.
  HWY_INLINE const Real* across_channels(const Voxel& at, std::int64_t offset, int channels) {
    if (input_.dtype == dtype_of<Real>()) return input_.as<Real>() + origin(at) + offset;
    with_storage_for<Real>(input_.dtype, [&]<class T>(T) HWY_ATTR {
      widen_run(input_.as<T>() + origin(at) + offset, channels, values_);
    });
    return values_;
  }

 private:
  /// Two taps for the loads of one.
  template <class T>
  HWY_INLINE void fetch_pairs(const T* plane, const std::int64_t* offsets, int count) {
    T pairs[2 * kRun];
    MIPGRAD_UNROLL
    for (int p = 0; p < count; ++p) std::memcpy(pairs + 2 * p, plane + offsets[p], 2 * sizeof(T));
    const auto deal = [&](const Real* wide) HWY_ATTR {
      for (int p = 0; p < count; ++p) {
        values_[p] = wide[2 * p];
        values_[kRun + p] = wide[2 * p + 1];
      }
    };
    if constexpr (std::is_same_v<T, Real>) {
      deal(pairs);
    } else {
      Real wide[2 * kRun];
      widen_run(pairs, 2 * count, wide);
      deal(wide);
    }
  }

  std::int64_t origin(const Voxel& at) const {
    return at.n * input_.strides[kBatch] + at.c * input_.strides[kChannel];
  }

  const ConstView input_;
  const GridStencils<Real>& stencils_;
  Real values_[std::max(2 * kRun, kChannelBlock)];
};

/// Calls body(stencils, texels, first point) for each run of points, on all threads.
template <class Real, class Body>
void for_each_run(const Context& context, const GridSampling& job, const Body& body) {
  const Voxel points = kernels::size_of_volume(job.grid);
  const Boxes boxes{points, {1, points.c, 1, 8, 4 * kRun}};
  parallel_ranges(context, boxes.count(), boxes.grain(4.0 * job.input.shape[kChannel]),
                  [&](std::int64_t begin, std::int64_t end) HWY_ATTR {
                    GridStencils<Real> stencils(job, job.input);
                    Texels<Real> texels(job.input, stencils);
                    for (std::int64_t i = begin; i < end; ++i) {
                      stencils.for_each_run(
                          boxes[i], [&](const Voxel& at) HWY_ATTR { body(stencils, texels, at); });
                    }
                  });
}

template <class Real>
void sample_run(const GridStencils<Real>& stencils, Texels<Real>& texels, Voxel at,
                const View& output) {
  const Rows<Real> target(output, 1, stencils.count);
  const int count = stencils.count;
  for (at.c = 0; at.c < output.shape[kChannel]; ++at.c) {
    Real sums[kRun] = {};
    for (int tap = 0; tap < stencils.taps; ++tap) {
      const Real* values = texels.across_points(at, tap);
      for (int p = 0; p < count; ++p) sums[p] += stencils.weight[tap][p] * values[p];
    }
    target.store(at, sums, Write::overwrite);
  }
}

template <class Real>
void sample_long_pixels(const GridStencils<Real>& stencils, Texels<Real>& texels,
                        const Voxel& first, const View& output) {
  for_channel_blocks(output, first, [&](Voxel at, int channels) HWY_ATTR {
    const Rows<Real> target(output, channels, 1);
    for (int p = 0; p < stencils.count; ++p, ++at.x) {
      Real buffer[kChannelBlock];
      Real* const sums = target.place(at, buffer, Write::overwrite);
      bool empty = true;
      for (int tap = 0; tap < stencils.taps; ++tap) {
        if (stencils.offset[tap][p] == kNoTexel) continue;
        add_scaled(texels.across_channels(at, stencils.offset[tap][p], channels),
                   stencils.weight[tap][p], channels, sums, empty);
        empty = false;
      }
      if (empty) std::fill_n(sums, channels, Real(0));
      target.store(at, sums, Write::overwrite);
    }
  });
}

template <class Real>
void forward(const Context& context, const GridSampling& job, const View& output) {
  for_each_run<Real>(context, job, [&](const auto& stencils, auto& texels, const Voxel& at) {
    if (has_long_pixels(job.input)) return sample_long_pixels<Real>(stencils, texels, at, output);
    sample_run<Real>(stencils, texels, at, output);
  });
}

template <class Real>
HWY_INLINE Real dot(const Real* a, const Real* b, int count) {
  namespace hn = hwy::HWY_NAMESPACE;
  const hn::CappedTag<Real, 8> d;
  const int lanes = static_cast<int>(hn::Lanes(d));
  auto sums = hn::Zero(d);
  int i = 0;
  for (; i + lanes <= count; i += lanes) {
    sums = hn::MulAdd(hn::LoadU(d, a + i), hn::LoadU(d, b + i), sums);
  }
  Real sum = hn::GetLane(hn::SumOfLanes(d, sums));
  for (; i < count; ++i) sum += a[i] * b[i];
  return sum;
}

template <class Real>
void differentiate_run(const GridStencils<Real>& stencils, Texels<Real>& texels, const Voxel& first,
                       const GridSamplingBackward& job, const View& grad_grid) {
  const int count = stencils.count;
  // Each tap's texel, dotted with the output's gradient: the gradient of the tap's weight.
  Real dots[kMaxTaps][kRun], buffer[std::max(kRun, kChannelBlock)];
  for (int tap = 0; tap < stencils.taps; ++tap) std::fill_n(dots[tap], kRun, Real(0));
  if (has_long_pixels(job.input)) {
    for_channel_blocks(job.input, first, [&](Voxel at, int channels) HWY_ATTR {
      const Rows<Real> source(job.grad_output, channels, 1);
      for (int p = 0; p < count; ++p, ++at.x) {
        const Real* gradient = source.load(at, buffer);
        for (int tap = 0; tap < stencils.taps; ++tap) {
          const std::int64_t offset = stencils.offset[tap][p];
          if (offset == kNoTexel) continue;
          dots[tap][p] += dot(texels.across_channels(at, offset, channels), gradient, channels);
        }
      }
    });
  } else {
    const Rows<Real> source(job.grad_output, 1, count);
    for (Voxel at = first; at.c < job.input.shape[kChannel]; ++at.c) {
      const Real* gradient = source.load(at, buffer);
      for (int tap = 0; tap < stencils.taps; ++tap) {
        const Real* values = texels.across_points(at, tap);
        for (int p = 0; p < count; ++p) dots[tap][p] += gradient[p] * values[p];
      }
    }
  }
  const Rows<Real> target(grad_grid, 1, count);
  for (Voxel at = first; at.c < stencils.dimensions; ++at.c) {
    stencils.coordinate_gradient(at.c, dots, buffer);
    target.store(at, buffer, job.grid_write);
  }
}

template <class Real>
void scatter_run(const GridStencils<Real>& stencils, const Voxel& first,
                 const ConstView& grad_output, const View& grad_input) {
  const int count = stencils.count;
  Real* const image = grad_input.as<Real>() + first.n * grad_input.strides[kBatch];
  Real buffer[std::max(kRun, kChannelBlock)];
  if (has_long_pixels(grad_input)) {
    return for_channel_blocks(grad_input, first, [&](Voxel at, int channels) HWY_ATTR {
      const Rows<Real> source(grad_output, channels, 1);
      for (int p = 0; p < count; ++p, ++at.x) {
        const Real* gradient = source.load(at, buffer);
        for (int tap = 0; tap < stencils.taps; ++tap) {
          const std::int64_t offset = stencils.offset[tap][p];
          if (offset == kNoTexel) continue;
          add_scaled(gradient, stencils.weight[tap][p], channels, image + offset + at.c);
        }
      }
    });
  }
  const Rows<Real> source(grad_output, 1, count);
  for (Voxel at = first; at.c < grad_input.shape[kChannel]; ++at.c) {
    const Real* gradient = source.load(at, buffer);
    Real* const plane = image + at.c * grad_input.strides[kChannel];
    for (int tap = 0; tap < stencils.taps; ++tap) {
      Real shares[kRun];
      for (int p = 0; p < count; ++p) shares[p] = stencils.weight[tap][p] * gradient[p];
      const std::int64_t* const offsets = stencils.offset[tap];
      if (stencils.complete) {
        scatter_add(shares, count, [=](std::int64_t p) { return plane + offsets[p]; });
      } else {
        Real spare = 0;
        scatter_add(shares, count, [&](std::int64_t p) {
          return offsets[p] == kNoTexel ? &spare : plane + offsets[p];
        });
      }
    }
  }
}

/// Each task owns a band of one image's gradient, and goes through all that image's points in
/// order. So there are no atomics, and the sums are the same at any thread count.
template <class Real>
void scatter(const Context& context, const GridSamplingBackward& job, const View& grad_input) {
  const Voxel points = kernels::size_of_volume(job.grid);
  const std::int64_t side = job.input.shape[points.c == 3 ? kernels::kDepth : kernels::kHeight];
  const bool small = job.grad_output.elements() < (1 << 14);
  const int threads = small ? 1 : context.threads();
  const std::int64_t bands =
      points.n % threads == 0 ? 1 : std::min(side, divide_up(2 * threads, points.n));
  const std::int64_t tasks = points.n * bands;
  parallel_ranges(
      context, tasks, small ? tasks : 1, [&](std::int64_t begin, std::int64_t end) HWY_ATTR {
        GridStencils<Real> stencils(job, grad_input);
        for (std::int64_t task = begin; task < end; ++task) {
          const std::int64_t band = task % bands;
          stencils.keep_only(
              {static_cast<int>(side * band / bands), static_cast<int>(side * (band + 1) / bands)});
          stencils.for_each_run({{static_cast<int>(task / bands), 0, 0, 0, 0}, points},
                                [&](const Voxel& at) HWY_ATTR {
                                  scatter_run(stencils, at, job.grad_output, grad_input);
                                });
        }
      });
}

template <class Real>
void backward(const Context& context, const GridSamplingBackward& job) {
  if (job.grad_input) scatter<Real>(context, job, *job.grad_input);
  if (!job.grad_grid) return;
  for_each_run<Real>(context, job, [&](const auto& stencils, auto& texels, const Voxel& at) {
    differentiate_run<Real>(stencils, texels, at, job, *job.grad_grid);
  });
}

}  // namespace

void warp_forward(const Context& context, const GridSampling& job, const View& output) {
  if (job.input.dtype == DType::float64) return forward<double>(context, job, output);
  forward<float>(context, job, output);
}

void warp_backward(const Context& context, const GridSamplingBackward& job) {
  if (job.input.dtype == DType::float64) return backward<double>(context, job);
  backward<float>(context, job);
}

void round_range(const float* sums, const View& target, std::int64_t begin, std::int64_t end,
                 Write write) {
  with_storage_for<float>(target.dtype, [&]<class T>(T) HWY_ATTR {
    put_run(sums + begin, end - begin, target.as<T>() + begin, write);
  });
}

}  // namespace mipgrad::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mipgrad::cpu {

HWY_EXPORT(warp_forward);
HWY_EXPORT(warp_backward);
HWY_EXPORT(round_range);

void grid_sample(const Context& context, const kernels::GridSampling& job, const View& output) {
  HWY_DYNAMIC_DISPATCH(warp_forward)(context, job, output);
}

void grid_sample_backward(const Context& context, const kernels::GridSamplingBackward& job) {
  HWY_DYNAMIC_DISPATCH(warp_backward)(context, job);
}

void round_sums(const Context& context, const float* sums, const View& target, Write write) {
  parallel_ranges(context, target.elements(), 1 << 17, [&](std::int64_t begin, std::int64_t end) {
    HWY_DYNAMIC_DISPATCH(round_range)(sums, target, begin, end, write);
  });
}

}  // namespace mipgrad::cpu
#endif
