// A mesh as the rasterizer's stages read it. No index is trusted: a triangle with one out of range
// is simply not there.
#pragma once

#include <vector>

#include "raster/image.h"
#include "scatter_add/scatter_add.h"

#if defined(__CUDACC__) || defined(MIPGRAD_LINTING_CUDA)
#include "common/cuda/device.cuh"
#endif

namespace mipgrad::kernels {

using Corners = int[3];

/// Dense triples of indices, the same for every image or `image_stride` apart.
struct Triangles {
  const int* indices = nullptr;
  std::int64_t image_stride = 0;
  int count = 0;
  int vertices = 0;  ///< How many there are to index.

  MIPGRAD_INLINE const int* corners_of(int image, int triangle) const {
    return indices + (image * image_stride + 3 * triangle);
  }

  MIPGRAD_INLINE bool load(int image, int triangle, Corners& corners) const {
    if (static_cast<unsigned>(triangle) >= static_cast<unsigned>(count)) return false;
    const int* first = corners_of(image, triangle);
    unsigned most = 0;
    MIPGRAD_UNROLL
    for (int k = 0; k < 3; ++k) {
      corners[k] = first[k];
      most = math::max(most, static_cast<unsigned>(corners[k]));
    }
    return most < static_cast<unsigned>(vertices);
  }
};

/// For each half-edge, the one that it meets. See topology/topology.h.
struct Adjacency {
  static constexpr int kBorder = -1;
  /// A half-edge of a triangle that repeats another refers to that one's.
  MIPGRAD_INLINE static int reference(int half_edge) { return -2 - half_edge; }

  const int* by_index = nullptr;
  const int* by_position = nullptr;  ///< Set only where `by_index` has a border.
  int half_edges = 0;

  /// Negative at a border. It may be out of range, since a topology is not trusted either.
  MIPGRAD_INLINE int across(int half_edge) const {
    int other = by_index[half_edge];
    if (other >= 0) return other;
    if (other != kBorder) {
      half_edge = reference(other);
      if (half_edge >= half_edges) return kBorder;
      other = by_index[half_edge];
      if (other != kBorder) return other;
    }
    other = by_position[half_edge];
    return other < kBorder && reference(other) < half_edges ? by_position[reference(other)] : other;
  }
};

/// Positions are dense and aligned, with 4 coordinates in clip space and 3 in pixel space.
struct MeshJob {
  const void* positions;
  DType real;
  std::int64_t image_stride;  ///< In vertices. 0 if all images share them.
  Triangles triangles;
  math::Viewport viewport;
  Adjacency adjacency = {};

  /// A copy in which the compiler knows the space, and so leaves out the other's code.
  MIPGRAD_INLINE MeshJob in(VertexSpace space) const {
    MeshJob known = *this;
    known.viewport.space = space;
    return known;
  }

  MIPGRAD_INLINE std::int64_t vertex_index(int image, int vertex) const {
    return image * image_stride + vertex;
  }

  template <class Real>
  MIPGRAD_INLINE math::Vertex<Real> position(int image, int vertex) const {
    const Real* all = static_cast<const Real*>(positions);
    if (viewport.space == VertexSpace::pixel) {
      const Real* p = all + 3 * vertex_index(image, vertex);
      return {p[0], p[1], p[2], 1};
    }
    const Values<Real, 4> p = load_packed<4>(all + 4 * vertex_index(image, vertex));
    return {p[0], p[1], p[2], p[3]};
  }
};

/// One image's triangles, as math/walk.h takes them.
template <class Real>
struct MeshInImage {
  MeshJob mesh;
  int image;

  MIPGRAD_INLINE bool load(int triangle, math::Triangle<Real>& result) const {
    Corners corners;
    if (!mesh.triangles.load(image, triangle, corners)) return false;
    MIPGRAD_UNROLL
    for (int k = 0; k < 3; ++k) result[k] = vertex(corners[k]);
    return true;
  }

  MIPGRAD_INLINE math::Vertex<Real> vertex(int index) const {
    return mesh.viewport.vertex(mesh.position<Real>(image, index));
  }

  MIPGRAD_INLINE int start_of(int half_edge) const {
    if (static_cast<unsigned>(half_edge) >= static_cast<unsigned>(mesh.adjacency.half_edges)) {
      return -1;
    }
    const int index = mesh.triangles.indices[half_edge];
    return index < mesh.triangles.vertices ? index : -1;
  }

  MIPGRAD_INLINE int across(int half_edge) const { return mesh.adjacency.across(half_edge); }

  MIPGRAD_INLINE void expect([[maybe_unused]] int half_edge) const {
#ifdef __CUDA_ARCH__
    cuda::prefetch(mesh.adjacency.by_index + math::min(half_edge, mesh.adjacency.half_edges));
#endif
  }
};

/// Dense, aligned sums of `width` numbers for each vertex, or none.
template <class Real>
struct VertexSums {
  Real* data = nullptr;
  std::int64_t image_stride = 0;  ///< In vertices.
  int width = 0;
  bool in_chunks = false;  ///< As in Channels.
  Adder adder;

  VertexSums() = default;
  /// `sums` is (V, width), (1, V, width) or (N, V, width).
  VertexSums(const std::optional<View>& sums, const Adder& how) : adder(how) {
    if (!sums) return;
    data = sums->as<Real>();
    image_stride = sums->rank() == 3 && sums->shape[0] > 1 ? sums->shape[1] : 0;
    width = static_cast<int>(sums->shape[-1]);
  }

  MIPGRAD_INLINE explicit operator bool() const { return data != nullptr; }

  template <int Chunk>
  MIPGRAD_INLINE void add(int copy, int image, int vertex, int first,
                          const Values<Real, Chunk>& terms) const {
    Real* target = data + (image * image_stride * width + first) + std::int64_t{vertex} * width;
#ifdef __CUDA_ARCH__
    if (adder.exact.pass != SumPass::floating) {
      return add_one_by_one(target, math::min(width - first, Chunk), terms);
    }
    if constexpr (Chunk % 4 == 0) {
      if (in_chunks || width % 4 == 0) {
        MIPGRAD_UNROLL
        for (int c = 0; c < Chunk; c += 4) {
          if (!in_chunks && first + c >= width) break;
          cuda::add_atomically(
              target + c, Values<Real, 4>{{terms[c], terms[c + 1], terms[c + 2], terms[c + 3]}});
        }
        return;
      }
    }
    MIPGRAD_UNROLL
    for (int c = 0; c < Chunk; ++c) {
      if (first + c < width) atomicAdd(target + c, terms[c]);
    }
#else
    target += copy * adder.copy_stride;
    if (first + Chunk <= width) {
      Values<Real, Chunk> sum = load_quads<Chunk>(target);
      add_scaled(sum, Real(1), terms);
      store_quads(target, sum);
    } else {
      for (int c = 0; c < width - first; ++c) target[c] += terms[c];
    }
#endif
  }

  /// Takes the gradient of a triangle's vertices to its positions'.
  MIPGRAD_INLINE void add_positions(int copy, const MeshJob& mesh, int image, int triangle,
                                    const math::Triangle<Real>& gradient) const {
    Corners corners;
    if (!mesh.triangles.load(image, triangle, corners)) return;
    MIPGRAD_UNROLL
    for (int k = 0; k < 3; ++k) {
      math::Vertex<Real> at{};
      if (mesh.viewport.space == VertexSpace::pixel) at = mesh.position<Real>(image, corners[k]);
      const auto [x, y, z, w] = mesh.viewport.position_gradient(at, gradient[k]);
      if (x == 0 && y == 0 && z == 0 && w == 0) continue;  // An edge leaves one corner alone.
      add(copy, image, corners[k], 0, Values<Real, 4>{{x, y, z, w}});
    }
  }

 private:
  /// A loop that stays rolled, as exact sums are long. Shifting keeps the terms in registers.
  template <int Chunk>
  MIPGRAD_INLINE void add_one_by_one(Real* target, int count, Values<Real, Chunk> terms) const {
    MIPGRAD_DONT_UNROLL
    for (int c = 0; c < count; ++c) {
      adder.add(0, target + c, Real(1), terms[0]);
      MIPGRAD_UNROLL
      for (int k = 1; k < Chunk; ++k) terms[k - 1] = terms[k];
    }
  }
};

/// The gradients that are wanted, as targets for scatter_add().
inline std::vector<View> present(std::initializer_list<std::optional<View>> gradients) {
  std::vector<View> targets;
  for (const std::optional<View>& gradient : gradients) {
    if (gradient) targets.push_back(*gradient);
  }
  return targets;
}

/// Takes the sums of a gradient, if it is wanted, from the front of those of present().
inline std::optional<View> take_sums(const std::optional<View>& gradient,
                                     std::span<const View>& sums) {
  if (!gradient) return std::nullopt;
  const View first = sums.front();
  sums = sums.subspan(1);
  return first;
}

/// For a stage that could add to sums, but has none.
inline Adder free_tasks(const Context& context) { return {{}, 8 * context.threads(), 0}; }

/// What scatter_add() needs to know of stages that add to vertices from the pixels of `extent`.
inline ScatterAdd vertex_scatter(std::span<const View> targets, Write write, DType real,
                                 const Extent& extent, std::int64_t work_per_pixel = 12) {
  constexpr double kMostTermsPerPixel = 64;
  return {.targets = targets,
          .write = write,
          .real = real,
          .headroom = kMostTermsPerPixel * static_cast<double>(extent.pixels()),
          .dense = true,
          .work = work_per_pixel * extent.pixels()};
}

}  // namespace mipgrad::kernels
