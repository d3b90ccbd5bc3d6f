#include "prepare_atlas.h"

#include <mipgrad/atlas/atlas.h>
#include <mipgrad/atlas/unwrap.h>

#include <algorithm>
#include <glm/glm.hpp>

#include "exchange.h"
#include "survey.h"

namespace mipgrad::fit {
namespace {

/// A fit takes about 100 bytes a texel, so larger textures have to be asked for.
constexpr int kLargestChosenSize = 4096;

/// The size at which three quarters of what the photos resolve has a texel for each pixel.
int size_for_given_uvs(const scene::Mesh& mesh, const std::vector<float>& density) {
  std::vector<std::pair<double, double>> sizes_and_pixels;
  double remaining = 0;
  for (int i = 0; i < mesh.triangle_count(); ++i) {
    const double uv_area = std::abs(glm::determinant(glm::dmat2(mesh.uv(i, 1) - mesh.uv(i, 0),
                                                                mesh.uv(i, 2) - mesh.uv(i, 0)))) /
                           2;
    const double pixels = surface_area(mesh, i) * density[i] * density[i];
    if (uv_area == 0 || pixels == 0) continue;
    sizes_and_pixels.emplace_back(std::sqrt(pixels / uv_area), pixels);
    remaining += 0.75 * pixels;
  }
  std::ranges::sort(sizes_and_pixels);
  int size = 256;
  for (const auto& [wanted, pixels] : sizes_and_pixels) {
    while (size < wanted && size < kLargestChosenSize) size *= 2;
    remaining -= pixels;
    if (remaining <= 0) break;
  }
  return size;
}

}  // namespace

double surface_area(const scene::Mesh& mesh, int triangle) {
  return glm::length(glm::cross(mesh.position(triangle, 1) - mesh.position(triangle, 0),
                                mesh.position(triangle, 2) - mesh.position(triangle, 0))) /
         2;
}

AtlasSummary prepare_atlas(const Context& context, scene::Mesh& mesh, const scene::Capture& capture,
                           const FitOptions& options) {
  AtlasSummary summary{.size = options.size, .unwrapped = options.unwrap || !mesh.has_uvs()};
  if (!summary.unwrapped) {
    summary.faces_without_uv_area =
        static_cast<int>(atlas::find_faces_without_uv_area(mesh).size());
    // Some exporters write one dummy UV for every corner.
    summary.unwrapped = atlas::find_charts(mesh).count == 0;
  }
  // All ranks must unwrap from the same numbers, whatever their devices.
  const Exchange exchange(options.team);
  std::vector<float> density = exchange.leads() ? survey_density(context, mesh, capture)
                                                : std::vector<float>(mesh.triangles.size());
  exchange.sum(density);
  if (std::ranges::none_of(density, [](float value) { return value > 0; })) {
    throw Error(capture.folder.string() +
                ": no camera sees the mesh: the mesh and the cameras are in different frames");
  }
  if (summary.unwrapped) {
    atlas::Unwrapped result = atlas::unwrap(
        context, mesh, density, {options.size, kLargestChosenSize, options.pages, options.udim});
    mesh = std::move(result.mesh);
    summary.size = result.size;
  } else {
    if (summary.size == 0) summary.size = size_for_given_uvs(mesh, density);
    if (summary.faces_without_uv_area > 0) {
      summary.faces_given_room = atlas::give_room(context, mesh, summary.size, summary.size);
    }
  }
  summary.pages = mesh.page_count;
  return summary;
}

}  // namespace mipgrad::fit
