// A mesh, cameras and a texture to antialiased images in one call, with gradients for all three.
// Unlike rasterize() and antialias(), it also finds what is thinner than a pixel.
//
// Types, strides and batches are as in rasterize.h, but all images share one list of triangles.
#pragma once

#include <mipgrad/antialias.h>
#include <mipgrad/levels.h>
#include <mipgrad/math/options.h>

namespace mipgrad {

struct RenderInputs {
  /// With cameras, (N, V, 3) or (V, 3) in the world. Without, (N, V, 4) or (V, 4) in clip space.
  ConstView vertices;
  ConstView triangles;  ///< (T, 3), int32 or int64.
  /// (N, V, C) or (V, C): the colours, or with a texture its uv.
  ConstView attributes;
  /// (N, 4, 4) or (4, 4): clip = camera · (x, y, z, 1).
  std::optional<ConstView> cameras = {};
  /// As sample() takes them, but for cube maps.
  std::optional<Levels> texture = {};
  SampleOptions sampling = {};
  /// For attributes that have vertices of their own, as uv has at seams.
  std::optional<ConstView> attribute_triangles = {};
  std::optional<ConstView> topology = {};  ///< From find_topology().
};

/// The backward needs `triangle` and `workspace` as the forward left them.
struct Rendering {
  /// (N, H, W, C), on black. If it has a channel more than the colours, that is their coverage.
  View image;
  View triangle;  ///< (N, H, W), int32: the one at each pixel's centre, or −1.
  View depth;     ///< (N, H, W): z / w there, or 0.
  View workspace;
};

/// Of the dense int32 memory for images of shape (N, H, W), and vertices of type `real`.
Shape render_workspace_shape(const Shape& images, DType real);

void render(const Context& context, const RenderInputs& inputs, const Rendering& output);

/// The gradients wanted, each shaped like its input.
struct RenderGradients {
  std::optional<View> vertices = {};
  std::optional<View> attributes = {};
  std::optional<View> cameras = {};
  std::span<const View> texture = {};  ///< One per level, or none.
  Write write = Write::overwrite;
};

void render_backward(const Context& context, const RenderInputs& inputs, const ConstView& triangle,
                     const ConstView& workspace, const ConstView& grad_image,
                     const RenderGradients& gradients);

}  // namespace mipgrad
