#include "canvas.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace mipgrad::atlas {
namespace {

/// The 64 bits from bit `first` on.
std::uint64_t bits_from(const std::uint64_t* words, unsigned first) {
  words += first / 64;
  return words[0] >> first % 64 | words[1] << 1 << (63 - first % 64);
}

int level_of(const Run& run) {
  return std::bit_width(static_cast<unsigned>(run.end - run.begin)) - 1;
}

}  // namespace

Stamp make_stamp(const std::vector<std::uint8_t>& cells, glm::ivec2 size) {
  Stamp stamp{size, {}};
  for (int y = 0; y < size.y; ++y) {
    const std::uint8_t *row = &cells[std::size_t(y) * size.x], *row_end = row + size.x;
    const auto find = [&](const std::uint8_t* from, int flag) {
      const void* found = std::memchr(from, flag, row_end - from);
      return found != nullptr ? static_cast<const std::uint8_t*>(found) : row_end;
    };
    for (auto begin = find(row, 1); begin != row_end;) {
      const auto end = find(begin, 0);
      stamp.runs.push_back({y, static_cast<int>(begin - row), static_cast<int>(end - row)});
      begin = find(end, 1);
    }
  }
  std::stable_sort(stamp.runs.begin(), stamp.runs.end(),
                   [](const Run& a, const Run& b) { return a.end - a.begin > b.end - b.begin; });
  return stamp;
}

Canvas::Canvas(glm::ivec2 size)
    : size_(size),
      words_((size.x + 63) / 64),
      stride_(words_ + 2),
      levels_(std::bit_width(static_cast<unsigned>(size.x))),
      bits_(std::size_t(size.y) * levels_ * stride_),
      open_levels_(size.y) {
  for (int y = 0; y < size.y; ++y) {
    std::fill_n(row(y, 0), words_, ~Word{0});
    row(y, 0)[words_ - 1] >>= 64 * words_ - size.x;
    update_row(y, 0, size.x);
  }
}

void Canvas::update_row(int y, int begin, int end) {
  const auto is_open = [&](int level) {
    return std::any_of(row(y, level), row(y, level) + words_, [](Word word) { return word != 0; });
  };
  int level = 0;
  while (is_open(level)) {
    if (++level == levels_) break;
    const Word* below = row(y, level - 1);
    for (int w = std::max(0, begin - (1 << level)) / 64; 64 * w < end; ++w) {
      const int next = 64 * w + (1 << (level - 1));
      row(y, level)[w] = next < size_.x ? below[w] & bits_from(below, next) : 0;
    }
  }
  open_levels_[y] = level;
}

std::optional<glm::ivec2> Canvas::find_place(const Stamp& stamp, int first_y, int end_y) const {
  const int last_x = size_.x - stamp.size.x, runs = stamp.runs.size();
  if (last_x < 0) return std::nullopt;
  // A run that blocked one place tends to block the next, so each word starts with its last
  // blocker.
  std::vector<int> blockers(last_x / 64 + 1);
  for (int y = first_y; y < std::min(end_y, size_.y - stamp.size.y + 1); ++y) {
    if (level_of(stamp.runs[0]) >= open_levels_[y + stamp.runs[0].y]) continue;
    for (int x = 0; x <= last_x; x += 64) {
      Word places = ~Word{0} >> std::max(0, 63 - (last_x - x));
      const auto is_blocked_by = [&](const Run& run) {
        // Two stretches of a power of two, which may overlap, cover the run.
        const int level = level_of(run);
        if (level >= open_levels_[y + run.y]) return true;
        const Word* free = row(y + run.y, level);
        places &= bits_from(free, x + run.begin) & bits_from(free, x + run.end - (1 << level));
        return places == 0;
      };
      int& blocker = blockers[x / 64];
      if (is_blocked_by(stamp.runs[blocker])) continue;
      int i = 0;
      while (i < runs && !is_blocked_by(stamp.runs[i])) ++i;
      if (i == runs) return glm::ivec2(x + std::countr_zero(places), y);
      blocker = i;
    }
  }
  return std::nullopt;
}

void Canvas::take(const Stamp& stamp, glm::ivec2 place) {
  for (const Run& run : stamp.runs) {
    Word* free = row(place.y + run.y, 0);
    for (int x = place.x + run.begin; x < place.x + run.end; ++x)
      free[x / 64] &= ~(Word{1} << x % 64);
  }
  for (int y = 0; y < stamp.size.y; ++y) update_row(place.y + y, place.x, place.x + stamp.size.x);
}

}  // namespace mipgrad::atlas
