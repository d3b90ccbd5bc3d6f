// Nothing in a capture says which frame its mesh was built in, and around the origin the cameras
// see the mesh in both. But only in the right one do photos agree on a surface point's colour.
#include <runtime/parallel.h>

#include <glm/geometric.hpp>
#include <numeric>

#include "capture_readers.h"
#include "codecs.h"

namespace mipgrad::scene {
namespace {

constexpr int most_points = 4000, most_pairs = 6;

struct SurfacePoint {
  glm::dvec3 position, normal;
};

std::vector<SurfacePoint> spread_points(const Mesh& mesh) {
  std::vector<SurfacePoint> points;
  for (std::int64_t i = 0; i < most_points; ++i) {
    const int t = i * mesh.triangle_count() / most_points;
    const glm::dvec3 &origin = mesh.position(t, 0), u = mesh.position(t, 1) - origin,
                     v = mesh.position(t, 2) - origin;
    // A low-discrepancy sequence, folded into the triangle.
    glm::dvec2 place(std::fmod(i * 0.7548776662, 1), std::fmod(i * 0.5698402910, 1));
    if (place.x + place.y > 1) place = 1.0 - place;
    points.push_back({origin + place.x * u + place.y * v, cross(u, v)});
  }
  return points;
}

/// The brightness at which the photo shows a point that faces it. Occlusion is ignored.
std::optional<double> observe(const Photo& photo, const Image& rgb, const SurfacePoint& point) {
  if (dot(point.normal, photo.camera_center() - point.position) <= 0) return std::nullopt;
  const auto pixel = project(photo.lens, photo.rotation * point.position + photo.translation);
  if (!pixel || pixel->x < 0 || pixel->y < 0 || pixel->x >= rgb.width || pixel->y >= rgb.height) {
    return std::nullopt;
  }
  const std::size_t i = 3 * (std::size_t(pixel->y) * rgb.width + std::size_t(pixel->x));
  double sum = 0;
  visit_samples(rgb,
                [&](auto samples) { sum = 0.0 + samples[i] + samples[i + 1] + samples[i + 2]; });
  return sum;
}

/// The correlation of two photos over the points that both show, and 0 if those are few.
double agreement(const Photo (&photos)[2], const Image (&images)[2],
                 std::span<const SurfacePoint> points) {
  double count = 0, products = 0;
  glm::dvec2 sums(0), squares(0);
  for (const SurfacePoint& point : points) {
    const auto a = observe(photos[0], images[0], point), b = observe(photos[1], images[1], point);
    if (!a || !b) continue;
    count += 1;
    sums += glm::dvec2(*a, *b);
    squares += glm::dvec2(*a * *a, *b * *b);
    products += *a * *b;
  }
  const glm::dvec2 spread = count * squares - sums * sums;
  if (count < 30 || spread.x <= 0 || spread.y <= 0) return 0;
  return (count * products - sums.x * sums.y) / std::sqrt(spread.x * spread.y);
}

/// The photo that looks most nearly 25 degrees away from this one: from nearer, any surface agrees.
const Photo& partner_of(const Photo& photo, const std::vector<const Photo*>& photos) {
  const auto unfitness = [&](const Photo* other) {
    const glm::dvec3 forward(0, 0, 1);
    const double cosine = dot(forward * photo.rotation, forward * other->rotation);
    return other == &photo ? 10 : std::abs(std::acos(std::clamp(cosine, -1.0, 1.0)) - 0.44);
  };
  return **std::min_element(photos.begin(), photos.end(),
                            [&](auto a, auto b) { return unfitness(a) < unfitness(b); });
}

}  // namespace

bool choose_frame(const Context& context, Capture& capture, const Mesh& mesh) {
  if (!capture.applied_transform) return false;
  const glm::dmat4 transform = *capture.applied_transform;
  std::vector<const Photo*> photos;
  for (const Photo& photo : capture.photos) {
    if (!photo.held_out && is_file(photo.path)) photos.push_back(&photo);
  }
  if (photos.size() < 2) return false;

  const std::vector<SurfacePoint> points = spread_points(mesh);
  const int pairs = std::min<std::size_t>(most_pairs, photos.size());
  std::vector<double> gains(pairs);
  parallel_ranges(context, pairs, 1, [&](int begin, int end) {
    for (int i = begin; i < end; ++i) {
      const Photo& first = *photos[i * photos.size() / pairs];
      Photo pair[] = {first, partner_of(first, photos)};
      const Image images[] = {load_photo(pair[0]).rgb, load_photo(pair[1]).rgb};
      const double original = agreement(pair, images, points);
      for (Photo& photo : pair) move_camera(photo, transform);
      gains[i] = agreement(pair, images, points) - original;
    }
  });
  constexpr double clear_gain = 0.1;
  if (std::reduce(gains.begin(), gains.end()) < clear_gain * pairs) return false;
  for (Photo& photo : capture.photos) move_camera(photo, transform);
  capture.applied_transform.reset();
  return true;
}

}  // namespace mipgrad::scene
