// From a traced strip to its samples.
#pragma once

#include "pixel_samples.h"

namespace mipgrad::fit {

/// Call count(), find memory for that many samples, and call fill().
class Collector {
 public:
  explicit Collector(Context context) : context_(std::move(context)) {}

  /// Of the pixels that have weight. `target` may be empty.
  SampleCounts count(const TracedImage& image, const Target& target);
  /// `blur` widens every footprint by that factor.
  void fill(const TracedImage& image, const Target& target, float blur,
            const PixelSamples& samples);

  struct TileSums {
    float wanted, split, closeness;
    glm::vec3 normal;
  };
  struct PatchStart {
    int patch, first_tile, first_split;
  };

 private:
  Context context_;
  DeviceArray<TileSums> tile_sums_;
  DeviceArray<glm::ivec2> patch_counts_;
  DeviceArray<PatchStart> starts_;
};

}  // namespace mipgrad::fit
