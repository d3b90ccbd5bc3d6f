// Visits those pixels of a box at which a Target has points: see drawing.h.
#pragma once

#include "raster/bits.h"
#include "raster/image.h"

namespace mipgrad::kernels {

class PixelCursor {
 public:
  /// A tile of 8 × 8 pixels has a bit for each, row by row.
  static constexpr int kShift = 3, kSide = 1 << kShift;

  MIPGRAD_INLINE PixelCursor(int image, const math::PixelBox& box)
      : image_(image), box_(box), row_(box.top >> kShift), column_((box.left >> kShift) - 1) {}

  MIPGRAD_INLINE bool is_done() const { return row_ > box_.bottom >> kShift; }

  /// One short step, so that a warp's threads stay together. False if it came to no pixel.
  template <class Target>
  MIPGRAD_INLINE bool advance(const Target& target, Pixel& p) {
    if (bits_ == 0) {
      if (++column_ > box_.right >> kShift) ++row_, column_ = box_.left >> kShift;
      if (is_done()) return false;
      bits_ = target.tile(image_, row_, column_);
      if (bits_ != 0) bits_ &= inside();
      if (bits_ == 0) return false;
    }
    const int bit = lowest_bit(bits_);
    bits_ &= bits_ - 1;
    p = {image_, row_ * kSide + (bit >> kShift), column_ * kSide + (bit & (kSide - 1))};
    return true;
  }

 private:
  MIPGRAD_INLINE std::uint64_t inside() const {
    constexpr std::uint64_t kAll = ~std::uint64_t{0}, kEachRow = kAll / 0xFF;
    const int left = column_ * kSide, top = row_ * kSide;
    const unsigned in_row = (0xFFu << math::max(box_.left - left, 0)) &
                            (0xFFu >> math::max(left + kSide - 1 - box_.right, 0));
    return (in_row * kEachRow) & (kAll << kSide * math::max(box_.top - top, 0)) &
           (kAll >> kSide * math::max(top + kSide - 1 - box_.bottom, 0));
  }

  int image_;
  math::PixelBox box_;
  int row_, column_;
  std::uint64_t bits_ = 0;
};

/// False only if the target has no point in the box.
template <class Target>
MIPGRAD_INLINE bool may_have_points(const Target& target, int image, const math::PixelBox& box) {
  constexpr int kWidestSearched = 64;
  if (box.width() > kWidestSearched || box.height() > kWidestSearched) return true;
  Pixel p;
  MIPGRAD_DONT_UNROLL
  for (PixelCursor cursor(image, box); !cursor.is_done();) {
    if (cursor.advance(target, p)) return true;
  }
  return false;
}

}  // namespace mipgrad::kernels
