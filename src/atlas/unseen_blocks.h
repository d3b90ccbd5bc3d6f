#pragma once

#include <mipgrad/atlas/atlas.h>

namespace mipgrad::atlas {

/// The unseen texels of the charts, in nodes: one for each chart's share of a square block.
/// Memory follows the number of blocks that have any, not that of texels.
class UnseenBlocks {
 public:
  /// Texels [begin, end) of a row.
  struct Run {
    int begin, end, node;
  };

  /// Blocks are as small as leaves about `most_blocks` of them.
  UnseenBlocks(const Context& context, const TexelMap& map, std::span<const std::uint8_t> seen,
               int most_blocks);

  /// A block's side.
  int side() const { return side_; }
  /// From left to right.
  std::span<const Run> runs(int row) const { return runs_[row]; }
  /// -1 for a texel that is seen, or outside the charts.
  int node_at(int texel) const;
  /// One triangle of each node.
  const std::vector<int>& triangles() const { return triangles_; }

 private:
  void find_runs(int row);
  std::vector<int> number_strip(int top, int bottom);

  const TexelMap& map_;
  std::span<const std::uint8_t> seen_;
  int side_ = 1;
  std::vector<std::vector<Run>> runs_;
  std::vector<int> triangles_;
};

}  // namespace mipgrad::atlas
