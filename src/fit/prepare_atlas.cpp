#include "prepare_atlas.h"

#include <mipgrad/atlas/atlas.h>
#include <mipgrad/atlas/unwrap.h>

#include <algorithm>

#include "runtime/parallel.h"
#include "visibility.h"

namespace mipgrad::fit {
namespace {

/// A fit takes about 100 bytes a texel, so larger textures have to be asked for.
constexpr int kLargestChosenSize = 4096;
constexpr int kSurveyWidth = 512;

glm::dvec3 area_vector(const scene::Mesh& mesh, int i) {
  return glm::cross(mesh.position(i, 1) - mesh.position(i, 0),
                    mesh.position(i, 2) - mesh.position(i, 0)) /
         2.0;
}

/// For each triangle, the most pixels per unit length that any photo has on it. 0 if none sees it.
std::vector<float> survey_density(const Context& context, const scene::Mesh& mesh,
                                  const scene::Capture& capture) {
  Visibility visibility(context, mesh);
  RayTables tables;
  std::vector<float> density(mesh.triangles.size());
  std::vector<std::uint8_t> vertex_seen(mesh.positions.size());
  for (const scene::Photo& photo : capture.photos) {
    if (photo.held_out) continue;
    // A small picture will do, because a triangle counts as seen if a neighbour is.
    Camera camera = camera_of(photo);
    const double wanted = std::max<double>(kSurveyWidth, std::sqrt(2.0 * mesh.triangle_count()));
    const double scale = std::min(1.0, wanted / std::max(photo.lens.width, photo.lens.height));
    camera.lens = scene::rescaled(photo.lens, std::ceil(photo.lens.width * scale),
                                  std::ceil(photo.lens.height * scale));
    const RayGrid rays = tables.on_device(context, camera.lens, nullptr);
    const std::vector<int> nearest = visibility.find(camera, rays, 1).download(context);

    const glm::dvec3 eye = photo.camera_center();
    const double focal = std::sqrt(photo.lens.focal.x * photo.lens.focal.y);
    std::ranges::fill(vertex_seen, 0);
    for (int y = 0; y < rays.grid.height; ++y) {
      for (int x = 0; x < rays.grid.width; ++x) {
        const int triangle = nearest[y * rays.grid.pitch() + x];
        for (int k = 0; k < 3 && triangle != kNoTriangle; ++k)
          vertex_seen[mesh.triangles[triangle][k]] = 1;
      }
    }
    parallel_ranges(
        context, mesh.triangle_count(), 4096, [&](std::int64_t begin, std::int64_t end) {
          for (int i = static_cast<int>(begin); i < end; ++i) {
            const glm::ivec3 corners = mesh.triangles[i];
            if (!(vertex_seen[corners.x] | vertex_seen[corners.y] | vertex_seen[corners.z]))
              continue;
            const glm::dvec3 sight =
                (mesh.position(i, 0) + mesh.position(i, 1) + mesh.position(i, 2)) / 3.0 - eye;
            const glm::dvec3 normal = area_vector(mesh, i);
            const double distance = glm::length(sight);
            const double facing =
                std::abs(glm::dot(normal, sight)) / (glm::length(normal) * distance);
            if (facing > 0)
              density[i] = std::max<float>(density[i], focal / distance * std::sqrt(facing));
          }
        });
  }
  return density;
}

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
    if ((remaining -= pixels) <= 0) break;
  }
  return size;
}

}  // namespace

double surface_area(const scene::Mesh& mesh, int triangle) {
  return glm::length(area_vector(mesh, triangle));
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
  std::vector<float> density = survey_density(context, mesh, capture);
  if (std::ranges::none_of(density, [](float value) { return value > 0; })) {
    throw Error(capture.folder.string() +
                ": no camera sees the mesh: the mesh and the cameras are in different frames");
  }
  if (summary.unwrapped) {
    atlas::Unwrapped result =
        atlas::unwrap(context, mesh, density, {options.size, kLargestChosenSize});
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
