// The photos' per-pixel data, a strip at a time. What is not kept is made again with the same bits,
// so the budget changes a fit's time and never its result.
#pragma once

#include <functional>
#include <map>

#include "collector.h"
#include "confidence.h"
#include "fitted_photo.h"
#include "memory_plan.h"
#include "tracer.h"

namespace mipgrad::fit {

/// One strip of one photo, while it is visited.
struct Visit {
  int photo;
  const Strip& strip;
  bool is_first;  ///< Of its photo's strips that have samples.
  const PixelSamples& samples;
  Cache::Slot& weights;
};

class Views {
 public:
  /// The references must outlive it. Decodes the photos in `own`, so that a bad one shows at once.
  Views(const Context& context, const scene::Mesh& mesh, const scene::Capture& capture,
        const std::vector<FittedPhoto>& photos, const FitOptions& options, const MemoryPlan& plan,
        std::span<const int> own);

  /// Skips strips with no usable pixel. Stops early, and returns false, if options.interrupted
  /// does.
  bool visit(std::span<const int> photos, const std::function<void(const Visit&)>& body);

  /// To be called when what the photo is traced as has changed.
  void forget_samples(int photo);
  void forget_weights();

  Tracer& tracer() { return tracer_; }
  Cache& weights() { return *weights_; }

  /// Set for each triangle that an enabled photo has had a usable pixel on.
  DeviceArray<std::uint8_t> triangle_seen;

 private:
  struct KeptStrip {
    Strip strip;
    SampleCounts counts = {};
    Cache::Slot samples = {}, weights = {};
  };
  struct KeptPhoto {
    Cache::Slot target;
    bool wide = false;
    std::vector<KeptStrip> strips;
  };

  void load_targets(std::span<const int> own);
  bool needs_decoding(int photo) const;
  /// Of the first of `coming`. If it has to be decoded, so are some of the others, side by side.
  Target target_of(std::span<const int> coming);
  const std::byte* collect(int photo, KeptStrip& kept, const Target& target);

  Context context_;
  const scene::Capture& capture_;
  const std::vector<FittedPhoto>& photos_;
  const FitOptions& options_;
  int decoders_;
  Tracer tracer_;
  Confidence confidence_;
  Collector collector_;
  DeviceArray<float> to_linear_;
  std::vector<KeptPhoto> kept_;
  std::map<int, HostTarget> decoded_;
  Cache targets_;
  std::optional<Cache> weights_, samples_;
};

}  // namespace mipgrad::fit
