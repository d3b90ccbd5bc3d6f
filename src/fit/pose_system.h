// The normal equations of a change to one camera's pose: three turns, then three shifts.
#pragma once

#include <array>

#include "measurement.h"

namespace mipgrad::fit {

using PoseVector = std::array<double, 6>;
/// How far one patch's view of the surface moves, in pixels, per unit of each.
using PoseFlow = std::array<glm::vec2, 6>;

class PoseSystem {
 public:
  PoseSystem() = default;
  /// The priors pull on `so_far`, the change from the given pose, the harder the more `noise`.
  PoseSystem(const Measurement& measured, const PoseVector& so_far, float noise);

  const std::vector<PoseFlow>& flows() const { return flows_; }
  /// The best step, if `extra` is added to the right-hand side.
  PoseVector solve(const PoseVector& extra) const;

 private:
  std::vector<PoseFlow> flows_;
  std::array<PoseVector, 6> curvature_{};
  PoseVector downhill_{};
};

}  // namespace mipgrad::fit
