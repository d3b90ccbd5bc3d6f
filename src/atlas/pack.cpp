#include "pack.h"

#include <runtime/parallel.h>

#include <atomic>
#include <numbers>

namespace mipgrad::atlas {
namespace {

/// So many patches search the whole canvas. The rest, which are small, carry on from the last place
/// and only then start over, which keeps the time linear.
constexpr int thorough_patches = 400;
/// The largest patches are tried at more angles than the others.
constexpr int large_patches = 100, large_patch_turns = 16, small_patch_turns = 4;

/// A patch at one angle: how its points map into a box of cells, and which of those it needs.
struct Turn {
  glm::dmat3x2 transform;
  Stamp stamp;
};

/// The cells that the outline and its margin reach into, and those that it encloses.
Stamp draw(const Patch& patch, const glm::dmat3x2& transform, glm::ivec2 size, double margin) {
  std::vector<std::uint8_t> cells(size.x * size.y);
  std::vector<std::pair<int, double>> crossings;
  const auto fill = [&](int y, int begin, int end) {
    if (y < 0 || y >= size.y) return;
    const auto row = cells.begin() + y * size.x;
    std::fill(row + std::max(begin, 0), row + std::min(end, size.x), 1);
  };
  for (const glm::ivec2& edge : patch.outline) {
    const glm::dvec2 a = transform * glm::dvec3(patch.points[edge.x], 1);
    const glm::dvec2 b = transform * glm::dvec3(patch.points[edge.y], 1);
    scan_triangle({a, b, b}, margin, fill);
    for (int y = std::ceil(std::min(a.y, b.y)); y < std::max(a.y, b.y); ++y) {
      crossings.emplace_back(y, a.x + (b.x - a.x) * (y - a.y) / (b.y - a.y));
    }
  }
  std::sort(crossings.begin(), crossings.end());
  for (std::size_t i = 0; i + 1 < crossings.size(); i += 2) {
    fill(crossings[i].first, crossings[i].second, crossings[i + 1].second);
  }
  return make_stamp(cells, size);
}

/// Evenly spaced turns, less those whose box has a side over `longest_side`.
std::vector<Turn> make_turns(const Patch& patch, const PackScale& to, int count, int longest_side) {
  std::vector<Turn> turns;
  for (int i = 0; i < count / 2; ++i) {
    const double angle = 2 * std::numbers::pi * i / count;
    const glm::dvec2 axis = to.scale * glm::dvec2(std::cos(angle), std::sin(angle));
    glm::dmat3x2 transform(axis, glm::dvec2(-axis.y, axis.x), glm::dvec2(0));
    std::vector<glm::dvec2> border;
    border.reserve(patch.outline.size());
    for (const glm::ivec2& edge : patch.outline)
      border.push_back(transform * glm::dvec3(patch.points[edge.x], 1));
    const auto [low, high] = bounding_box(border);
    const glm::dvec2 size = ceil(high - low + 2 * to.margin);
    if (std::max(size.x, size.y) > longest_side) continue;
    transform[2] = to.margin - low;
    Turn turn{transform, draw(patch, transform, size, to.margin)};
    turns.push_back(turn);

    turn.transform = {-transform[0], -transform[1], size - transform[2]};
    const glm::ivec2 box = size;
    for (Run& run : turn.stamp.runs) run = {box.y - 1 - run.y, box.x - run.end, box.x - run.begin};
    turns.push_back(std::move(turn));
  }
  return turns;
}

struct Choice {
  const Turn* turn = nullptr;
  glm::ivec2 cell{0};
};

/// The turn and place at which the patch's centre is highest, and of those the first turn.
Choice choose(const Context& context, const Canvas& canvas, std::span<const Turn> turns,
              int first_y) {
  std::array<glm::ivec2, large_patch_turns> cells{};
  // The depth and the turn. It only cuts searches short that can't win, so timing changes nothing.
  std::atomic<int> best = INT32_MAX;
  // A search that carries on from the last place ends too soon to be worth sharing out.
  const int grain = first_y == 0 ? 1 : large_patch_turns;
  parallel_ranges(context, turns.size(), grain, [&](int begin, int end) {
    for (int i = begin; i < end; ++i) {
      double area = 0, moment = 0;
      for (const Run& run : turns[i].stamp.runs) {
        area += run.end - run.begin;
        moment += 1.0 * (run.end - run.begin) * run.y;
      }
      const int center = moment / area;
      const auto cell =
          canvas.find_place(turns[i].stamp, first_y, best / large_patch_turns + 1 - center);
      if (!cell) continue;
      cells[i] = *cell;
      const int own = (cell->y + center) * large_patch_turns + i;
      for (int known = best; own < known && !best.compare_exchange_weak(known, own);) {
      }
    }
  });
  if (best == INT32_MAX) return {};
  return {&turns[best % large_patch_turns], cells[best % large_patch_turns]};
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
  std::vector<std::pair<double, int>> order;
  for (const Patch& patch : patches) {
    const glm::dvec2 box = bounding_box(patch.points).second * scale.scale + 2 * scale.margin;
    order.emplace_back(-box.x * box.y, order.size());
  }
  std::sort(order.begin(), order.end());
  std::vector<std::vector<Turn>> turns(count);
  parallel_ranges(context, count, 1, [&](int begin, int end) {
    for (int rank = begin; rank < end; ++rank) {
      turns[rank] =
          make_turns(patches[order[rank].second], scale,
                     rank < large_patches ? large_patch_turns : small_patch_turns, longest_side);
    }
  });

  Packing packing{scale, std::vector<std::optional<Placement>>(count)};
  int last_canvas = 0, last_y = 0, misses = 0;
  for (int rank = 0; rank < count && misses < (all_or_nothing ? 1 : thorough_patches); ++rank) {
    std::optional<Placement>& placement = packing.placements[order[rank].second];
    if (rank < thorough_patches) last_canvas = last_y = 0;
    // Once around, and back to the top of the canvas where it began.
    for (int step = 0; step < std::ssize(canvases) + (last_y > 0) && !placement; ++step) {
      const int c = (last_canvas + step) % canvases.size();
      const Choice choice = choose(context, canvases[c], turns[rank], step == 0 ? last_y : 0);
      if (choice.turn == nullptr) continue;
      canvases[c].take(choice.turn->stamp, choice.cell);
      last_canvas = c;
      last_y = std::max(0, choice.cell.y - 2);
      placement = {c, choice.turn->transform};
      placement->transform[2] += choice.cell;
    }
    misses += !placement;
  }
  return packing;
}

void apply(std::span<const Patch> patches, const Packing& packing, const glm::dvec2& cell_in_uv,
           std::span<const int> tiles, Mesh& mesh) {
  for (std::size_t p = 0; p < patches.size(); ++p) {
    const std::optional<Placement>& placement = packing.placements[p];
    if (!placement) continue;
    const Patch& patch = patches[p];
    for (int i = 0; i < patch.size(); ++i) {
      mesh.triangle_uvs[patch.triangles[i]] = patch.corners[i] + static_cast<int>(mesh.uvs.size());
      mesh.triangle_pages[patch.triangles[i]] = placement->canvas;
    }
    const glm::dvec2 offset =
        tiles.empty() ? glm::dvec2(0) : scene::udim_offset(tiles[placement->canvas]);
    for (const glm::dvec2& point : patch.points) {
      mesh.uvs.push_back(placement->transform * glm::dvec3(point, 1) * cell_in_uv + offset);
    }
  }
}

}  // namespace mipgrad::atlas
