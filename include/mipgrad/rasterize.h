// Rasterizing triangles, and interpolating their vertices' attributes. docs/rasterizer.md says what
// these compute.
//
// The floating-point views of one call are all float32 or all float64. Strides are free. A batch of
// 1, or no batch axis, serves every image. No index is trusted: a triangle with one out of range is
// left out, and a pixel whose triangle is out of range is empty.
#pragma once

#include <mipgrad/context.h>
#include <mipgrad/math/viewport.h>
#include <mipgrad/view.h>

#include <optional>
#include <span>

namespace mipgrad {

struct MeshView {
  /// (N, V, 4) or (V, 4); in pixel space the last axis is 3. A triangle with a NaN is left out.
  ConstView positions;
  /// (T, 3) or (N, T, 3), int32 or int64.
  ConstView triangles;
  VertexSpace space = VertexSpace::clip;
};

/// What each pixel's centre sees. Empty pixels are 0 in all but `triangle`.
template <class Void>
struct BasicFragments {
  /// (N, H, W). In int32, the index or −1. In floating point, the index + 1 or 0.
  BasicView<Void> triangle;
  /// (N, H, W, 3), the perspective-correct weights of the corners; or (N, H, W, 2), the first two.
  std::optional<BasicView<Void>> barycentrics = {};
  /// (N, H, W), as VertexSpace says.
  std::optional<BasicView<Void>> depth = {};
  /// (N, H, W, 2, 2), where [i][k] is d weight[k] / d pixel[i].
  std::optional<BasicView<Void>> derivatives = {};

  template <class Const, class = std::enable_if_t<std::is_convertible_v<Void*, Const*>>>
  operator BasicFragments<Const>() const {
    return {triangle, barycentrics, depth, derivatives};
  }
};

using Fragments = BasicFragments<void>;
using ConstFragments = BasicFragments<const void>;

/// Gradients of fragments, each shaped like its own. One that is left out is 0.
struct FragmentGradients {
  std::optional<ConstView> barycentrics = {};
  std::optional<ConstView> depth = {};
  std::optional<ConstView> derivatives = {};
};

struct RasterizeOptions {
  /// (N, 2), int32 or int64, on the host: each image's first triangle, and how many it has.
  std::optional<ConstView> ranges = {};
  /// An earlier layer, with its depth. Only what lies strictly behind it is drawn. Clip space only.
  std::optional<ConstFragments> behind = {};
};

/// Gives the same triangles on every device and run. Of equal depths, the lowest index is seen.
void rasterize(const Context& context, const MeshView& mesh, const Fragments& fragments,
               const RasterizeOptions& options = {});

/// Draws lines, of a mesh in pixel space. `edges` is (1 or N, T), int32: bit k shows the edge from
/// corner k to the next, in each pixel whose inscribed diamond it meets. Interiors hide what is
/// behind them, and have a depth but no triangle. The outermost pixels stay empty.
void rasterize_wireframe(const Context& context, const MeshView& mesh, const ConstView& edges,
                         const Fragments& fragments);

/// Reads `fragments.triangle` and writes the rest. Weights are negative where a pixel lies outside
/// the triangle that it is given.
void locate_pixels(const Context& context, const MeshView& mesh, const Fragments& fragments);

/// The backward of those three. It leaves out what changes at boundaries: see antialias.h.
void rasterize_backward(const Context& context, const MeshView& mesh, const ConstView& triangle,
                        const FragmentGradients& incoming, const View& grad_positions,
                        Write write = Write::overwrite);

struct AttributeView {
  ConstView values;     ///< (N, V, C) or (V, C).
  ConstView triangles;  ///< As in MeshView. They may differ from those that were rasterized.
};

/// Those wanted, or their gradients.
template <class Void>
struct BasicInterpolated {
  std::optional<BasicView<Void>> values = {};  ///< (N, H, W, C).
  /// (N, H, W, 2, C), where [i][c] is d value[c] / d pixel[i]: for uv, the sampler's Jacobian. It
  /// needs the fragments' derivatives.
  std::optional<BasicView<Void>> derivatives = {};
};

using Interpolated = BasicInterpolated<void>;
using ConstInterpolated = BasicInterpolated<const void>;

/// What an empty pixel's values are.
enum class EmptyPixels : std::uint8_t {
  zeros,
  coordinates  ///< Its own x and y in turn, from −1 to 1 across the image.
};

void interpolate_attributes(const Context& context, const AttributeView& attributes,
                            const ConstFragments& fragments, const Interpolated& output,
                            EmptyPixels empty = EmptyPixels::zeros);

/// The gradients wanted, each shaped like its input.
struct InterpolationGradients {
  std::optional<View> attributes = {};
  /// For two weights it may have four channels, the last two of which get 0. That suits an image
  /// that keeps the depth and the triangle there.
  std::optional<View> barycentrics = {};
  std::optional<View> derivatives = {};
  Write write = Write::overwrite;
};

void interpolate_attributes_backward(const Context& context, const AttributeView& attributes,
                                     const ConstFragments& fragments,
                                     const ConstInterpolated& incoming,
                                     const InterpolationGradients& gradients);

}  // namespace mipgrad
