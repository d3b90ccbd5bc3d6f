#include <fmt/core.h>
#include <mipgrad/workflow/textures.h>

#include <algorithm>
#include <cmath>

#include "places.h"

namespace mipgrad::workflow {
namespace {

using scene::SampleType;

struct TextureFormat {
  std::string_view name;
  SampleType type;
  scene::Compression compression = scene::Compression::lossless;
};

constexpr TextureFormat kTextureFormats[] = {{"png", SampleType::srgb8},
                                             {"png16", SampleType::srgb16},
                                             {"exr", SampleType::linear_float},
                                             {"jpeg", SampleType::srgb8, scene::Compression::jpeg},
                                             {"jpg", SampleType::srgb8, scene::Compression::jpeg},
                                             {"webp", SampleType::srgb8, scene::Compression::webp}};

/// The share of texels that may be clipped, so that a few glints don't darken all the rest.
constexpr double kClippedShare = 1e-3;
/// In whites: a fit of photos that reach white overshoots at edges, mostly by little.
constexpr float kCommonOvershoot = 1.05F, kRareOvershoot = 1.5F;
/// In whites: a texture that is darker than this uses under two fifths of sRGB's codes.
constexpr float kDark = 0.125F;
/// Half floats end at 65504, and from 2^-14 down they lose a bit of precision with each stop.
constexpr float kLargestHalf = 65504, kDarkForHalves = 0x1p-13F;
/// Enough texels to find the brightest thousandth.
constexpr std::size_t kSampledTexels = 1 << 18;

/// Of each texel's brightest channel.
struct Range {
  /// All but kClippedShare of the texels keep below it.
  float highlights = 0;
  float peak = 0;
};

Range range_of(const std::vector<scene::Image>& pages) {
  // Odd, so that the samples don't keep to a few columns.
  const std::size_t stride = pages.size() * pages.at(0).pixel_count() / kSampledTexels | 1;
  Range range;
  std::vector<float> sampled;
  for (const scene::Image& page : pages) {
    const std::span<const float> rgb = page.samples<float>();
    for (const float value : rgb) range.peak = std::max(range.peak, value);
    for (std::size_t i = 0; i < rgb.size(); i += 3 * stride)
      sampled.push_back(std::max({0.0F, rgb[i], rgb[i + 1], rgb[i + 2]}));
  }
  const auto limit = sampled.begin() + static_cast<std::ptrdiff_t>(kClippedShare * sampled.size());
  std::ranges::nth_element(sampled, limit, std::greater());
  range.highlights = *limit > 0 ? *limit : range.peak;
  return range;
}

/// The exposure that brings `value` to between a half and 1.
int stops_to_white(float value) {
  constexpr float kMost = scene::max_exposure;
  return value > 0 ? std::clamp(-std::ceil(std::log2(value)), -kMost, kMost) : 0;
}

int choose_exposure(const Range& range, SampleType type) {
  if (type == SampleType::linear_float) {
    if (range.peak > kLargestHalf) return stops_to_white(range.peak / kLargestHalf);
    return range.peak < kDarkForHalves ? stops_to_white(range.peak) : 0;
  }
  if (range.highlights >= kDark && range.highlights <= kCommonOvershoot) return 0;
  return stops_to_white(range.highlights / kCommonOvershoot);
}

/// An EXR of an earlier run stays an EXR: left behind, it would be in the next run's way.
bool may_write_png(const Guard& guard, const fs::path& path, const scene::Pages& pages) {
  std::error_code absent;
  if (fs::exists(scene::companions_for(path, SampleType::linear_float, pages).back(), absent))
    return false;
  try {
    guard.check(model_outputs(path, SampleType::srgb8, pages));
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

std::vector<std::string> texture_formats() {
  std::vector<std::string> names;
  for (const TextureFormat& format : kTextureFormats) names.emplace_back(format.name);
  return names;
}

void set_texture_format(ModelChoice& choice, std::string_view name) {
  const auto* format =
      std::ranges::find(kTextureFormats, lowercase(std::string(name)), &TextureFormat::name);
  if (format == std::end(kTextureFormats))
    throw InvalidArgument(
        fmt::format("texture_format: expected png, png16, exr, jpeg or webp, got {}", name));
  choice.type = format->type;
  choice.options.compression = format->compression;
}

scene::SaveOptions save_options(const ModelChoice& choice, const scene::Capture& capture) {
  scene::SaveOptions options = choice.options;
  if (choice.upright) options.up = scene::up_direction(capture);
  return options;
}

SampleType planned_texture_type(const fs::path& path, const scene::Capture& capture,
                                std::optional<SampleType> asked) {
  const bool floats = capture.has_float_photos() && lowercase(path.extension().string()) == ".obj";
  return asked.value_or(floats ? SampleType::linear_float : SampleType::srgb8);
}

scene::Model model_to_save(const Context& host, const Guard& guard, const fs::path& path,
                           const fit::Optimizer& optimizer, std::optional<SampleType> asked) {
  SampleType type = planned_texture_type(path, optimizer.capture(), asked);
  if (!optimizer.capture().has_float_photos()) return optimizer.model(type);

  scene::Model model = optimizer.model(SampleType::linear_float);
  const Range range = range_of(model.textures);
  if (!asked && type == SampleType::linear_float && range.peak <= kRareOvershoot &&
      choose_exposure(range, SampleType::srgb8) == 0 &&
      may_write_png(guard, path, scene::pages_of(model.mesh))) {
    type = SampleType::srgb8;
  }
  model.exposure = choose_exposure(range, type);
  const float scale = std::ldexp(1.0F, model.exposure);
  for (scene::Image& page : model.textures) {
    for (float& value : page.samples<float>()) value *= scale;
    if (type != page.type)
      page = scene::from_linear(host, page.samples<float>(), page.width, page.height, 3, type);
  }
  return model;
}

std::string describe_exposure(const scene::Model& model) {
  if (model.exposure == 0) return "";
  return fmt::format("the texture has an exposure of {:+} stops: it holds the scene's values {} {}",
                     model.exposure, model.exposure > 0 ? "times" : "divided by",
                     std::ldexp(1.0, std::abs(model.exposure)));
}

}  // namespace mipgrad::workflow
