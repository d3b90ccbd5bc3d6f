#pragma once

#include <mipgrad/fit/rasterizer.h>

#include "comparison.h"

namespace mipgrad::fit {

/// How one photo differs from its render, tile by tile, on the host. There is at least one tile.
struct Measurement {
  Camera camera;
  RayGrid rays;
  std::span<const PixelSamples::Tile> tiles;
  std::vector<TileErrors> errors;
  std::vector<TileMotion> motions;

  Ray ray(std::size_t tile) const {
    const glm::vec2 centre = rays.grid.tile_centre(tiles[tile].index);
    return rays.at(centre.x, centre.y);
  }
};

}  // namespace mipgrad::fit
