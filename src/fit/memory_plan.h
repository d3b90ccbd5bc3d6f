// What a fit can't do without, and how much is left over for keeping per-pixel data.
#pragma once

#include <mipgrad/fit/optimizer.h>

#include "cache.h"
#include "platform/machine.h"
#include "strips.h"

namespace mipgrad::fit {

struct MemoryPlan {
  Room for_lenses, for_photos;
  /// How many photos may be decoded at once.
  int decoders = 1;
};

/// The patches of a photo in this capture.
PatchGrid patches_of(const scene::Capture& capture, const scene::Photo& photo);

class MemoryPlanner {
 public:
  /// Notes what the process holds now, and what is free.
  MemoryPlanner(const Context& context, const scene::Mesh& mesh, const scene::Capture& capture,
                const FitOptions& options);

  /// Throws Error, or OutOfDeviceMemory, with the least that would work.
  MemoryPlan plan(int size, int pages) const;

 private:
  const Context& context_;
  const FitOptions& options_;
  platform::HostMemory host_{};
  std::int64_t gpu_budget_ = 0, faces_;
  bool unwraps_;
  std::int64_t patches_ = 0, lens_bytes_ = 0;
  /// The largest of any photo.
  std::int64_t photo_pixels_ = 0, strip_pixels_ = 0, drawn_pixels_ = 0, decoder_bytes_ = 0;
};

}  // namespace mipgrad::fit
