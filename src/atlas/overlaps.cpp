#include "patch.h"

namespace mipgrad::atlas {
namespace {

/// Whether all of `b` is on or outside one of the edges of `a`, which winds anticlockwise.
bool has_separating_edge(const Triangle2& a, const Triangle2& b) {
  for (int i = 0; i < 3; ++i) {
    const glm::dvec2 edge = a[(i + 1) % 3] - a[i];
    const double depth =
        std::max({cross(edge, b[0] - a[i]), cross(edge, b[1] - a[i]), cross(edge, b[2] - a[i])});
    if (depth <= 1e-10 * dot(edge, edge)) return true;
  }
  return false;
}

}  // namespace

void drop_overlaps(const Patch& patch, std::vector<bool>& keep) {
  const auto [low, high] = bounding_box(patch.points);
  const glm::dvec2 extent = high - low;
  const double cell =
      std::max(std::sqrt(extent.x * extent.y / patch.size()), (extent.x + extent.y) / patch.size());
  if (!std::isnormal(cell)) return keep.assign(keep.size(), false);

  // Each cell of a grid lists the triangles kept so far that reach into it.
  const glm::ivec2 cells = glm::ivec2(extent / cell) + 2;
  struct Entry {
    int triangle, next;
  };
  std::vector<Entry> entries;
  std::vector<int> heads(cells.x * cells.y, -1), tested_by(patch.size(), -1), reached;
  for (int i = 0; i < patch.size(); ++i) {
    if (!keep[i]) continue;
    const Triangle2 t = patch.flat(i);
    const auto in_cells = [&, origin = low](int corner) {
      return (t[corner] - origin) / cell + 0.5;
    };
    reached.clear();
    scan_triangle({in_cells(0), in_cells(1), in_cells(2)}, 0, [&](int y, int begin, int end) {
      for (int x = begin; x < end; ++x) reached.push_back(y * cells.x + x);
    });
    for (const int index : reached) {
      for (int e = heads[index]; e >= 0 && keep[i]; e = entries[e].next) {
        const int other = entries[e].triangle;
        if (tested_by[other] == i) continue;
        tested_by[other] = i;
        keep[i] =
            has_separating_edge(t, patch.flat(other)) || has_separating_edge(patch.flat(other), t);
      }
    }
    if (!keep[i]) continue;
    for (const int index : reached) {
      entries.push_back({i, heads[index]});
      heads[index] = entries.size() - 1;
    }
  }
}

}  // namespace mipgrad::atlas
