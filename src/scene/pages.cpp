// Finds which materials can share a texture page, by testing their UVs on a grid of points.
#include <bitset>
#include <glm/common.hpp>
#include <map>

#include "mesh_file.h"

namespace mipgrad::scene {
namespace {

constexpr int grid = 512;
using Coverage = std::bitset<grid * grid>;

double turn(const glm::dvec2& a, const glm::dvec2& b, const glm::dvec2& c) {
  return (b.x - a.x) * (c.y - a.y) - (b.y - a.y) * (c.x - a.x);
}

void cover(const Mesh& mesh, int triangle, Coverage& coverage) {
  // The points are offset so that they miss the round numbers where charts tend to meet.
  const auto corner = [&](int i) {
    return mesh.uv(triangle, i) * double{grid} - glm::dvec2(0.37, 0.59);
  };
  const glm::dvec2 a = corner(0), b = corner(1), c = corner(2);
  const glm::ivec2 low = ceil(min(a, min(b, c))), high = floor(max(a, max(b, c)));
  const double area = turn(a, b, c);
  if (area == 0) return;
  if (std::max(high.x - low.x, high.y - low.y) > 2 * grid) {
    coverage.set();  // It repeats over the whole page.
    return;
  }
  for (int y = low.y; y <= high.y; ++y) {
    for (int x = low.x; x <= high.x; ++x) {
      const glm::dvec2 p(x, y);
      if (turn(a, b, p) * area > 0 && turn(b, c, p) * area > 0 && turn(c, a, p) * area > 0) {
        coverage.set((y & (grid - 1)) * grid + (x & (grid - 1)));
      }
    }
  }
}

/// UDIM: where every face keeps to one unit square, each square of a material counts as a material.
void separate_tiles(Mesh& mesh) {
  std::map<std::array<int, 3>, int> page_of_tile;
  std::vector<int> pages(mesh.triangles.size());
  for (int t = 0; t < mesh.triangle_count(); ++t) {
    const glm::dvec2 &a = mesh.uv(t, 0), &b = mesh.uv(t, 1), &c = mesh.uv(t, 2);
    const glm::dvec2 tile = floor((a + b + c) / 3.0);
    const glm::dvec2 overhang = max(tile - min(a, min(b, c)), max(a, max(b, c)) - tile - 1.0);
    const std::array key = {mesh.triangle_pages[t], int(tile.x), int(tile.y)};
    pages[t] = page_of_tile.try_emplace(key, page_of_tile.size()).first->second;
    if (std::max(overhang.x, overhang.y) > 1e-4 || pages[t] == max_pages) return;
  }
  mesh.triangle_pages = std::move(pages);
  mesh.page_count = page_of_tile.size();
}

}  // namespace

std::vector<std::vector<int>> triangles_by_page(const Mesh& mesh) {
  std::vector<std::vector<int>> pages(mesh.page_count);
  for (int t = 0; t < mesh.triangle_count(); ++t) pages[mesh.triangle_pages[t]].push_back(t);
  return pages;
}

void merge_pages(Mesh& mesh) {
  if (mesh.has_uvs()) separate_tiles(mesh);
  if (!mesh.has_uvs() || mesh.page_count == 1) {
    mesh.triangle_pages.assign(mesh.triangles.size(), 0);
    mesh.page_count = 1;
    return;
  }
  std::vector<Coverage> pages;
  for (const std::vector<int>& triangles : triangles_by_page(mesh)) {
    if (triangles.empty()) continue;
    Coverage coverage;
    for (const int t : triangles) cover(mesh, t, coverage);
    // Borders that touch within rounding are no overlap.
    const std::size_t tolerated = coverage.count() / 1000;
    const int page = std::find_if(pages.begin(), pages.end(),
                                  [&](const Coverage& taken) {
                                    return (taken & coverage).count() <= tolerated;
                                  }) -
                     pages.begin();
    if (page == std::ssize(pages)) pages.emplace_back();
    pages[page] |= coverage;
    for (const int t : triangles) mesh.triangle_pages[t] = page;
  }
  mesh.page_count = pages.size();
}

}  // namespace mipgrad::scene
