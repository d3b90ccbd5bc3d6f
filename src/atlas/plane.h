// Triangles in the plane of the atlas.
#pragma once

#include <mipgrad/scene/mesh.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <glm/common.hpp>
#include <glm/geometric.hpp>

namespace mipgrad::atlas {

constexpr int max_side = 32768;

using Triangle2 = std::array<glm::dvec2, 3>;

inline double cross(const glm::dvec2& a, const glm::dvec2& b) { return a.x * b.y - a.y * b.x; }
inline double signed_area(const Triangle2& t) { return cross(t[1] - t[0], t[2] - t[0]) / 2; }
inline glm::dvec2 lower_corner(const Triangle2& t) { return min(t[0], min(t[1], t[2])); }
inline glm::dvec2 upper_corner(const Triangle2& t) { return max(t[0], max(t[1], t[2])); }

/// The lowest and the highest corner.
inline std::pair<glm::dvec2, glm::dvec2> bounding_box(const std::vector<glm::dvec2>& points) {
  glm::dvec2 low(INFINITY), high(-INFINITY);
  for (const glm::dvec2& point : points) {
    low = min(low, point);
    high = max(high, point);
  }
  return {low, high};
}

/// Into [0, size).
inline int wrap(int index, int size) {
  return index >= 0 && index < size ? index : (index % size + size) % size;
}

/// A triangle's UVs times `scale`, moved by whole repeats so that it starts within its page.
inline Triangle2 uv_triangle(const scene::Mesh& mesh, int t, const glm::dvec2& scale = {1, 1}) {
  Triangle2 corners = {mesh.uv(t, 0), mesh.uv(t, 1), mesh.uv(t, 2)};
  const glm::dvec2 repeats = floor(lower_corner(corners));
  for (glm::dvec2& corner : corners) corner = (corner - repeats) * scale;
  return corners;
}

/// Calls visit(y, begin, end) with each row's run of unit cells that the triangle reaches into,
/// once it is widened by `margin` along both axes.
template <class Visit>
void scan_triangle(Triangle2 t, double margin, const Visit& visit) {
  if (t[0].y > t[1].y) std::swap(t[0], t[1]);
  if (t[1].y > t[2].y) std::swap(t[1], t[2]);
  if (t[0].y > t[1].y) std::swap(t[0], t[1]);
  const int end_row = std::ceil(t[2].y + margin);
  for (int y = std::floor(t[0].y - margin); y < end_row; ++y) {
    const double top = y - margin, bottom = y + 1 + margin;
    double left = INFINITY, right = -INFINITY;
    const auto clip = [&](const glm::dvec2& a, const glm::dvec2& b) {
      if (b.y < top || a.y > bottom) return;
      const auto x_at = [&](double row) { return a.x + (b.x - a.x) * ((row - a.y) / (b.y - a.y)); };
      const double from = a.y < top ? x_at(top) : a.x, to = b.y > bottom ? x_at(bottom) : b.x;
      left = std::min({left, from, to});
      right = std::max({right, from, to});
    };
    clip(t[0], t[1]);
    clip(t[1], t[2]);
    clip(t[0], t[2]);
    if (left <= right) visit(y, int(std::floor(left - margin)), int(std::ceil(right + margin)));
  }
}

/// Throws unless the mesh has UVs that can be laid over pages of this size in reasonable time.
void check_layout(const scene::Mesh& mesh, int width, int height);
bool has_uv_area(const scene::Mesh& mesh, int triangle);

}  // namespace mipgrad::atlas
