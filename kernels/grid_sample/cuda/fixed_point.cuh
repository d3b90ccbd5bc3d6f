// The scale of the sums in a box. Shared memory adds only integers natively.
#pragma once

#include "grid_sample/cuda/tile.cuh"

namespace mipgrad::cuda {

/// A tile's largest gradient becomes just under 2²² units. A point's weights add up to less than 2
/// in magnitude, so its points can't overflow.
struct FixedPoint {
  static_assert(kSteps * kWarpSize <= 1 << 8);
  static constexpr float kSmallest = 0x1p-100f;

  /// The others go straight to global memory.
  __device__ __forceinline__ static bool can_hold(float gradient) {
    return math::abs(gradient) >= kSmallest && math::abs(gradient) < INFINITY;
  }

  float to_units, unit;
  float least;  ///< A smaller gradient would keep under 10 bits.

  __device__ __forceinline__ explicit FixedPoint(float largest) {
    const int exponent = math::bit_cast<int>(largest) >> 23;
    to_units = math::bit_cast<float>((275 - exponent) << 23);
    unit = math::bit_cast<float>((exponent - 21) << 23);
    least = std::fmax(0x1p9f * unit, kSmallest);
  }

  /// A gradient in units, which then becomes 0. One under `least` gives 0 and stays.
  __device__ __forceinline__ float take(float& gradient) const {
    const float taken = math::abs(gradient) >= least ? gradient : 0;
    gradient -= taken;
    return taken * to_units;
  }
};

}  // namespace mipgrad::cuda
