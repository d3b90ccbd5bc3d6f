#include "photo_target.h"

#include <algorithm>

namespace mipgrad::fit {
namespace {

constexpr float kClipped = 0.98f;
constexpr float kLargestHalf = 65504;
constexpr int kOpaque = 250;

template <class Sample>
const std::vector<Half>& linear_table() {
  static const std::vector<Half> table = [] {
    std::vector<Half> halves(std::size_t{1} << 8 * sizeof(Sample));
    for (std::size_t i = 0; i < halves.size(); ++i) {
      halves[i] = math::to_half(scene::srgb_to_linear(static_cast<float>(i) / (halves.size() - 1)));
    }
    return halves;
  }();
  return table;
}

template <class Sample>
void convert(const scene::PhotoPixels& photo, PixelGrid grid, std::vector<TargetPixel>& target) {
  const Sample* samples = photo.rgb.samples<Sample>().data();
  for (int y = 0; y < grid.height; ++y) {
    for (int x = 0; x < grid.width; ++x) {
      const std::size_t i = std::size_t{1} * y * grid.width + x;
      const Sample* rgb = samples + 3 * i;
      TargetPixel& pixel = target[y * grid.pitch() + x];
      if constexpr (std::is_same_v<Sample, float>) {
        const auto narrow = [](float value) {
          return math::to_half(math::clamp(value, 0.0f, kLargestHalf));
        };
        pixel = {narrow(rgb[0]), narrow(rgb[1]), narrow(rgb[2]), 0, 0};
      } else {
        const std::vector<Half>& linear = linear_table<Sample>();
        pixel = {linear[rgb[0]], linear[rgb[1]], linear[rgb[2]], 0, 0};
        for (int c = 0; c < 3; ++c)
          pixel.clipped |= (rgb[c] > kClipped * std::numeric_limits<Sample>::max()) << c;
      }
      pixel.valid = (photo.valid.empty() || photo.valid[i] != 0) &&
                    (photo.alpha.empty() || photo.alpha[i] >= kOpaque);
    }
  }
}

/// Undistorting a photo leaves black margins. Rules out the black run at one end of a line of
/// pixels, and the JPEG ringing beside it, unless it is long enough to be part of the scene.
void trim_black_run(TargetPixel* first, int step, int length) {
  constexpr float kBlack = 0.002f;  // 6 of 255.
  constexpr int kRinging = 3;
  const auto is_black = [&](int i) {
    return glm::all(glm::lessThan(first[std::ptrdiff_t{i} * step].colour(), glm::vec3(kBlack)));
  };
  int run = 0;
  while (run < length && is_black(run)) ++run;
  if (run == 0 || (run > length / 4 && run < length)) return;
  for (int i = 0; i < std::min(run + kRinging, length); ++i)
    first[std::ptrdiff_t{i} * step].valid = 0;
}

void trim_black_margins(PixelGrid grid, std::vector<TargetPixel>& target) {
  for (int y = 0; y < grid.height; ++y) {
    trim_black_run(&target[y * grid.pitch()], 1, grid.width);
    trim_black_run(&target[y * grid.pitch() + grid.width - 1], -1, grid.width);
  }
  for (int x = 0; x < grid.width; ++x) {
    trim_black_run(&target[x], grid.pitch(), grid.height);
    trim_black_run(&target[(grid.height - 1) * grid.pitch() + x], -grid.pitch(), grid.height);
  }
}

}  // namespace

std::vector<TargetPixel> load_target(const scene::Photo& photo) {
  const scene::PhotoPixels pixels = scene::load_photo(photo);
  const PixelGrid grid{photo.lens.width, photo.lens.height};
  if (pixels.rgb.width != grid.width || pixels.rgb.height != grid.height) {
    throw Error(photo.path.string() + ": its size is not its camera's");
  }
  std::vector<TargetPixel> target(grid.padded_pixels());
  if (pixels.rgb.type == scene::SampleType::srgb8) convert<std::uint8_t>(pixels, grid, target);
  if (pixels.rgb.type == scene::SampleType::srgb16) convert<std::uint16_t>(pixels, grid, target);
  if (pixels.rgb.type == scene::SampleType::linear_float) convert<float>(pixels, grid, target);
  if (pixels.alpha.empty()) trim_black_margins(grid, target);
  return target;
}

}  // namespace mipgrad::fit
