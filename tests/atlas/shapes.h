#pragma once

#include <mipgrad/scene/mesh.h>

#include <cmath>
#include <glm/geometric.hpp>

namespace mipgrad::atlas {

using glm::dvec2;
using glm::dvec3;
using scene::Mesh;

/// Adds columns x rows cells of two triangles, at place(s, t) for s and t in [0, 1].
template <class Place>
void add_sheet(Mesh& mesh, int columns, int rows, const Place& place) {
  const int first = mesh.positions.size();
  for (int y = 0; y <= rows; ++y) {
    for (int x = 0; x <= columns; ++x)
      mesh.positions.push_back(place(1.0 * x / columns, 1.0 * y / rows));
  }
  for (int i = 0; i < columns * rows; ++i) {
    const int corner = first + i + i / columns;
    mesh.triangles.emplace_back(corner, corner + 1, corner + columns + 2);
    mesh.triangles.emplace_back(corner, corner + columns + 2, corner + columns + 1);
  }
  mesh.triangle_pages.resize(mesh.triangles.size());
}

/// Adds a unit square with vertices of its own, whose UVs run from `low` to `high`.
inline void add_square(Mesh& mesh, const dvec3& origin, const dvec2& low, const dvec2& high) {
  add_sheet(mesh, 1, 1, [&](double s, double t) {
    mesh.uvs.push_back(low + (high - low) * dvec2(s, t));
    return origin + dvec3(s, t, 0);
  });
  mesh.triangle_uvs = mesh.triangles;
}

/// Positive for a triangle that is anticlockwise in a file, where v points up.
inline double uv_area(const Mesh& mesh, int t) {
  const dvec2 a = mesh.uv(t, 1) - mesh.uv(t, 0), b = mesh.uv(t, 2) - mesh.uv(t, 0);
  return (a.y * b.x - a.x * b.y) / 2;
}

inline double surface_area(const Mesh& mesh, int t) {
  const dvec3& origin = mesh.position(t, 0);
  return length(cross(mesh.position(t, 1) - origin, mesh.position(t, 2) - origin)) / 2;
}

}  // namespace mipgrad::atlas
