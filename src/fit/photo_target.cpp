#include "photo_target.h"

#include <mipgrad/error.h>

#include <algorithm>

#include "runtime/large_vector.h"

namespace mipgrad::fit {
namespace {

constexpr float kClipped = 0.98f;
constexpr float kLargestHalf = 65504;
constexpr int kOpaque = 250;

std::uint8_t stored(std::uint8_t sample) { return sample; }

Half stored(std::uint16_t sample) {
  static const std::vector<Half> table = [] {
    std::vector<Half> halves(1 << 16);
    for (std::size_t i = 0; i < halves.size(); ++i)
      halves[i] = math::to_half(scene::srgb_to_linear(static_cast<float>(i) / 0xFFFF));
    return halves;
  }();
  return table[sample];
}

Half stored(float sample) { return math::to_half(math::clamp(sample, 0.0f, kLargestHalf)); }

/// Undistorting a photo leaves black margins. Rules out the black run at one end of a line of
/// pixels, and the JPEG ringing beside it, unless it is long enough to be part of the scene.
template <class Pixel>
void trim_black_run(HostTarget& target, std::int64_t first, std::int64_t step, int length) {
  constexpr float kBlack = 0.002f;  // 6 of 255.
  constexpr int kRinging = 3;
  const Target colours = target.view();
  const auto is_black = [&](int i) {
    return glm::all(glm::lessThan(colours[first + i * step].colour, glm::vec3(kBlack)));
  };
  int run = 0;
  while (run < length && is_black(run)) ++run;
  if (run == 0 || (run > length / 4 && run < length)) return;
  for (int i = 0; i < std::min(run + kRinging, length); ++i)
    reinterpret_cast<Pixel*>(target.bytes.data())[first + i * step].flags &= ~kValid;
}

template <class Pixel>
void trim_black_margins(PixelGrid grid, HostTarget& target) {
  for (int y = 0; y < grid.height; ++y) {
    trim_black_run<Pixel>(target, y * grid.pitch(), 1, grid.width);
    trim_black_run<Pixel>(target, y * grid.pitch() + grid.width - 1, -1, grid.width);
  }
  for (int x = 0; x < grid.width; ++x) {
    trim_black_run<Pixel>(target, x, grid.pitch(), grid.height);
    trim_black_run<Pixel>(target, (grid.height - 1) * grid.pitch() + x, -grid.pitch(), grid.height);
  }
}

template <class Sample, class Pixel>
HostTarget convert(const scene::PhotoPixels& photo, PixelGrid grid) {
  HostTarget target{{}, std::is_same_v<Pixel, WidePixel>};
  assign_large(target.bytes, grid.padded_pixels() * sizeof(Pixel), std::byte{0});
  const Sample* const samples = photo.rgb.samples<Sample>().data();
  const std::uint8_t* const valid = photo.valid.empty() ? nullptr : photo.valid.data();
  const std::uint8_t* const alpha = photo.alpha.empty() ? nullptr : photo.alpha.data();
  constexpr auto kBrightest = static_cast<Sample>(kClipped * std::numeric_limits<Sample>::max());
  for (int y = 0; y < grid.height; ++y) {
    Pixel* const row = reinterpret_cast<Pixel*>(target.bytes.data()) + y * grid.pitch();
    for (int x = 0; x < grid.width; ++x) {
      const std::size_t i = std::size_t{1} * y * grid.width + x;
      const Sample* rgb = samples + 3 * i;
      std::uint8_t flags =
          (!valid || valid[i] != 0) && (!alpha || alpha[i] >= kOpaque) ? kValid : 0;
      for (int c = 0; c < 3; ++c) flags |= (rgb[c] > kBrightest) << c;
      row[x] = {stored(rgb[0]), stored(rgb[1]), stored(rgb[2]), flags};
    }
  }
  if (!alpha) trim_black_margins<Pixel>(grid, target);
  return target;
}

}  // namespace

HostTarget load_target(const scene::Photo& photo) {
  const scene::PhotoPixels pixels = scene::load_photo(photo);
  const PixelGrid grid{photo.lens.width, photo.lens.height};
  if (pixels.rgb.width != grid.width || pixels.rgb.height != grid.height) {
    throw Error(photo.path.string() + ": its size is not its camera's");
  }
  const scene::SampleType type = pixels.rgb.type;
  return type == scene::SampleType::srgb8    ? convert<std::uint8_t, NarrowPixel>(pixels, grid)
         : type == scene::SampleType::srgb16 ? convert<std::uint16_t, WidePixel>(pixels, grid)
                                             : convert<float, WidePixel>(pixels, grid);
}

}  // namespace mipgrad::fit
