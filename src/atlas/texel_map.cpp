#include <runtime/large_vector.h>
#include <runtime/parallel.h>

#include "nearest.h"
#include "plane.h"

namespace mipgrad::atlas {
namespace {

constexpr int band_rows = 64;

/// The distance to the farthest edge's line that the point is outside of. Negative inside.
class EdgeDistance {
 public:
  explicit EdgeDistance(const Triangle2& t) {
    const double side = signed_area(t) > 0 ? 1 : -1;
    for (int i = 0; i < 3; ++i) {
      const glm::dvec2 along = normalize(t[(i + 1) % 3] - t[i]),
                       out(side * along.y, -side * along.x);
      lines_[i] = {out, -dot(out, t[i])};
    }
  }
  float operator()(double x, double y) const {
    const glm::dvec3 p(x, y, 1);
    return std::max({dot(lines_[0], p), dot(lines_[1], p), dot(lines_[2], p)});
  }

 private:
  glm::dvec3 lines_[3];
};

/// The triangles that reach into each band of rows, page after page.
std::vector<std::vector<int>> sort_into_bands(const scene::Mesh& mesh, const TexelMap& map) {
  const int per_page = divide_up(map.height, band_rows);
  std::vector<std::vector<int>> bands(map.pages * per_page);
  for (int t = 0; t < mesh.triangle_count(); ++t) {
    if (map.charts.of_triangle[t] == no_chart) continue;
    const Triangle2 corners = uv_triangle(mesh, t, {map.width, map.height});
    const int first = lower_corner(corners).y;
    const int last = std::min<double>(upper_corner(corners).y, first + map.height);
    for (int y = first; y <= last;) {
      const int row = wrap(y, map.height);
      auto& band = bands[mesh.triangle_pages[t] * per_page + row / band_rows];
      y += std::min(band_rows - row % band_rows, map.height - row);
      if (band.empty() || band.back() != t) band.push_back(t);
    }
  }
  return bands;
}

void draw_band(const scene::Mesh& mesh, std::span<const int> triangles, int top, TexelMap& map) {
  std::vector<float> distances(band_rows * map.width, INFINITY);
  for (const int t : triangles) {
    const Triangle2 corners = uv_triangle(mesh, t, {map.width, map.height});
    const EdgeDistance distance_at(corners);
    const int first_texel = (mesh.triangle_pages[t] * map.height + top) * map.width;
    scan_triangle(corners, 0, [&](int y, int begin, int end) {
      const int row = wrap(y, map.height) - top;
      if (row < 0 || row >= band_rows) return;
      for (int x = begin; x < end; ++x) {
        const int i = row * map.width + wrap(x, map.width);
        const float distance = distance_at(x + 0.5, y + 0.5);
        if (distance >= distances[i]) continue;
        distances[i] = distance;
        map.triangle[first_texel + i] = t;
        map.inside[first_texel + i] = 1;
      }
    });
  }
}

}  // namespace

TexelMap map_texels(const Context& context, const scene::Mesh& mesh, int width, int height) {
  check_layout(mesh, width, height);
  const int texels = mesh.page_count * width * height;
  TexelMap map{width, height, mesh.page_count, find_charts(mesh), {}, {}, {}};
  assign_large(context, map.triangle, texels, -1);
  assign_large(context, map.chart, texels);
  assign_large(context, map.inside, texels);
  const std::vector<std::vector<int>> bands = sort_into_bands(mesh, map);
  parallel_ranges(context, bands.size(), 1, [&](int begin, int end) {
    for (int i = begin; i < end; ++i) {
      draw_band(mesh, bands[i], i % divide_up(height, band_rows) * band_rows, map);
    }
  });

  find_nearest_inside(context, map, [&](int first, std::span<const int> nearest) {
    for (int i = first; const int other : nearest) {
      if (other >= 0 && other != i) map.triangle[i] = map.triangle[other];
      map.chart[i] = other < 0 ? no_chart : map.charts.of_triangle[map.triangle[i]];
      ++i;
    }
  });
  return map;
}

}  // namespace mipgrad::atlas
