// How a photo is divided. Images on the device are padded to whole tiles.
#pragma once

#include <mipgrad/math/portable.h>

#include <glm/glm.hpp>
#include <vector>

namespace mipgrad::fit {

/// Rays are interpolated within a cell, and triangles are sorted into cells.
inline constexpr int kCell = 4;
/// Samples are stored, and outliers rejected, by tile.
inline constexpr int kTile = 8;
inline constexpr int kTilePixels = kTile * kTile;

struct PixelGrid {
  int width = 0, height = 0;

  MIPGRAD_INLINE int tile_columns() const { return (width + kTile - 1) / kTile; }
  MIPGRAD_INLINE int tile_rows() const { return (height + kTile - 1) / kTile; }
  MIPGRAD_INLINE int tiles() const { return tile_columns() * tile_rows(); }
  MIPGRAD_INLINE int pitch() const { return tile_columns() * kTile; }
  MIPGRAD_INLINE int padded_height() const { return tile_rows() * kTile; }
  MIPGRAD_INLINE int padded_pixels() const { return tiles() * kTilePixels; }
  MIPGRAD_INLINE int cell_columns() const { return pitch() / kCell; }
  MIPGRAD_INLINE int cell_rows() const { return padded_height() / kCell; }
};

/// Control points of a smooth function over the padded image, the outer ones on its edges.
template <class Value>
struct ControlGrid {
  int columns = 0, rows = 0;
  std::vector<Value> values;

  ControlGrid() = default;
  /// All zero, and about `spacing` pixels apart.
  ControlGrid(PixelGrid grid, float spacing)
      : columns(2 + static_cast<int>(grid.width / spacing)),
        rows(2 + static_cast<int>(grid.height / spacing)),
        values(columns * rows, Value(0)) {}
};

/// Pixel p sees what the lens puts at p + warp(p).
using Warp = ControlGrid<glm::vec2>;

/// From points to the grid that grid_sample takes, with aligned corners.
MIPGRAD_INLINE glm::vec2 to_control_space(glm::vec2 pixel, PixelGrid grid) {
  return 2.0f * pixel / glm::vec2(grid.pitch(), grid.padded_height()) - 1.0f;
}

}  // namespace mipgrad::fit
