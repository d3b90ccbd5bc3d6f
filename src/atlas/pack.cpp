#include "pack.h"

#include <runtime/parallel.h>

namespace mipgrad::atlas {
namespace {

/// So many patches search the whole canvas. The rest, which are small, carry on from the last place
/// and only then start over, which keeps the time linear.
constexpr int thorough_patches = 3000;

glm::ivec2 stamp_size(const Patch& patch, const PackScale& to) {
  const glm::dvec2 cells = bounding_box(patch.points).second * to.scale + 2 * to.margin;
  return glm::ivec2(min(cells, 1e9)) + 1;
}

/// A point of a box of `size`, when the box is turned and put back at the origin.
template <class Vector>
Vector turned(Vector point, Vector size, int quarter_turns) {
  for (int i = 0; i < quarter_turns; ++i) {
    point = {size.y - point.y, point.x};
    size = {size.y, size.x};
  }
  return point;
}

/// The cells that the patch and its margin reach into, at each quarter turn.
std::array<Stamp, 4> make_stamps(const Patch& patch, const PackScale& to) {
  glm::ivec2 size = stamp_size(patch, to);
  std::vector<std::uint8_t> cells(size.x * size.y), next(cells.size());
  for (int i = 0; i < patch.size(); ++i) {
    Triangle2 t = patch.flat(i);
    for (glm::dvec2& corner : t) corner = corner * to.scale + to.margin;
    scan_triangle(t, to.margin, [&](int y, int begin, int end) {
      if (y < 0 || y >= size.y) return;
      const auto row = cells.begin() + y * size.x;
      std::fill(row + std::max(begin, 0), row + std::min(end, size.x), 1);
    });
  }
  std::array<Stamp, 4> stamps;
  stamps[0] = make_stamp(cells, size);
  for (int y = 0; y < size.y; ++y) {
    for (int x = 0; x < size.x; ++x) next[x * size.y + size.y - 1 - y] = cells[y * size.x + x];
  }
  stamps[1] = make_stamp(next, {size.y, size.x});
  for (int i = 2; i < 4; ++i) {
    stamps[i] = stamps[i - 2];
    size = stamps[i].size;
    for (Run& run : stamps[i].runs)
      run = {size.y - 1 - run.y, size.x - run.end, size.x - run.begin};
  }
  return stamps;
}

/// The turn and place at which the patch's centre is highest.
std::optional<Placement> find_placement(const Canvas& canvas, const std::array<Stamp, 4>& stamps,
                                        int first_y) {
  std::optional<Placement> best;
  int best_depth = INT32_MAX;
  for (int turns = 0; turns < 4; ++turns) {
    const Stamp& stamp = stamps[turns];
    double cells = 0, moment = 0;
    for (const Run& run : stamp.runs) {
      cells += run.end - run.begin;
      moment += 1.0 * (run.end - run.begin) * run.y;
    }
    const int center = moment / cells;
    if (const auto cell = canvas.find_place(stamp, first_y, best_depth - center)) {
      best = Placement{0, turns, *cell};
      best_depth = cell->y + center;
    }
  }
  return best;
}

}  // namespace

double patch_area(const Patch& patch) {
  double area = 0;
  for (int i = 0; i < patch.size(); ++i) area += std::abs(signed_area(patch.flat(i)));
  return area;
}

Packing pack(const Context& context, std::span<const Patch> patches, PackScale scale,
             std::vector<Canvas> canvases, bool all_or_nothing) {
  const int count = patches.size(),
            longest_side = std::max(canvases[0].size().x, canvases[0].size().y);
  std::vector<std::array<Stamp, 4>> stamps(count);
  std::vector<std::pair<double, int>> order(count);
  parallel_ranges(context, count, 4, [&](int begin, int end) {
    for (int i = begin; i < end; ++i) {
      const glm::ivec2 size = stamp_size(patches[i], scale);
      order[i] = {-1.0 * size.x * size.y, i};
      if (std::max(size.x, size.y) <= longest_side) stamps[i] = make_stamps(patches[i], scale);
    }
  });
  std::sort(order.begin(), order.end());

  Packing packing{scale, std::vector<std::optional<Placement>>(count)};
  int last_y = 0, misses = 0;
  for (int rank = 0; rank < count && misses < (all_or_nothing ? 1 : thorough_patches); ++rank) {
    const int i = order[rank].second;
    std::optional<Placement> placement;
    for (int c = 0; c < std::ssize(canvases) && !placement && !stamps[i][0].runs.empty(); ++c) {
      if (rank >= thorough_patches) placement = find_placement(canvases[c], stamps[i], last_y);
      if (!placement) placement = find_placement(canvases[c], stamps[i], 0);
      if (!placement) continue;
      placement->canvas = c;
      canvases[c].take(stamps[i][placement->quarter_turns], placement->cell);
      last_y = std::max(0, placement->cell.y - 2);
    }
    misses += !placement;
    packing.placements[i] = placement;
  }
  return packing;
}

void apply(std::span<const Patch> patches, const Packing& packing, const glm::dvec2& cell_in_uv,
           Mesh& mesh) {
  const PackScale& to = packing.scale;
  for (std::size_t p = 0; p < patches.size(); ++p) {
    const std::optional<Placement>& placement = packing.placements[p];
    if (!placement) continue;
    const Patch& patch = patches[p];
    for (int i = 0; i < patch.size(); ++i) {
      mesh.triangle_uvs[patch.triangles[i]] = patch.corners[i] + static_cast<int>(mesh.uvs.size());
      mesh.triangle_pages[patch.triangles[i]] = placement->canvas;
    }
    const glm::dvec2 size = stamp_size(patch, to);
    for (const glm::dvec2& point : patch.points) {
      const glm::dvec2 cell = turned(point * to.scale + to.margin, size, placement->quarter_turns);
      mesh.uvs.push_back((cell + glm::dvec2(placement->cell)) * cell_in_uv);
    }
  }
}

}  // namespace mipgrad::atlas
