// From one round's errors to what counts as an outlier in the next.
#pragma once

#include "measurement.h"

namespace mipgrad::fit {

/// One for each tile of the photo's grid. `usual_errors` is by measured tile, from Consensus.
std::vector<TileDoubt> doubts_of(const Measurement& measured, std::span<const float> usual_errors,
                                 float noise);

}  // namespace mipgrad::fit
