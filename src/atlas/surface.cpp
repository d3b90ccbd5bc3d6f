#include "surface.h"

#include <algorithm>
#include <numeric>
#include <tuple>

namespace mipgrad::atlas {
namespace {

/// For each position, the first index that has it.
std::vector<int> weld(const std::vector<glm::dvec3>& positions) {
  std::vector<std::tuple<double, double, double, int>> sorted;
  sorted.reserve(positions.size());
  for (const glm::dvec3& p : positions) sorted.emplace_back(p.x, p.y, p.z, sorted.size());
  std::sort(sorted.begin(), sorted.end());
  std::vector<int> first(positions.size());
  int current = -1;
  for (const auto& entry : sorted) {
    const int index = std::get<int>(entry);
    if (current < 0 || positions[current] != positions[index]) current = index;
    first[index] = current;
  }
  return first;
}

}  // namespace

Surface::Surface(const Mesh& mesh)
    : vertex_(3 * mesh.triangles.size()), next_alike_(vertex_.size(), -1) {
  const int corners = vertex_.size(), vertices = mesh.positions.size();
  const std::vector<int> welded = weld(mesh.positions);
  for (int c = 0; c < corners; ++c) vertex_[c] = welded[mesh.triangles[c / 3][c % 3]];

  // List the half-edges by their lower vertex, and chain those of a list by their higher one.
  const auto ends = [&](int edge) {
    return std::minmax(vertex_[edge], vertex_[next_corner(edge)]);
  };
  std::vector<int> head(vertices, -1), rest(corners), latest(vertices, -1);
  for (int edge = 0; edge < corners; ++edge) {
    if (is_collapsed(edge / 3)) continue;
    rest[edge] = head[ends(edge).first];
    head[ends(edge).first] = edge;
  }
  for (int low = 0; low < vertices; ++low) {
    for (int edge = head[low]; edge >= 0; edge = rest[edge]) {
      int& other = latest[ends(edge).second];
      if (other >= 0 && ends(other).first == low) next_alike_[edge] = other;
      other = edge;
    }
  }
}

std::vector<int> find_twins(const Mesh& mesh, const Surface& surface) {
  std::vector<int> partners(3 * mesh.triangles.size());
  std::vector<std::tuple<double, int, int>> pairs;
  surface.for_each_shared_edge([&](int a, int b) {
    if (surface.vertex(a) == surface.vertex(b)) return;
    pairs.emplace_back(0, a, b);
    ++partners[a];
    ++partners[b];
  });
  const auto contested = std::partition(pairs.begin(), pairs.end(), [&](const auto& pair) {
    return partners[std::get<1>(pair)] + partners[std::get<2>(pair)] == 2;
  });
  std::for_each(contested, pairs.end(), [&](auto& pair) {
    auto& [bend, a, b] = pair;
    const glm::dvec3 first = area_vector(mesh, a / 3), second = area_vector(mesh, b / 3);
    if (const double areas = length(first) * length(second); areas > 0)
      bend = -dot(first, second) / areas;
  });
  std::sort(contested, pairs.end());

  std::vector<int> twins(partners.size(), -1);
  for (const auto& [bend, a, b] : pairs) {
    if (twins[a] >= 0 || twins[b] >= 0) continue;
    twins[a] = b;
    twins[b] = a;
  }
  return twins;
}

}  // namespace mipgrad::atlas
