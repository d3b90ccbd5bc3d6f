// How far each pixel can be trusted before it is compared with anything.
#pragma once

#include <mipgrad/fit/optimizer.h>

#include "photo_target.h"
#include "surface.h"

namespace mipgrad::fit {

class Confidence {
 public:
  /// Weighs each pixel of the strip, and sets `triangle_seen` for the triangles that have weight.
  void rate(const Context& context, const TracedImage& image, const Target& target,
            const scene::Lens& lens, const PhotoModel& model, std::uint8_t* triangle_seen);

 private:
  DeviceArray<std::uint8_t> edges_, widened_;
};

}  // namespace mipgrad::fit
