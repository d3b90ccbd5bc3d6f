#include <runtime/parallel.h>

#include "capture_readers.h"
#include "codecs.h"

namespace mipgrad::scene {
namespace {

std::uint8_t to_byte(std::uint8_t alpha) { return alpha; }
std::uint8_t to_byte(std::uint16_t alpha) { return (alpha + 128) / 257; }
std::uint8_t to_byte(float alpha) {
  return alpha > 0 ? std::lround(std::min(alpha, 1.0F) * 255) : 0;
}

template <class Sample>
void split_channels(const Image& image, std::span<const Sample> samples, PhotoPixels& pixels) {
  const std::size_t count = image.pixel_count(), channels = image.channels;
  pixels.rgb = blank_image(image.width, image.height, 3, image.type);
  Sample* const rgb = pixels.rgb.samples<Sample>().data();
  const int step = channels < 3 ? 0 : 1;
  for (std::size_t i = 0; i < count; ++i) {
    for (int c = 0; c < 3; ++c) rgb[3 * i + c] = samples[i * channels + c * step];
  }
  if (!image.has_alpha()) return;
  pixels.alpha.resize(count);
  for (std::size_t i = 0; i < count; ++i)
    pixels.alpha[i] = to_byte(samples[(i + 1) * channels - 1]);
  if (std::all_of(pixels.alpha.begin(), pixels.alpha.end(), [](int a) { return a == 255; })) {
    pixels.alpha = {};
  }
}

/// A mask of another resolution is read at the nearest pixel.
std::vector<std::uint8_t> load_mask(const Photo& photo) {
  const Image mask = load_image(photo.mask);
  const std::int64_t width = photo.lens.width, height = photo.lens.height;
  check_mask_size(photo, {mask.width, mask.height});
  std::vector<std::int64_t> columns(width);
  for (std::int64_t x = 0; x < width; ++x) columns[x] = (2 * x + 1) * mask.width / (2 * width);
  std::vector<std::uint8_t> valid(width * height);
  const int colours = mask.channels - mask.has_alpha();
  visit_samples(mask, [&](auto samples) {
    for (std::int64_t y = 0; y < height; ++y) {
      const std::int64_t row = (2 * y + 1) * mask.height / (2 * height) * mask.width;
      for (std::int64_t x = 0; x < width; ++x) {
        const auto* pixel = &samples[(row + columns[x]) * mask.channels];
        const bool marked = *std::max_element(pixel, pixel + colours) > 0 &&
                            (!mask.has_alpha() || pixel[colours] > 0);
        valid[y * width + x] = marked != photo.mask_marks_ignored ? 255 : 0;
      }
    }
  });
  return valid;
}

/// Renderers leave the odd NaN or infinity in an EXR.
void ignore_non_finite(PhotoPixels& pixels) {
  const std::span<float> samples = pixels.rgb.samples<float>();
  for (std::size_t i = 0; i < samples.size(); ++i) {
    if (std::isfinite(samples[i])) continue;
    samples[i] = 0;
    pixels.valid.resize(pixels.rgb.pixel_count(), 255);
    pixels.valid[i / 3] = 0;
  }
}

void match_lens_to_file(Photo& photo, ImageSize size) {
  const ImageSize calibrated{photo.lens.width, photo.lens.height};
  if (calibrated.width == 0 || !same_shape(size, calibrated)) {
    const bool turned = same_shape({size.height, size.width}, calibrated);
    fail(photo.path, "the photo is {} x {}, but its camera is {} x {}{}", size.width, size.height,
         calibrated.width, calibrated.height, turned ? ": it was rotated after calibration" : "");
  }
  photo.lens = rescaled(photo.lens, size.width, size.height);
}

void check_photo(Photo& photo, const CaptureOptions& options) {
  const bool does_without = options.keep_missing_held_out && photo.held_out && is_missing(photo);
  if (does_without && !is_file(photo.path)) return;
  if (options.cameras_only || does_without) {
    if (is_file(photo.path) || photo.lens.width == 0)
      match_lens_to_file(photo, load_image_size(photo.path));
    return;
  }
  const Decode depth = options.skip_bad_photos ? Decode::damage : Decode::ending;
  match_lens_to_file(photo, inspect_image(photo.path, depth));
  if (!photo.mask.empty()) check_mask_size(photo, inspect_image(photo.mask, depth));
}

/// A missing photo has no lens if only its file could tell the size. It is never drawn for a score.
void lend_lenses(std::vector<Photo>& photos) {
  const auto has_lens = [](const Photo& photo) { return photo.lens.width > 0; };
  const auto lender = std::ranges::find_if(photos, has_lens);
  for (Photo& photo : photos) {
    if (!has_lens(photo) && lender != photos.end()) photo.lens = lender->lens;
  }
}

}  // namespace

void check_mask_size(const Photo& photo, ImageSize size) {
  if (same_shape(size, {photo.lens.width, photo.lens.height})) return;
  fail(photo.mask, "the mask is {} x {}, but its photo is {} x {}", size.width, size.height,
       photo.lens.width, photo.lens.height);
}

void check_photos(const Context& context, const CaptureOptions& options, Capture& capture) {
  std::vector<std::string> faults(capture.photos.size());
  parallel_ranges(context, faults.size(), 1, [&](int begin, int end) {
    for (int i = begin; i < end; ++i) {
      try {
        check_photo(capture.photos[i], options);
      } catch (const Error& error) {
        faults[i] = error.what();
      }
    }
  });
  std::vector<Photo> kept;
  for (std::size_t i = 0; i < faults.size(); ++i) {
    if (faults[i].empty()) {
      kept.push_back(std::move(capture.photos[i]));
    } else if (options.skip_bad_photos) {
      capture.skipped.push_back({capture.photos[i].path, faults[i]});
    } else {
      throw BadPhoto(faults[i]);
    }
  }
  lend_lenses(kept);
  capture.photos = std::move(kept);
}

bool is_missing(const Photo& photo) {
  return !is_file(photo.path) || (!photo.mask.empty() && !is_file(photo.mask));
}

PhotoPixels load_photo(const Photo& photo) {
  Image image = load_image(photo.path);
  if (image.width != photo.lens.width || image.height != photo.lens.height) {
    fail(photo.path, "the photo is {} x {}, but its camera is {} x {}", image.width, image.height,
         photo.lens.width, photo.lens.height);
  }
  PhotoPixels pixels;
  if (image.channels == 3) {
    pixels.rgb = std::move(image);
  } else {
    visit_samples(image, [&](auto samples) { split_channels(image, samples, pixels); });
  }
  if (!photo.mask.empty()) pixels.valid = load_mask(photo);
  if (pixels.rgb.type == SampleType::linear_float) ignore_non_finite(pixels);
  return pixels;
}

}  // namespace mipgrad::scene
