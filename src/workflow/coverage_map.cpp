#include <fmt/core.h>
#include <mipgrad/atlas/atlas.h>
#include <mipgrad/workflow/colour_ramp.h>
#include <mipgrad/workflow/coverage_map.h>
#include <platform/files.h>

#include "places.h"

namespace mipgrad::workflow {
namespace {

using Mask = std::vector<std::uint8_t>;

/// Combines each texel with the two beside it, and then with the two above and below.
template <class Combine>
Mask filter_3x3(Mask mask, std::size_t width, Combine combine) {
  for (const std::size_t step : {std::size_t{1}, width}) {
    const Mask before = mask;
    for (std::size_t i = step; i + step < mask.size(); ++i)
      mask[i] = combine(before[i], combine(before[i - step], before[i + step]));
  }
  return mask;
}

/// A chart's outer texels share their pixels with the gutter, so its border would look like a gap.
/// They count only in a chart that is too thin to have any others.
Mask reliable_texels(const atlas::TexelMap& map) {
  Mask reliable =
      filter_3x3(filter_3x3(map.inside, map.width, std::bit_and()), map.width, std::bit_and());
  Mask has_interior(map.charts.count);
  for (std::size_t i = 0; i < reliable.size(); ++i) {
    if (reliable[i]) has_interior[map.chart[i]] = 1;
  }
  for (std::size_t i = 0; i < reliable.size(); ++i)
    reliable[i] |= map.inside[i] && !has_interior[map.chart[i]];
  return reliable;
}

/// Three linear floats a texel.
std::vector<float> false_colours(std::span<const float> coverage) {
  std::array<glm::vec3, 256> shades;
  for (int i = 0; i < 256; ++i) {
    const glm::vec3 srgb = colour_ramp(1 - i / 255.0F);
    for (int c = 0; c < 3; ++c) shades[i][c] = scene::srgb_to_linear(srgb[c]);
  }
  std::vector<float> rgb(coverage.size() * 3);
  for (std::size_t i = 0; i < coverage.size(); ++i) {
    const float power = coverage[i] > 0 ? std::log2(coverage[i]) : kLeastCoverage;
    const float share = (power - kLeastCoverage) / (kMostCoverage - kLeastCoverage);
    const glm::vec3& shade = shades[std::lround(std::clamp(share, 0.0F, 1.0F) * 255)];
    std::copy_n(&shade.r, 3, &rgb[3 * i]);
  }
  return rgb;
}

scene::Image with_alpha(const scene::Image& rgb, std::span<const std::uint8_t> is_opaque) {
  scene::Image rgba = scene::blank_image(rgb.width, rgb.height, 4, rgb.type);
  for (std::size_t i = 0; i < is_opaque.size(); ++i) {
    std::copy_n(&rgb.bytes[3 * i], 3, &rgba.bytes[4 * i]);
    rgba.bytes[4 * i + 3] = is_opaque[i] ? 255 : 0;
  }
  return rgba;
}

}  // namespace

CoverageMap paint_coverage(const Context& host, const scene::Mesh& mesh, int size,
                           std::span<const float> coverage) {
  const atlas::TexelMap map = atlas::map_texels(host, mesh, size, size);
  std::vector<float> rgb = false_colours(coverage);
  atlas::fill(host, mesh, map, rgb, reliable_texels(map));
  // A bilinear read inside a chart reaches one texel beyond it.
  const Mask is_opaque = filter_3x3(map.inside, size, std::bit_or());

  CoverageMap painted{{}, scene::pages_of(mesh)};
  const std::size_t texels = static_cast<std::size_t>(size) * size;
  for (std::size_t first = 0; first < coverage.size(); first += texels) {
    const scene::Image page =
        scene::from_linear(host, std::span(rgb).subspan(3 * first, 3 * texels), size, size, 3,
                           scene::SampleType::srgb8);
    painted.pictures.push_back(with_alpha(page, std::span(is_opaque).subspan(first, texels)));
  }
  return painted;
}

CoverageMap paint_coverage(const Context& host, const fit::Optimizer& optimizer) {
  if (!optimizer.agreement()) throw Error("there is no coverage map before the fit's first step");
  return paint_coverage(host, optimizer.mesh(), optimizer.atlas().size, optimizer.coverage());
}

Outputs coverage_outputs(const fs::path& path, const scene::Pages& pages) {
  constexpr std::string_view kRole = "the coverage map";
  if (lowercase(path.extension().string()) != ".png")
    platform::throw_file_error(path, "the coverage map's name must end in .png");
  if (pages.count <= 1) return {{path, kRole}};
  Outputs outputs;
  for (int page = 0; page < pages.count; ++page) {
    fs::path file = path.parent_path() / path.stem();
    file += pages.tiles.empty() ? fmt::format("_{}", page) : fmt::format(".{}", pages.tiles[page]);
    outputs.push_back({file += path.extension(), kRole, Output::Kind::picture});
  }
  return outputs;
}

void save_coverage(const Context& host, const Guard& guard, const fs::path& path,
                   const CoverageMap& map) {
  const Outputs outputs = coverage_outputs(path, map.pages);
  guard.check(outputs);
  scene::StagedFiles files;
  for (std::size_t page = 0; page < outputs.size(); ++page)
    files.add(outputs[page].path, scene::encode_image(host, map.pictures[page]));
  files.commit();
}

}  // namespace mipgrad::workflow
