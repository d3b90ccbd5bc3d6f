// A photo's own pixels, as the fit compares with them.
#pragma once

#include <mipgrad/math/half.h>
#include <mipgrad/scene/capture.h>

#include "pixel_grid.h"

namespace mipgrad::fit {

/// Bits 0 to 2 of a pixel's flags mark its clipped channels.
inline constexpr int kClippedChannels = 7;
/// Unset where a mask, alpha or a black margin rules the pixel out.
inline constexpr int kValid = 8;

/// Of an 8-bit photo, in sRGB.
struct alignas(4) NarrowPixel {
  std::uint8_t red, green, blue, flags;
};

/// Of any other. In linear light, 16 bits hold any photo's precision.
struct alignas(8) WidePixel {
  Half red, green, blue;
  std::uint16_t flags;
};

struct TargetPixel {
  glm::vec3 colour;  ///< Linear.
  int flags;
};

/// Pixels of either kind.
struct Target {
  const std::byte* pixels = nullptr;
  bool wide = false;
  const float* to_linear = nullptr;  ///< scene::srgb8_to_linear_table(), on the pixels' device.

  MIPGRAD_INLINE int pixel_bytes() const { return wide ? sizeof(WidePixel) : sizeof(NarrowPixel); }

  MIPGRAD_INLINE TargetPixel operator[](std::int64_t i) const {
    if (wide) {
      const WidePixel p = reinterpret_cast<const WidePixel*>(pixels)[i];
      return {{math::widen(p.red), math::widen(p.green), math::widen(p.blue)}, p.flags};
    }
    const NarrowPixel p = reinterpret_cast<const NarrowPixel*>(pixels)[i];
    return {{to_linear[p.red], to_linear[p.green], to_linear[p.blue]}, p.flags};
  }

  MIPGRAD_INLINE void copy(std::int64_t i, std::byte* others, std::int64_t k) const {
    if (wide) {
      reinterpret_cast<WidePixel*>(others)[k] = reinterpret_cast<const WidePixel*>(pixels)[i];
    } else {
      reinterpret_cast<NarrowPixel*>(others)[k] = reinterpret_cast<const NarrowPixel*>(pixels)[i];
    }
  }
};

/// A padded image, on the host.
struct HostTarget {
  std::vector<std::byte> bytes;
  bool wide = false;

  Target view() const { return {bytes.data(), wide, scene::srgb8_to_linear_table().data()}; }
};

HostTarget load_target(const scene::Photo& photo);

}  // namespace mipgrad::fit
