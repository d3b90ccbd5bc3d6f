// Clusters are flattened as they come. Triangles that flip, get squeezed or overlap are cut out
// and clustered again under stricter limits, and in the end each on its own.
#include "patch.h"

#include <runtime/parallel.h>

#include <numbers>

namespace mipgrad::atlas {
namespace {

constexpr double flatness_by_round[] = {0.72, 0.6, 0.7, 0.85, 0.97};

/// Calls visit(a, b) for each pair of twins among sorted `triangles`, numbered within that list.
template <class Visit>
void for_each_inner_edge(const Terrain& terrain, std::span<const int> triangles,
                         const Visit& visit) {
  for (int edge = 0; edge < 3 * std::ssize(triangles); ++edge) {
    const int own = 3 * triangles[edge / 3] + edge % 3, twin = terrain.twins[own];
    if (twin < own) continue;
    const auto other = std::lower_bound(triangles.begin() + edge / 3, triangles.end(), twin / 3);
    if (other != triangles.end() && *other == twin / 3)
      visit(edge, 3 * (other - triangles.begin()) + twin % 3);
  }
}

/// Corners share a point only if they are joined through edges of the patch. Points are left at 0.
Patch connect(const Terrain& terrain, std::vector<int> triangles) {
  DisjointSets sets(3 * triangles.size());
  for_each_inner_edge(terrain, triangles, [&](int a, int b) {
    sets.join(a, next_corner(b));
    sets.join(next_corner(a), b);
  });
  const auto [point, count] = sets.partition();
  Patch patch{std::move(triangles), {}, std::vector<glm::dvec2>(count, glm::dvec2(0))};
  for (int i = 0; i < 3 * patch.size(); i += 3)
    patch.corners.emplace_back(point[i], point[i + 1], point[i + 2]);
  return patch;
}

/// The largest connected piece of what is kept, where it lies. The rest joins `rejected`.
Patch keep_largest_piece(const Terrain& terrain, const Patch& patch, const std::vector<bool>& keep,
                         std::vector<int>& rejected) {
  DisjointSets pieces(patch.size());
  for_each_inner_edge(terrain, patch.triangles, [&](int a, int b) {
    if (keep[a / 3] && keep[b / 3]) pieces.join(a / 3, b / 3);
  });
  std::vector<int> sizes(patch.size());
  for (int i = 0; i < patch.size(); ++i) sizes[pieces.find(i)] += keep[i];
  const int largest = std::max_element(sizes.begin(), sizes.end()) - sizes.begin();
  if (sizes[largest] == patch.size()) return patch;

  std::vector<int> triangles;
  std::vector<Triangle2> places;
  for (int i = 0; i < patch.size(); ++i) {
    const bool stays = keep[i] && pieces.find(i) == largest;
    (stays ? triangles : rejected).push_back(patch.triangles[i]);
    if (stays) places.push_back(patch.flat(i));
  }
  Patch piece = connect(terrain, std::move(triangles));
  for (int i = 0; i < 3 * piece.size(); ++i)
    piece.points[piece.corners[i / 3][i % 3]] = places[i / 3][i % 3];
  return piece;
}

/// Scales the patch to texels and turns it into its least bounding box. It is also mirrored,
/// because v points down here, and files, where it points up, should show front faces
/// anticlockwise.
void pose(const Terrain& terrain, Patch& patch) {
  double area = 0, texels = 0;
  for (const int t : patch.triangles) {
    const double own = length(area_vector(terrain.mesh, t)), density = terrain.density[t];
    area += own;
    texels += own * density * density;
  }
  const double density = area > 0 ? std::sqrt(texels / area) : terrain.density[patch.triangles[0]];

  const auto turned = [&](const glm::dvec2& axis) {
    std::vector<glm::dvec2> points = patch.points;
    for (glm::dvec2& p : points) p = density * glm::dvec2(dot(axis, p), -cross(axis, p));
    return points;
  };
  // A flat, straight-sided patch fits best along one of its own edges.
  std::vector<glm::dvec2> axes;
  for (int i = 0; i < 3; ++i)
    axes.push_back(normalize(patch.flat(0)[(i + 1) % 3] - patch.flat(0)[i]));
  constexpr int angles = 24;
  for (int i = 0; i < angles && patch.size() > 1; ++i) {
    const double angle = std::numbers::pi / 2 * i / angles;
    axes.emplace_back(std::cos(angle), std::sin(angle));
  }
  std::vector<double> box_areas;
  for (const glm::dvec2& axis : axes) {
    const auto [low, high] = bounding_box(turned(axis));
    box_areas.push_back((high.x - low.x) * (high.y - low.y));
  }
  patch.points =
      turned(axes[std::min_element(box_areas.begin(), box_areas.end()) - box_areas.begin()]);
  const glm::dvec2 origin = bounding_box(patch.points).first;
  for (glm::dvec2& point : patch.points) point -= origin;
}

/// May come back empty.
Patch lay_flat(const Terrain& terrain, std::vector<int> triangles, std::vector<int>& rejected) {
  Patch patch = connect(terrain, std::move(triangles));
  patch = keep_largest_piece(terrain, patch, std::vector<bool>(patch.size(), true), rejected);
  std::vector<bool> sound = flatten(terrain.mesh, patch);
  if (std::find(sound.begin(), sound.end(), false) != sound.end()) {
    patch = keep_largest_piece(terrain, patch, sound, rejected);
    if (patch.size() == 0) return patch;
    sound = relax(terrain.mesh, patch);
  }
  if (patch.size() > 1) drop_overlaps(patch, sound);
  patch = keep_largest_piece(terrain, patch, sound, rejected);
  if (patch.size() > 0) pose(terrain, patch);
  return patch;
}

}  // namespace

std::vector<Patch> cut_into_patches(const Context& context, const Terrain& terrain,
                                    std::vector<int> triangles, double largest_share) {
  double texels = 0;
  for (const int t : triangles) {
    texels += length(area_vector(terrain.mesh, t)) * terrain.density[t] * terrain.density[t];
  }
  std::vector<Patch> patches;
  for (std::size_t round = 0; !triangles.empty(); ++round) {
    std::sort(triangles.begin(), triangles.end());
    std::vector<std::vector<int>> clusters;
    if (round < std::size(flatness_by_round)) {
      clusters = cluster(terrain, triangles, {flatness_by_round[round], texels * largest_share});
    } else {
      for (const int t : triangles) clusters.push_back({t});
    }
    std::vector<Patch> flat(clusters.size());
    std::vector<std::vector<int>> rejected(clusters.size());
    parallel_ranges(context, clusters.size(), 1, [&](int begin, int end) {
      for (int i = begin; i < end; ++i)
        flat[i] = lay_flat(terrain, std::move(clusters[i]), rejected[i]);
    });
    triangles.clear();
    for (std::size_t i = 0; i < flat.size(); ++i) {
      if (flat[i].size() > 0) patches.push_back(std::move(flat[i]));
      triangles.insert(triangles.end(), rejected[i].begin(), rejected[i].end());
    }
  }
  return patches;
}

}  // namespace mipgrad::atlas
