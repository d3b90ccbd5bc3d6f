// From one round's errors to what counts as an outlier in the next.
#pragma once

#include "measurement.h"

namespace mipgrad::fit {

/// How one patch's pixels are weighed against outliers.
struct Doubt {
  float outlier_error;  ///< The mean squared error at which a tile's weight halves.
  /// A factor for outliers nearby. It is for the texture alone, or a misaligned photo could never
  /// recover.
  float trust;

  MIPGRAD_INLINE float weight_at(float error) const {
    const float excess = error / outlier_error;
    return 1 / (1 + excess * excess);
  }
};

/// One for each patch of the photo's grid. `usual_errors` is by measured patch, from Consensus.
std::vector<Doubt> doubts_of(const Measurement& measured, std::span<const float> usual_errors,
                             float noise);

}  // namespace mipgrad::fit
