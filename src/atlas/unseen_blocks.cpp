#include "unseen_blocks.h"

#include <runtime/parallel.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace mipgrad::atlas {
namespace {

int count_unseen(const std::uint8_t* inside, const std::uint8_t* seen, int count) {
  int unseen = 0;
  for (int i = 0; i < count; ++i) unseen += (inside[i] != 0) & (seen[i] == 0);
  return unseen;
}

}  // namespace

UnseenBlocks::UnseenBlocks(const Context& context, const TexelMap& map,
                           std::span<const std::uint8_t> seen, int most_blocks)
    : map_(map), seen_(seen), runs_(map.pages * map.height) {
  const int rows = runs_.size();
  std::vector<int> counts(rows);
  parallel_ranges(context, rows, 16, [&](int begin, int end) {
    for (int y = begin; y < end; ++y)
      counts[y] = count_unseen(&map.inside[y * map.width], &seen[y * map.width], map.width);
  });
  const double unseen = std::reduce(counts.begin(), counts.end());
  side_ = std::max<int>(1, std::ceil(std::sqrt(unseen / most_blocks)));

  std::vector<std::vector<int>> strips(divide_up(rows, side_));
  parallel_ranges(context, strips.size(), 1, [&](int begin, int end) {
    for (int strip = begin; strip < end; ++strip) {
      const int top = strip * side_, bottom = std::min(top + side_, rows);
      for (int y = top; y < bottom; ++y) {
        if (counts[y] > 0) find_runs(y);
      }
      strips[strip] = number_strip(top, bottom);
    }
  });
  for (int y = 0, first = 0; y < rows; ++y) {
    if (y % side_ == 0) {
      first = triangles_.size();
      triangles_.insert(triangles_.end(), strips[y / side_].begin(), strips[y / side_].end());
    }
    for (Run& run : runs_[y]) run.node += first;
  }
}

void UnseenBlocks::find_runs(int row) {
  const int width = map_.width;
  const std::uint8_t *inside = &map_.inside[row * width], *seen = &seen_[row * width];
  const int* charts = &map_.chart[row * width];
  const auto is_unseen = [&](int x) { return inside[x] != 0 && seen[x] == 0; };
  constexpr int stride = 64;
  for (int x = 0; x < width;) {
    if (x % stride == 0 && x + stride <= width && count_unseen(inside + x, seen + x, stride) == 0) {
      x += stride;
    } else if (!is_unseen(x)) {
      ++x;
    } else {
      const int begin = x, limit = std::min(width, (x / side_ + 1) * side_);
      while (x < limit && is_unseen(x) && charts[x] == charts[begin]) ++x;
      runs_[row].push_back({begin, x, 0});
    }
  }
}

/// Numbers the nodes of one row of blocks from 0, and returns their triangles.
std::vector<int> UnseenBlocks::number_strip(int top, int bottom) {
  std::vector<int> triangles, charts;
  std::vector<std::size_t> next(bottom - top);
  for (int left = 0; left < map_.width; left += side_) {
    const int first = charts.size();
    for (int y = top; y < bottom; ++y) {
      for (auto& i = next[y - top]; i < runs_[y].size() && runs_[y][i].begin < left + side_; ++i) {
        Run& run = runs_[y][i];
        const int texel = y * map_.width + run.begin;
        run.node =
            std::find(charts.begin() + first, charts.end(), map_.chart[texel]) - charts.begin();
        if (run.node < std::ssize(charts)) continue;
        charts.push_back(map_.chart[texel]);
        triangles.push_back(map_.triangle[texel]);
      }
    }
  }
  return triangles;
}

int UnseenBlocks::node_at(int texel) const {
  if (map_.inside[texel] == 0 || seen_[texel] != 0) return -1;
  const std::vector<Run>& row = runs_[texel / map_.width];
  const int x = texel % map_.width;
  return std::partition_point(row.begin(), row.end(), [x](const Run& run) { return run.end <= x; })
      ->node;
}

}  // namespace mipgrad::atlas
