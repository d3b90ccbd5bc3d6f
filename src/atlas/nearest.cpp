// The exact Euclidean distance transform of Felzenszwalb and Huttenlocher: columns, then rows.
#include "nearest.h"

#include <runtime/parallel.h>

#include "plane.h"

namespace mipgrad::atlas {
namespace {

constexpr int far = 1 << 20;
/// How far around the page's edges a chart is looked for. No gutter needs more.
constexpr int wrap_reach = 64;

/// The signed number of rows to the nearest inside texel of the same column.
void scan_columns(const std::uint8_t* inside, int width, int height, int begin, int end,
                  int* offsets) {
  for (const int step : {1, -1}) {
    std::vector<int> distances(end - begin, far);
    for (int i = -std::min(wrap_reach, height); i < height; ++i) {
      const int row = wrap(step > 0 ? i : height - 1 - i, height) * width;
      for (int x = begin; x < end; ++x) {
        int& distance = distances[x - begin];
        distance = inside[row + x] != 0 ? 0 : distance + 1;
        if (i >= 0 && (step > 0 || distance < -offsets[row + x]))
          offsets[row + x] = -step * distance;
      }
    }
  }
}

/// Replaces row y's offsets with texel indices, through the lower envelope of one parabola a
/// column.
void scan_row(int* row, int y, const TexelMap& map) {
  struct Parabola {
    int x, texel;
    double height_at_zero, lowest_from;
  };
  std::vector<Parabola> envelope;
  const int width = map.width, reach = std::min(wrap_reach, width), page_top = y - y % map.height;
  envelope.reserve(width + 2 * reach);
  for (int x = -reach; x < width + reach; ++x) {
    const int column = wrap(x, width), offset = row[column];
    if (std::abs(offset) >= far) continue;
    Parabola next{x, (page_top + wrap(y - page_top + offset, map.height)) * width + column,
                  1.0 * x * x + 1.0 * offset * offset, -INFINITY};
    for (; !envelope.empty(); envelope.pop_back()) {
      const Parabola& last = envelope.back();
      next.lowest_from = (next.height_at_zero - last.height_at_zero) / (2 * (x - last.x));
      if (next.lowest_from > last.lowest_from) break;
    }
    envelope.push_back(next);
  }
  for (int x = 0, i = 0; x < width; ++x) {
    while (i + 1 < std::ssize(envelope) && envelope[i + 1].lowest_from < x) ++i;
    row[x] = envelope.empty() ? -1 : envelope[i].texel;
  }
}

}  // namespace

std::vector<int> find_nearest_inside(const Context& context, const TexelMap& map) {
  std::vector<int> nearest(map.inside.size());
  for (int page = 0; page < map.pages; ++page) {
    const int first = page * map.width * map.height;
    parallel_ranges(context, map.width, 256, [&](int begin, int end) {
      scan_columns(&map.inside[first], map.width, map.height, begin, end, &nearest[first]);
    });
  }
  parallel_ranges(context, map.pages * map.height, 16, [&](int begin, int end) {
    for (int y = begin; y < end; ++y) scan_row(&nearest[y * map.width], y, map);
  });
  return nearest;
}

}  // namespace mipgrad::atlas
