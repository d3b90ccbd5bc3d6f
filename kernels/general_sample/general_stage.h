// What the stages of general_sample.h share.
#pragma once

#include <mipgrad/math/volume_lookup.h>

#include "common/any_texel.h"
#include "general_sample/general_sample.h"
#include "runtime/for_each.h"

namespace mipgrad::kernels {

/// A sample's point, Jacobian and bias stand in one list of at most this many numbers.
inline constexpr int kMaxCoordinates = 10;

/// Where sample i keeps coordinate k of that list, or null.
template <class Real, class Void>
MIPGRAD_INLINE Real* coordinate(const CoordinateArrays<Void>& arrays, int dimensions,
                                std::int64_t i, int k) {
  const int array = k < dimensions ? 0 : k < 3 * dimensions ? 1 : 2;
  auto* data = static_cast<Real*>(arrays.data[array]);
  if (data == nullptr || k > 3 * dimensions) return nullptr;
  if (array == 2) return data + i;
  return data + (array == 0 ? i * dimensions + k : (2 * i - 1) * dimensions + k);
}

template <class Real>
MIPGRAD_INLINE Real read_coordinate(const CoordinateArrays<const void>& arrays, int dimensions,
                                    std::int64_t i, int k) {
  const Real* place = coordinate<const Real>(arrays, dimensions, i, k);
  return place ? *place : Real(0);
}

/// For a CubeLookup or a VolumeLookup.
template <class Lookup, class Number>
MIPGRAD_INLINE Lookup lookup_from(const Number (&p)[kMaxCoordinates]) {
  return {{p[0], p[1], p[2]}, {p[3], p[4], p[5]}, {p[6], p[7], p[8]}, p[9]};
}

/// The texels, and the output's gradient with the sums that it is scattered to.
template <class Stored>
struct Texels {
  using Real = RealOf<Stored>;

  math::VolumeView<const Stored> values;
  math::VolumeView<Real> sums = {};
  const Real* grad_output = nullptr;
  const std::uint8_t* mask;
  Adder adder;
  bool has_sums = false;
  DType dtype;
  std::int64_t samples_per_image, channels;

  Texels(const GeneralJob& job, const GeneralGradientJob* gradients)
      : values(math::volume_view<const Stored>(StoredLevels<Stored>{job.levels})),
        mask(job.mask),
        dtype(job.levels[0].dtype),
        samples_per_image(job.samples_per_image),
        channels(job.levels[0].shape[4]) {
    if (gradients == nullptr) return;
    grad_output = static_cast<const Real*>(gradients->grad_output);
    adder = gradients->adder;
    has_sums = !gradients->levels.empty();
    if (has_sums) sums = math::volume_view<Real>(gradients->levels);
  }

  MIPGRAD_INLINE bool wants(std::int64_t i) const { return mask == nullptr || mask[i] != 0; }
  MIPGRAD_INLINE std::int64_t image_of(std::int64_t i) const { return i / samples_per_image; }

  /// `texel` points at channel `first`, from which c counts.
  MIPGRAD_INLINE Real channel(int level, const Stored* texel, std::int64_t c,
                              std::int64_t first = 0) const {
    return read_texel(texel + c * values.slices.levels[level].channel_stride, dtype,
                      first + c < values.slices.srgb_channels);
  }

  /// A texel's dot product with the gradient of sample i.
  MIPGRAD_INLINE Real dot(std::int64_t i, int level, std::int64_t image,
                          const math::Vector3<int>& where) const {
    const Stored* texel = values.texel(level, image, where);
    Real sum = 0;
    MIPGRAD_DONT_UNROLL
    for (std::int64_t c = 0; c < channels; ++c) {
      sum += grad_output[i * channels + c] * channel(level, texel, c);
    }
    return sum;
  }

  MIPGRAD_INLINE void scatter(std::int64_t i, std::int64_t copy, int level, std::int64_t image,
                              const math::Vector3<int>& where, Real weight) const {
    Real* texel = sums.texel(level, image, where);
    const Real* const gradient = grad_output + i * channels;
    for (std::int64_t c = 0; c < channels; ++c) adder.add(copy, texel + c, weight, gradient[c]);
    // With the weight in the key, each of a sample's terms draws a lot of its own.
    if (!adder.spills.picks(i + math::bit_cast<unsigned>(static_cast<float>(weight)))) return;
    MIPGRAD_DONT_UNROLL
    for (std::int64_t c = 0; c < channels; ++c)
      adder.relieve(copy, texel + c, weight * gradient[c]);
  }
};

template <class Body>
struct SampleRun {
  static constexpr int kResidentBlocks = 2;  // Uncapped, a cube's stages take every register.

  Body body;
  std::int64_t samples, length;
  const unsigned* leftovers;  // The host doesn't know their count, so `samples` threads share them.

  MIPGRAD_INLINE void operator()(std::int64_t run) const {
#ifdef __CUDA_ARCH__
    const std::int64_t end = leftovers ? leftovers[0] : samples;
#pragma unroll 1
    for (; run < end; run += samples) body(leftovers ? leftovers[1 + run] : run, 0);
#else
    const std::int64_t end = math::min(samples, (run + 1) * length);
    for (std::int64_t i = run * length; i < end; ++i) body(i, run);
#endif
  }
};

/// Calls body(sample, copy), where `copy` is the set of sums that the sample may add to.
template <class Body>
void for_each_sample(const Context& context, const GeneralJob& job,
                     const GeneralGradientJob* gradients, const Body& body) {
  constexpr std::int64_t kSamplesPerTask = 256, kThreadsForLeftovers = 1 << 18;
  std::int64_t samples = job.images * job.samples_per_image;
  if (job.leftovers) samples = std::min(samples, kThreadsForLeftovers);
  const bool scatters = gradients != nullptr && !gradients->levels.empty();
  const std::int64_t length = context.is_cuda() ? 1
                              : scatters        ? divide_up(samples, gradients->adder.copies)
                                                : kSamplesPerTask;
  for_each(context, divide_up(samples, length),
           SampleRun<Body>{body, samples, length, job.leftovers}, 1);
}

}  // namespace mipgrad::kernels
