#include "confidence.h"

#include "runtime/atomics.h"
#include "runtime/for_each.h"

namespace mipgrad::fit {
namespace {

// A pixel's nearness to depth edges is two four-bit codes, for the side in front and the side
// behind. Bit d says "within d pixels", so widening by one pixel is a mask and an OR.
constexpr int kReach = 3;
constexpr std::uint8_t kInFront = 0x0F, kBehind = 0xF0;
/// An edge is a jump in depth of this many pixel widths, or of a fortieth of the distance.
constexpr float kEdgePixels = 12;
/// Weights fade in over this share of the photo's shorter side.
constexpr float kFrameShare = 0.08f;

MIPGRAD_INLINE std::uint8_t widened(const std::uint8_t* code, int step) {
  return code[0] | ((code[-step] | code[step]) & 0xEE) |
         ((code[-2 * step] | code[2 * step]) & 0xCC) | ((code[-3 * step] | code[3 * step]) & 0x88);
}

/// On a plane, 1 / distance changes linearly, however steeply. An edge is a kink in it.
struct FindEdges {
  TracedImage image;
  float threshold;
  std::uint8_t* edges;

  MIPGRAD_INLINE void operator()(std::int64_t i) const {
    const PixelGrid grid = image.grid();
    const TracedPixel* const pixel = image.pixels + i;
    const float here = pixel->closeness;
    if (here == 0) return;
    const int x = static_cast<int>(i) % grid.pitch(), y = static_cast<int>(i) / grid.pitch();
    const auto kink = [&](bool inside, int step) {
      return inside ? 2 * here - pixel[-step].closeness - pixel[step].closeness : 0;
    };
    const float across = kink(x > 0 && x + 1 < grid.width, 1),
                down = kink(y > 0 && y + 1 < grid.height, grid.pitch());
    edges[i] = (math::max(across, down) > threshold * here ? kInFront : 0) |
               (math::min(across, down) < -threshold * here ? kBehind : 0);
  }
};

struct WidenAcross {
  const std::uint8_t* edges;
  std::uint8_t* result;

  MIPGRAD_INLINE void operator()(std::int64_t i) const { result[i] = widened(edges + i, 1); }
};

struct RatePixels {
  TracedImage image;
  Target target;
  const std::uint8_t *edges, *near_edges;  // Null leaves out all but masks.
  bool masks;
  std::uint8_t* triangle_seen;
  float per_frame_width;

  /// Whether a pixel on an outline belongs to a part so thin that it has no others.
  MIPGRAD_INLINE bool is_on_thin_part(int i) const {
    const PixelGrid grid = image.grid();
    for (int k = 0; k < 9; ++k) {
      const int other = i + (k / 3 - 1) * grid.pitch() + k % 3 - 1;
      if (other >= 0 && other < grid.padded_pixels() && edges[other] == 0 &&
          image.pixels[other].closeness > 0)
        return false;
    }
    return true;
  }

  MIPGRAD_INLINE float confidence(int i, float facing, bool clipped) const {
    const PixelGrid grid = image.strip.patches.grid;
    const int code = widened(near_edges + i, grid.pitch());
    // A pixel on an edge holds some of the other side's colour, which must not get in at all.
    if ((code & 1) && !is_on_thin_part(i)) return 0;
    const float behind = code & 0x20 ? 0 : code & 0x40 ? 0.1f : code & 0x80 ? 0.5f : 1;
    const float in_front = code & 1   ? 0.02f
                           : code & 2 ? 0.1f
                           : code & 4 ? 0.3f
                           : code & 8 ? 0.6f
                                      : 1;
    const float grazing = math::clamp(facing * 2, 0.1f, 1.0f);
    // Fading out towards the frame leaves no step where one photo's view ends.
    const int x = i % grid.pitch(), y = image.strip.traced_top() + i / grid.pitch();
    const int inset =
        math::min(math::min(x, grid.width - 1 - x), math::min(y, grid.height - 1 - y));
    // On the frame itself, an edge could lie just outside.
    const float framed = math::min(inset * per_frame_width, 1.0f);
    return behind * in_front * grazing * framed * (clipped ? 0.75f : 1);
  }

  MIPGRAD_INLINE void operator()(std::int64_t item) const {
    const std::int64_t i = image.offset_of(0, image.strip.top()) + item;
    TracedPixel& pixel = image.pixels[i];
    if (pixel.weight == 0) return;
    const int flags = target[image.strip.top() * image.grid().pitch() + item].flags;
    const bool usable = pixel.facing > 0 && ((flags & kValid) || !masks);
    pixel.weight = !usable ? 0
                   : edges ? confidence(static_cast<int>(i), pixel.facing, flags & kClippedChannels)
                           : 1;
    if (pixel.weight == 0) return;
    for (int k = 0; k < 4; ++k) set_flag(&triangle_seen[image.quarters[4 * i + k]]);
  }
};

}  // namespace

void Confidence::rate(const Context& context, const TracedImage& image, const Target& target,
                      const scene::Lens& lens, const PhotoModel& model,
                      std::uint8_t* triangle_seen) {
  const PixelGrid grid = image.grid();
  const std::int64_t pixels = grid.padded_pixels(), margin = std::int64_t{kReach} * grid.pitch();
  std::uint8_t *edges = nullptr, *near_edges = nullptr;
  if (model.confidence) {
    const float threshold = std::min(0.025f, kEdgePixels / static_cast<float>(lens.focal.x));
    edges = edges_.resize_cleared(context, pixels + 2 * margin) + margin;
    near_edges = widened_.resize_cleared(context, pixels + 2 * margin) + margin;
    for_each(context, pixels, FindEdges{image, threshold, edges});
    for_each(context, pixels, WidenAcross{edges, near_edges});
  }
  const float per_frame_width = 1 / (kFrameShare * std::min(lens.width, lens.height));
  for_each(
      context, image.strip.pixels(),
      RatePixels{image, target, edges, near_edges, model.masks, triangle_seen, per_frame_width});
}

}  // namespace mipgrad::fit
