// One point of grid_sample's CUDA kernels: its stencil, and how it reads a group of channels.
#pragma once

#include <mipgrad/math/grid.h>

#include "common/cuda/volume_walk.cuh"

namespace mipgrad::cuda {

/// The channels that a thread takes at once.
enum class Grouping : std::uint8_t {
  planes,   ///< A few, at any stride. Those past the last are 0.
  triples,  ///< All three of a dense image with its channels last.
  quads     ///< An aligned four.
};

template <class T, Grouping kGrouping, int Size>
struct ChannelGroup {
  static constexpr int kSize = Size;
  static constexpr bool kHasPlanes = kGrouping == Grouping::planes;
  using Values = math::Values<RealOf<T>, Size>;
  using Stored = std::conditional_t<kGrouping == Grouping::quads, RawQuad<T>, RawElements<T, Size>>;

  /// From adjacent channels.
  __device__ __forceinline__ static Stored load(const T* first) {
    return *reinterpret_cast<const Stored*>(first);
  }

  /// From any layout, whose channels are `stride` bytes apart.
  __device__ __forceinline__ static Stored gather(const T* first, int count, std::int64_t stride) {
    RawElements<T, Size> elements = {};
#pragma unroll
    for (int k = 0; k < Size; ++k, first = shifted(first, stride)) {
      if (has(k, count)) elements.items[k] = *first;
    }
    return math::bit_cast<Stored>(elements);
  }

  /// Whether a group of `count` channels, which is not empty, has channel k.
  __device__ __forceinline__ static bool has(int k, int count) {
    return !kHasPlanes || k == 0 || k < count;
  }

  __device__ __forceinline__ static Values widened(const Stored& stored) {
    Values values;
#pragma unroll
    for (int k = 0; k < Size; ++k) values[k] = stored[k];
    return values;
  }
};

/// Adds term number `index`. The first replaces the sum, as the compiler may not drop a 0 + x.
template <class Real>
__device__ __forceinline__ void add_term(Real& sum, int index, Real term) {
  sum = index == 0 ? term : sum + term;
}

template <int Dimensions, int Width, class Real>
struct AxisStencils {
  math::AxisStencil<Width, Real> axes[Dimensions];  ///< x, y, z.

  /// Calls visit(k, j, weight) for row j of slice k, where the weight's slopes are along y and z.
  template <class Visit>
  __device__ __forceinline__ void for_each_row(const Visit& visit) const {
    // NOLINTNEXTLINE(bugprone-branch-clone): the two are equal in some instantiations.
    constexpr int kSlices = Dimensions == 3 ? Width : 1;
    const math::AxisStencil<Width, Real> flat{{0}, {Real(1)}, {Real(0)}};
    const math::AxisStencil<Width, Real>& depth = Dimensions == 3 ? axes[Dimensions - 1] : flat;
#pragma unroll
    for (int k = 0; k < kSlices; ++k) {
#pragma unroll
      for (int j = 0; j < Width; ++j) visit(k, j, math::texel_weight(axes[1], depth, j, k));
    }
  }

  /// Calls visit(number, texels, weight) for each row, whose texels come from read(k, j).
  template <class Read, class Visit>
  __device__ __forceinline__ void read_rows(const Read& read, const Visit& visit) const {
    for_each_row([&](int k, int j, const math::TexelWeight<Real>& weight) {
      visit(k * Width + j, read(k, j), weight);
    });
  }

  __device__ __forceinline__ int slice(int k) const {
    return Dimensions == 3 ? axes[Dimensions - 1].index[k] : 0;
  }
};

/// At any coordinates.
template <int Dimensions, int Width, class Real>
struct PointStencil : AxisStencils<Dimensions, Width, Real> {
  __device__ __forceinline__ PointStencil(const math::GridAxis* along,
                                          const Real (&coordinates)[Dimensions]) {
    Real position[Dimensions];
    bool interior = true;
#pragma unroll
    for (int a = 0; a < Dimensions; ++a) {
      position[a] = math::grid_position(coordinates[a], along[a]);
      interior &= math::is_interior<Width>(position[a], along[a].size);
    }
    if (interior) {
#pragma unroll
      for (int a = 0; a < Dimensions; ++a)
        this->axes[a] = math::interior_stencil<Width>(position[a]);
      return;
    }
#pragma unroll
    for (int a = 0; a < Dimensions; ++a)
      this->axes[a] = math::grid_stencil<Width>(position[a], along[a]);
  }

  __device__ __forceinline__ bool has_row(int k, int j) const {
    return this->slice(k) != math::kOutside && this->axes[1].index[j] != math::kOutside;
  }
  template <class Element>
  __device__ __forceinline__ Element* row(const Strided<Element>& volume, Element* plane, int k,
                                          int j) const {
    return stepped(shifted(plane, unsigned(this->slice(k)) * volume.slice), this->axes[1].index[j],
                   volume.row);
  }

  /// Texels outside are 0. A branch around their rows would make each load wait for the last.
  template <class Group, class T>
  __device__ __forceinline__ auto reader(const Strided<const T>& input, const T* plane,
                                         int count) const {
    return [&, plane, count](int k, int j) {
      constexpr int kLoads = Group::kHasPlanes ? Group::kSize : 1;
      math::Values<typename Group::Stored, Width> texels = {};
      const T* line = row(input, plane, k, j);
      // Plane by plane, so that neighbours find their cache line still there.
#pragma unroll
      for (int c = 0; c < kLoads; ++c, line = shifted(line, input.channel)) {
#pragma unroll
        for (int i = 0; i < Width; ++i) {
          const int x = this->axes[0].index[i];
          const T* const address = stepped(line, x, input.pixel);
          if (!has_row(k, j) || x == math::kOutside || !Group::has(c, count)) continue;
          if constexpr (Group::kHasPlanes) {
            texels[i].items[c] = *address;
          } else {
            texels[i] = Group::load(address);
          }
        }
      }
      return texels;
    };
  }
};

}  // namespace mipgrad::cuda
