// Antialiasing, which also gives positions their gradient where visibility changes: at silhouettes,
// occlusions and intersections. Types, strides and batches are as in rasterize.h, but all images
// share one list of triangles.
#pragma once

#include <mipgrad/rasterize.h>

namespace mipgrad {

/// The images of one call to find_boundaries() or render() together have fewer pixels than this.
inline constexpr std::int64_t kMaxAntialiasedPixels = std::int64_t{1} << 30;

/// Of the dense int32 memory for so many triangles.
Shape topology_shape(std::int64_t triangles);

/// Finds which triangles share edges. `topology` serves for as long as they stay the same, and
/// saves later calls from finding it each time.
void find_topology(const Context& context, const ConstView& triangles, const View& topology);

/// Of the dense int32 memory for images of shape (N, H, W), and positions of type `real`.
Shape boundaries_shape(const Shape& images, DType real);

/// Finds where the surface that is seen changes between neighbouring pixels. Triangles are joined
/// by their indices, and also where their positions are the same.
void find_boundaries(const Context& context, const MeshView& mesh, const ConstView& triangle,
                     const View& boundaries, const std::optional<ConstView>& topology = {});

/// Blends `colour`, (N, H, W, C), across the boundaries. Each channel stays within the range of its
/// pixel and that one's four neighbours. `output` must be other memory.
void antialias(const Context& context, const ConstView& boundaries, const ConstView& colour,
               const View& output);

/// The gradients wanted, each shaped like its input.
struct AntialiasGradients {
  std::optional<View> colour = {};
  std::optional<View> positions = {};
  /// (N, H, W, 3 or 4): each boundary's share of the positions' gradient, summed over its vertices,
  /// in the pixel on its surface's side.
  std::optional<View> position_image = {};
  Write write = Write::overwrite;
  /// A factor on the last two.
  double position_boost = 1;
  /// In pixel space: an intersection moves at most this many times as far as its surfaces do.
  /// 0 is no limit.
  double most_leverage = 0;
};

void antialias_backward(const Context& context, const MeshView& mesh, const ConstView& boundaries,
                        const ConstView& colour, const ConstView& grad_output,
                        const AntialiasGradients& gradients);

}  // namespace mipgrad
