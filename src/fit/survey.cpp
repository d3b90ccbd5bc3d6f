#include "survey.h"

#include "runtime/atomics.h"
#include "runtime/for_each.h"
#include "visibility.h"

namespace mipgrad::fit {
namespace {

constexpr int kSurveyWidth = 512;

struct MarkVertices {
  PixelGrid grid;
  const int* nearest;
  const glm::ivec3* triangles;
  std::uint8_t* vertex_seen;

  MIPGRAD_INLINE void operator()(std::int64_t i) const {
    const int triangle = nearest[i / grid.width * grid.pitch() + i % grid.width];
    for (int k = 0; k < 3 && triangle != kNoTriangle; ++k)
      set_flag(&vertex_seen[triangles[triangle][k]]);
  }
};

struct RaiseDensity {
  const glm::ivec3* triangles;
  const std::uint8_t* vertex_seen;
  const glm::vec3* corners;
  glm::vec3 eye;
  double focal;
  float* density;

  MIPGRAD_INLINE void operator()(std::int64_t i) const {
    const glm::ivec3 vertices = triangles[i];
    if (!(vertex_seen[vertices.x] | vertex_seen[vertices.y] | vertex_seen[vertices.z])) return;
    const glm::dvec3 a = corners[3 * i], b = corners[3 * i + 1], c = corners[3 * i + 2];
    const glm::dvec3 sight = (a + b + c) / 3.0 - glm::dvec3(eye), normal = glm::cross(b - a, c - a);
    const double distance = math::sqrt(glm::dot(sight, sight));
    const double facing =
        math::abs(glm::dot(normal, sight)) / (math::sqrt(glm::dot(normal, normal)) * distance);
    if (facing > 0)
      density[i] = math::max(static_cast<float>(focal / distance * math::sqrt(facing)), density[i]);
  }
};

}  // namespace

std::vector<float> survey_density(const Context& context, const scene::Mesh& mesh,
                                  const scene::Capture& capture) {
  Visibility visibility(context, mesh);
  RayTables tables(context, kLensRoom);
  const DeviceArray<glm::ivec3> triangles(context, mesh.triangles);
  DeviceArray<float> density;
  density.resize_cleared(context, mesh.triangle_count());
  DeviceArray<std::uint8_t> vertex_seen;
  for (const scene::Photo& photo : capture.photos) {
    if (photo.held_out) continue;
    // A small picture will do, because a triangle counts as seen if a neighbour is.
    Camera camera = camera_of(photo);
    const double wanted = std::max<double>(kSurveyWidth, std::sqrt(2.0 * mesh.triangle_count()));
    const double scale = std::min(1.0, wanted / std::max(photo.lens.width, photo.lens.height));
    camera.lens = scene::rescaled(photo.lens, std::ceil(photo.lens.width * scale),
                                  std::ceil(photo.lens.height * scale));
    const RayGrid rays = tables.of_lens(camera.lens);
    for_each(context, std::int64_t{rays.grid.width} * rays.grid.height,
             MarkVertices{rays.grid, visibility.find(camera, rays, 1).data(), triangles.data(),
                          vertex_seen.resize_cleared(context, std::ssize(mesh.positions))});
    for_each(context, mesh.triangle_count(),
             RaiseDensity{triangles.data(), vertex_seen.data(), visibility.corners(),
                          visibility.eye_of(camera),
                          std::sqrt(photo.lens.focal.x * photo.lens.focal.y), density.data()});
  }
  return density.download(context);
}

}  // namespace mipgrad::fit
