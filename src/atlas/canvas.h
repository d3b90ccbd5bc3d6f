#pragma once

#include <cstdint>
#include <glm/vec2.hpp>
#include <optional>
#include <vector>

namespace mipgrad::atlas {

/// Cells [begin, end) of row y.
struct Run {
  int y, begin, end;
};

/// A shape made of cells, within a box at the origin.
struct Stamp {
  glm::ivec2 size{0};
  /// The longest first, because they rule out the most places.
  std::vector<Run> runs;
};

/// From one flag a cell, in rows.
Stamp make_stamp(const std::vector<std::uint8_t>& cells, glm::ivec2 size);

/// A grid of free and taken cells, which tries 64 places for a stamp at a time.
class Canvas {
 public:
  explicit Canvas(glm::ivec2 size);

  glm::ivec2 size() const { return size_; }
  /// The first place in reading order where the stamp is on free cells, in rows [first_y, end_y).
  std::optional<glm::ivec2> find_place(const Stamp& stamp, int first_y, int end_y) const;
  void take(const Stamp& stamp, glm::ivec2 place);

 private:
  using Word = std::uint64_t;

  /// Bit x is set if the 2^level cells from x on are free. Zero words follow, for shifted reads.
  const Word* row(int y, int level) const {
    return &bits_[(std::size_t(y) * levels_ + level) * stride_];
  }
  Word* row(int y, int level) { return &bits_[(std::size_t(y) * levels_ + level) * stride_]; }
  /// After cells [begin, end) of row y have changed.
  void update_row(int y, int begin, int end);

  glm::ivec2 size_;
  int words_, stride_, levels_;
  std::vector<Word> bits_;
  /// For each row, how many of its levels have a bit set.
  std::vector<int> open_levels_;
};

}  // namespace mipgrad::atlas
