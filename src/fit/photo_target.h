// A photo's own pixels, as the fit compares with them.
#pragma once

#include <mipgrad/math/half.h>
#include <mipgrad/scene/capture.h>

#include "device_array.h"
#include "pixel_grid.h"

namespace mipgrad::fit {

struct alignas(8) TargetPixel {
  Half red, green, blue;  ///< Linear. 16 bits hold any photo's precision at half the memory.
  std::uint8_t valid;     ///< 0 where a mask, alpha or a black margin rules the pixel out.
  std::uint8_t clipped;   ///< One bit a channel.

  MIPGRAD_INLINE glm::vec3 colour() const {
    return {math::widen(red), math::widen(green), math::widen(blue)};
  }
};

/// A padded image, on the host.
std::vector<TargetPixel> load_target(const scene::Photo& photo);

}  // namespace mipgrad::fit
