#include <mipgrad/scene/files.h>
#include <runtime/large_vector.h>
#include <runtime/parallel.h>

#include <limits>

#include "images/codecs.h"

namespace mipgrad::scene {
namespace {

constexpr std::int64_t max_side = 65535, max_pixels = std::int64_t{1} << 29;
constexpr std::int64_t pixels_per_task = 1 << 15;

struct Format {
  /// The first is the usual one.
  std::array<std::string_view, 2> extensions;
  bool (*is_own)(std::string_view file);
  Picture (*decode)(std::string_view file, const fs::path& name, Decode what);
};

bool has_at(std::string_view file, std::size_t offset, std::string_view mark) {
  return file.size() >= offset && file.substr(offset).starts_with(mark);
}

/// It has no signature, so its header must make sense.
bool is_tga(std::string_view file) {
  const auto is_among = [&](std::size_t i, std::initializer_list<int> values) {
    return std::ranges::count(values, file[i]) > 0;
  };
  return file.size() >= 18 && is_among(1, {0, 1}) && is_among(2, {1, 2, 3, 9, 10, 11}) &&
         is_among(16, {8, 15, 16, 24, 32});
}

constexpr Format formats[] = {
    {{".png"}, [](auto file) { return file.starts_with("\x89PNG"); }, decode_png},
    {{".jpg", ".jpeg"}, [](auto file) { return file.starts_with("\xFF\xD8\xFF"); }, decode_jpeg},
    {{".exr"}, [](auto file) { return file.starts_with("\x76\x2F\x31\x01"); }, decode_exr},
    {{".tif", ".tiff"},
     [](auto file) { return file.starts_with("II") || file.starts_with("MM"); },
     decode_tiff},
    {{".webp"},
     [](auto file) { return file.starts_with("RIFF") && has_at(file, 8, "WEBP"); },
     decode_webp},
    {{".heic", ".heif"}, [](auto file) { return has_at(file, 4, "ftyp"); }, decode_heic},
    {{".bmp"}, [](auto file) { return file.starts_with("BM"); }, decode_with_stb},
    {{".hdr"}, [](auto file) { return file.starts_with("#?R"); }, decode_with_stb},
    {{".tga"}, is_tga, decode_with_stb},
};

const Format* format_of(std::string_view file) {
  const Format* format = std::ranges::find_if(formats, [&](auto& any) { return any.is_own(file); });
  return format == std::end(formats) ? nullptr : format;
}

void check_shape(int width, int height, int channels, std::size_t samples) {
  if (width < 1 || height < 1 || channels < 1 || channels > 4 ||
      samples != static_cast<std::size_t>(width) * height * channels) {
    throw InvalidArgument(fmt::format("image: {} samples don't make {} x {} pixels of {} channels",
                                      samples, width, height, channels));
  }
}

float to_linear(std::uint8_t sample) { return math::decode(sample, true); }
float to_linear(std::uint16_t sample) { return math::decode(sample, true); }
float to_linear(float sample) { return sample; }

/// NaN gives 0.
float saturate(float value) { return value > 0 ? std::min(value, 1.0F) : 0; }

/// Rounds as linear_to_srgb() would, without a pow(). No cell of the table spans two thresholds.
class Srgb8Encoder {
 public:
  Srgb8Encoder() {
    for (int code = 0; code < 256; ++code) next_from_[code] = srgb_to_linear((code + 0.5F) / 255);
    for (int cell = 0, code = 0; cell <= cells; ++cell) {
      while (next_from_[code] * cells <= cell) ++code;
      lowest_code_[cell] = code;
    }
  }
  std::uint8_t operator()(float value) const {
    const std::uint8_t code = lowest_code_[static_cast<int>(value * cells)];
    return code + (value >= next_from_[code]);
  }

 private:
  static constexpr int cells = 4096;
  std::array<float, 256> next_from_{};
  std::array<std::uint8_t, cells + 1> lowest_code_{};
};

template <class Sample, class Encode>
void quantize(const Context& context, std::span<const float> values, Image& image,
              const Encode& encode) {
  const int channels = image.channels;
  parallel_ranges(context, image.pixel_count(), pixels_per_task, [&](auto begin, auto end) {
    // In locals, which a store of bytes can't be taken to change.
    Sample* const samples = image.samples<Sample>().data();
    const float* const source = values.data();
    const std::int64_t first = begin * channels, last = end * channels;
    constexpr int run = 256;
    for (std::int64_t i = first; i < last; i += run) {
      const int count = std::min<std::int64_t>(run, last - i);
      float saturated[run];
      for (int k = 0; k < count; ++k) saturated[k] = saturate(source[i + k]);
      for (int k = 0; k < count; ++k) samples[i + k] = encode(saturated[k]);
    }
    for (std::int64_t i = first + channels - 1; image.has_alpha() && i < last; i += channels)
      samples[i] = std::lround(saturate(source[i]) * std::numeric_limits<Sample>::max());
  });
}

}  // namespace

void check_claimed_size(const fs::path& name, std::int64_t width, std::int64_t height,
                        std::size_t file_bytes, int most_pixels_per_byte) {
  if (std::min(width, height) < 1 || std::max(width, height) > max_side ||
      width * height > max_pixels) {
    fail(name, "the image is {} x {}; the limits are 1 to {} a side and {} pixels", width, height,
         max_side, max_pixels);
  }
  if (static_cast<std::size_t>(width * height / most_pixels_per_byte) > file_bytes) {
    fail(name, "the file is truncated: {} bytes can't hold {} x {} pixels", file_bytes, width,
         height);
  }
}

Image blank_image(int width, int height, int channels, SampleType type) {
  Image image{width, height, channels, type, {}};
  check_shape(width, height, channels, image.pixel_count() * channels);
  assign_large(image.bytes, image.pixel_count() * channels * sample_bytes(type));
  return image;
}

std::span<const std::string_view> picture_extensions() {
  static const std::vector<std::string_view> all = [] {
    std::vector<std::string_view> extensions;
    for (const Format& format : formats)
      extensions.insert(extensions.end(), format.extensions.begin(), format.extensions.end());
    std::erase(extensions, "");
    return extensions;
  }();
  return all;
}

bool has_picture_extension(const fs::path& path) {
  return std::ranges::count(picture_extensions(), extension_of(path)) > 0;
}

std::string_view format_extension(std::string_view file) {
  const Format* format = format_of(file);
  return format != nullptr ? format->extensions[0] : "";
}

Picture decode_picture(std::string_view file, const fs::path& name, Decode what) {
  if (const Format* format = format_of(file)) return format->decode(file, name, what);
  throw_file_error(name, file.empty()
                             ? "the file is empty"
                             : "not a JPEG, PNG, EXR, TIFF, WebP, HEIC, BMP, TGA or HDR image");
}

Picture load_picture(const fs::path& path, Decode what) {
  if (what == Decode::pixels) return decode_picture(read_file(path), path);
  return decode_picture(platform::MappedFile(path).contents(), path, what);
}

Image load_image(const fs::path& path) { return decode_image(read_file(path), path.string()); }

Image decode_image(std::string_view file, const std::string& name) {
  Picture picture = decode_picture(file, name);
  convert_to_srgb(picture.image, picture.colours);
  return std::move(picture.image);
}

ImageSize load_image_size(const fs::path& path) { return load_picture(path, Decode::size).size(); }

void unpremultiply(Image& image) {
  const float white = white_of(image.type);
  visit_samples(image, [&]<class Sample>(std::span<Sample> samples) {
    for (std::size_t i = 0; i < samples.size(); i += image.channels) {
      const float alpha = samples[i + image.channels - 1] / white;
      for (int c = 0; alpha > 0 && c < image.channels - 1; ++c) {
        const float value = samples[i + c] / alpha;
        samples[i + c] = std::is_integral_v<Sample> ? std::min(value + 0.5F, white) : value;
      }
    }
  });
}

void write_image(const Context& context, const Image& image, const ByteSink& sink) {
  check_shape(image.width, image.height, image.channels,
              image.bytes.size() / sample_bytes(image.type));
  if (image.type == SampleType::linear_float) return sink(encode_exr(image));
  write_png(context, image, sink);
}

std::string encode_image(const Context& context, const Image& image) {
  std::string file;
  write_image(context, image, [&](std::string_view piece) { file += piece; });
  return file;
}

void save_image(const Context& context, const fs::path& path, const Image& image) {
  StagedFiles files;
  files.stream(path, [&](const ByteSink& sink) { write_image(context, image, sink); });
  files.commit();
}

std::vector<float> to_linear_rgb(const Context& context, const Image& image) {
  std::vector<float> rgb;
  assign_large(context, rgb, image.pixel_count() * 3);
  const int step = image.channels < 3 ? 0 : 1;
  visit_samples(image, [&](auto samples) {
    parallel_ranges(context, image.pixel_count(), pixels_per_task, [&](auto begin, auto end) {
      for (std::int64_t i = begin; i < end; ++i) {
        for (int c = 0; c < 3; ++c) {
          rgb[3 * i + c] = to_linear(samples[i * image.channels + c * step]);
        }
      }
    });
  });
  return rgb;
}

std::vector<float> to_linear_rgba(const Context& context, const Image& image) {
  const std::vector<float> rgb = to_linear_rgb(context, image);
  std::vector<float> rgba(4 * image.pixel_count(), 1);
  visit_samples(image, [&](auto samples) {
    for (std::size_t i = 0; i < image.pixel_count(); ++i) {
      std::copy_n(&rgb[3 * i], 3, &rgba[4 * i]);
      if (image.has_alpha())
        rgba[4 * i + 3] = samples[(i + 1) * image.channels - 1] / white_of(image.type);
    }
  });
  return rgba;
}

Image from_linear(const Context& context, std::span<const float> values, int width, int height,
                  int channels, SampleType type) {
  check_shape(width, height, channels, values.size());
  Image image{width, height, channels, type, {}};
  assign_large(context, image.bytes, values.size() * sample_bytes(type));
  if (type == SampleType::srgb8) {
    quantize<std::uint8_t>(context, values, image, Srgb8Encoder());
  } else if (type == SampleType::srgb16) {
    quantize<std::uint16_t>(context, values, image,
                            [](float value) { return std::lround(linear_to_srgb(value) * 65535); });
  } else {
    std::memcpy(image.bytes.data(), values.data(), values.size_bytes());
  }
  return image;
}

}  // namespace mipgrad::scene
