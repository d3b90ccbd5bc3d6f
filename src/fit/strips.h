// Two coarser divisions of a photo, which keep memory bounded however large the capture is.
#pragma once

#include <mipgrad/context.h>

#include "pixel_grid.h"

namespace mipgrad::fit {

/// A patch is `side` × `side` tiles. The host, which holds all photos at once, sees only patches.
struct PatchGrid {
  PixelGrid grid;
  int side = 1;

  MIPGRAD_INLINE int columns() const { return (grid.tile_columns() + side - 1) / side; }
  MIPGRAD_INLINE int rows() const { return (grid.tile_rows() + side - 1) / side; }
  MIPGRAD_INLINE int count() const { return columns() * rows(); }
  MIPGRAD_INLINE int pixels_across() const { return side * kTile; }
};

/// Single tiles where there are few, and never too coarse for the warp.
PatchGrid patches_for(PixelGrid grid, std::int64_t photo_count);

/// Rows of patches that are traced, kept and compared together.
struct Strip {
  PatchGrid patches;
  int first_row = 0, end_row = 0;

  /// In pixels of the padded photo.
  MIPGRAD_INLINE int top() const { return first_row * patches.pixels_across(); }
  MIPGRAD_INLINE int bottom() const {
    return math::min(end_row * patches.pixels_across(), patches.grid.padded_height());
  }
  MIPGRAD_INLINE int pixels() const { return (bottom() - top()) * patches.grid.pitch(); }

  /// A pixel's confidence depends on its neighbours, so a tile more is traced on either side.
  MIPGRAD_INLINE int traced_top() const { return math::max(top() - kTile, 0); }
  MIPGRAD_INLINE PixelGrid traced_grid() const {
    return {patches.grid.width, math::min(bottom() + kTile, patches.grid.height) - traced_top()};
  }
};

/// From the top. They depend on the kind of device, and not on its threads or memory.
std::vector<Strip> strips_of(const Context& context, const PatchGrid& patches);

}  // namespace mipgrad::fit
