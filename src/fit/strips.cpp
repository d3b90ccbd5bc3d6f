#include "strips.h"

#include <algorithm>

#include "runtime/parallel.h"

namespace mipgrad::fit {

PatchGrid patches_for(PixelGrid grid, std::int64_t photo_count) {
  constexpr std::int64_t kInCapture = 1 << 19, kLeastInPhoto = 1536, kMostInPhoto = 1 << 16;
  const std::int64_t allowed = std::clamp(kInCapture / photo_count, kLeastInPhoto, kMostInPhoto);
  return {grid, static_cast<int>(std::ceil(std::sqrt(1.0 * grid.tiles() / allowed)))};
}

std::vector<Strip> strips_of(const Context& context, const PatchGrid& patches) {
  // A GPU waits for the host a few times a strip.
  const std::int64_t wanted_pixels = context.is_cuda() ? 1 << 23 : 1 << 20;
  const std::int64_t rows = patches.rows();
  const std::int64_t count = std::min(divide_up(patches.grid.padded_pixels(), wanted_pixels), rows);
  std::vector<Strip> strips(count);
  for (std::int64_t i = 0; i < count; ++i) {
    strips[i] = {patches, static_cast<int>(i * rows / count),
                 static_cast<int>((i + 1) * rows / count)};
  }
  return strips;
}

}  // namespace mipgrad::fit
