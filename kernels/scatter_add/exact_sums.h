// Sums that come out the same in whatever order a GPU's threads add to them.
//
// Integer addition is associative, so the sums are 64-bit fixed point. A kernel runs twice. The
// survey finds the largest gradient that reaches each run of 128 elements, which sets that run's
// scale; the second pass adds. Runs that nothing reaches are neither cleared nor read, so the cost
// follows the part of the target that is touched.
#pragma once

#include <mipgrad/context.h>
#include <mipgrad/math/lookup.h>

#include <functional>
#include <span>

namespace mipgrad::kernels {

enum class SumPass : std::uint8_t {
  floating,  ///< There are no exact sums: the kernel adds to its views with float atomics.
  survey,
  exact
};

/// The bit fields of a float or a double.
template <class Real>
struct Exponents {
  using Bits = std::conditional_t<sizeof(Real) == 4, std::uint32_t, std::uint64_t>;
  static constexpr int kShift = sizeof(Real) == 4 ? 23 : 52;
  static constexpr int kInfinite = sizeof(Real) == 4 ? 255 : 2047;

  /// Biased, as stored.
  MIPGRAD_INLINE static int of(Real x) {
    return static_cast<int>(math::bit_cast<Bits>(x) >> kShift) & kInfinite;
  }
  MIPGRAD_INLINE static Real power(int biased) {
    return math::bit_cast<Real>(static_cast<Bits>(biased) << kShift);
  }
};

/// A kernel is given dense stand-ins for its targets. It never dereferences their addresses, but
/// hands them to this.
struct ExactSums {
  static constexpr int kRunBits = 7, kRun = 1 << kRunBits;
  /// A word's two lowest bits say that +∞ and −∞ were added. NaN sets both.
  static constexpr int kPlusInfinity = 1, kMinusInfinity = 2, kUnit = 4;

  SumPass pass = SumPass::floating;
  /// Whether threads add four adjacent elements each. A run is then stored transposed, so that a
  /// warp's atomics fall on adjacent words.
  bool by_quads = false;
  /// One for each element. For float64 a second one, `elements` later, holds what the first drops.
  unsigned long long* words = nullptr;
  std::int64_t elements = 0;
  int* exponents = nullptr;  ///< For each run. 0 if nothing reaches it.
  float units = 0;           ///< A power of two, as large as can't overflow.

  MIPGRAD_INLINE unsigned long long* word(std::uint64_t element) const {
    const unsigned i = element % kRun;
    return words + (element - i + (by_quads ? i % 4 * (kRun / 4) + i / 4 : i));
  }

#if defined(__CUDACC__) || defined(MIPGRAD_LINTING_CUDA)
  /// In the survey: gradients up to `magnitude` reach this element.
  template <class Real>
  __device__ __forceinline__ void note(const Real* target, Real magnitude) const {
    int* const noted = exponents + (element(target) >> kRunBits);
    if (*noted < exponent_for(magnitude)) atomicMax(noted, exponent_for(magnitude));
  }

  /// The same for a range. Few threads do this, so it doesn't wait to see what is noted already.
  template <class Real>
  __device__ __forceinline__ void note(const Real* first, const Real* last, Real magnitude) const {
#pragma unroll 1
    for (auto run = element(first) >> kRunBits; run <= element(last) >> kRunBits; ++run) {
      atomicMax(exponents + run, exponent_for(magnitude));
    }
  }

  /// For add(). It is a load from memory, so ask early.
  template <class Real>
  __device__ __forceinline__ Real scale(const Real* target) const {
    using E = Exponents<Real>;
    return E::power(E::kInfinite - __ldg(exponents + (element(target) >> kRunBits)));
  }

  /// In the second pass, to one element or an aligned four, which were noted.
  template <class Real, int Count>
  __device__ __forceinline__ void add(const Real* first, math::Values<Real, Count> values,
                                      Real scale) const {
    using E = Exponents<Real>;
    unsigned long long* target = word(element(first));
#pragma unroll
    for (int k = 0; k < Count; ++k, target += by_quads ? kRun / 4 : 1) {
      const Real value = values[k], scaled = value * scale * units;
      if (E::of(value) == E::kInfinite) {
        atomicOr(target, (value < 0 ? 0 : kPlusInfinity) | (value > 0 ? 0 : kMinusInfinity));
        continue;
      }
      const long long whole = std::llrint(scaled);
      atomicAdd(target, static_cast<unsigned long long>(whole) * kUnit);
      if constexpr (sizeof(Real) == 8) {
        const long long rest = std::llrint((scaled - static_cast<Real>(whole)) * units);
        atomicAdd(target + elements, static_cast<unsigned long long>(rest));
      }
    }
  }

  /// Whichever of the two the pass calls for.
  template <class Real>
  __device__ __forceinline__ void take(const Real* target, Real weight, Real gradient) const {
    if (gradient == 0) return;
    if (pass == SumPass::survey)
      return note(target, gradient * math::max(math::abs(weight), Real(1)));
    add(target, math::Values<Real, 1>{{weight * gradient}}, scale(target));
  }

 private:
  template <class Real>
  __device__ __forceinline__ std::uint64_t element(const Real* address) const {
    return (reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(words)) /
           sizeof(Real);
  }

  template <class Real>
  __device__ __forceinline__ static int exponent_for(Real magnitude) {
    const int own = Exponents<Real>::of(magnitude);
    return own == Exponents<Real>::kInfinite ? 1 : math::max(own, 1);
  }
#endif
};

/// The magnitudes of one sample's weights add up to less than this, with any filter.
inline constexpr double kMostWeight = 2;

struct ExactSumJob {
  std::span<const View> targets;  ///< At most kMaxLevels, of any strides and floating-point types.
  Write write;
  DType real;
  /// No element's sum of magnitudes exceeds the largest one noted for it by more than this factor.
  double headroom;
  bool by_quads = false;
};

/// On CUDA. Calls scatter(stand-ins, sums) once for each pass, and delivers the sums.
void sum_exactly(const Context& context, const ExactSumJob& job,
                 const std::function<void(std::span<const View>, const ExactSums&)>& scatter);

}  // namespace mipgrad::kernels
