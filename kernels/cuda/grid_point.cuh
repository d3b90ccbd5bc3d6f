// What grid_sample's two CUDA kernels share: a thread's point, its stencil and its channels.
#pragma once

#include <mipgrad/math/grid.h>

#include "common/dispatch.h"
#include "common/operators.h"
#include "cuda/volume_walk.cuh"

namespace mipgrad::cuda {

/// A block covers a compact tile of points, whose stencils overlap in the cache. With many channels
/// side by side, adjacent lanes share a point, so that a warp reads whole texels.
struct PointTiles {
  int lane_bits = 0, x_bits = 0, y_bits = 0, z_bits = 0;

  PointTiles(const Voxel& points, std::int64_t packed_channels) {
    while (lane_bits < 3 && packed_channels >= 16 << lane_bits) ++lane_bits;
    const int bits = kBlockBits - lane_bits;
    z_bits = std::min(bits_for(points.z), bits / 3);
    y_bits = std::min(bits_for(points.y), z_bits > 0 || bits < 7 ? 2 : 3);
    x_bits = std::min(bits_for(points.x), bits - z_bits - y_bits);
    y_bits = std::min(bits_for(points.y), bits - z_bits - x_bits);
    z_bits = bits - x_bits - y_bits;
  }

  Voxel count(const Voxel& points) const {
    return {points.n, 1, parts_of(points.z, 1 << z_bits), parts_of(points.y, 1 << y_bits),
            parts_of(points.x, 1 << x_bits)};
  }

  __device__ __forceinline__ int lanes() const { return 1 << lane_bits; }
  __device__ __forceinline__ int lane() const { return threadIdx.x & (lanes() - 1); }

  __device__ __forceinline__ Voxel point(const Voxel& tile) const {
    const int i = threadIdx.x >> lane_bits;
    return {tile.n, 0, (tile.z << z_bits) + (i >> (x_bits + y_bits)),
            (tile.y << y_bits) + (i >> x_bits & ((1 << y_bits) - 1)),
            (tile.x << x_bits) + (i & ((1 << x_bits) - 1))};
  }
};

/// A grid or its gradient: of the storage type T, or of the arithmetic type if it is `wide`.
template <class T, class Void>
struct GridVolume {
  Volume<Void> volume;
  bool wide = false;

  GridVolume() = default;
  explicit GridVolume(const BasicView<Void>& view)
      : volume(view), wide(view.dtype != dtype_of<T>()) {}

  __device__ __forceinline__ bool holds(const Voxel& at) const {
    return at.x < volume.size.x && at.y < volume.size.y && at.z < volume.size.z;
  }

  /// Calls body(pointer to the point's first coordinate).
  template <class Body>
  __device__ __forceinline__ void with_point(const Voxel& at, const Body& body) const {
    using Wide = std::conditional_t<std::is_const_v<Void>, const RealOf<T>, RealOf<T>>;
    using Stored = std::conditional_t<std::is_const_v<Void>, const T, T>;
    const std::int64_t offset = volume.offset(at);
    if (sizeof(T) == 2 && wide) return body(static_cast<Wide*>(volume.data) + offset);
    body(static_cast<Stored*>(volume.data) + offset);
  }
};

template <class T>
struct GridJob {
  Volume<const T> input;
  GridVolume<T, const void> grid;
  GridSampleOptions options;
  PointTiles tiles;
  bool packs_output;  ///< Or its gradient.

  GridJob(const kernels::GridSampling& job, const ConstView& source, const ConstView& output,
          bool packed)
      : input(source),
        grid(job.grid),
        options(job.options),
        tiles(grid.volume.size, packed ? source.shape[kChannel] : 0),
        packs_output(packed && packs_channels(output)) {}

  /// 0 is x.
  __device__ __forceinline__ math::Axis axis(int a) const {
    return {a == 0   ? input.size.x
            : a == 1 ? input.size.y
                     : input.size.z,
            options.wrap, options.align_corners};
  }
};

/// The channels that a thread takes at once: an aligned quad, or else three at any stride, of which
/// those past the last channel repeat it.
template <class T, bool Packed>
struct ChannelGroup {
  static constexpr int kSize = Packed ? 4 : 3;
  using Values = math::Values<RealOf<T>, kSize>;
  int first, count;

  __device__ __forceinline__ ChannelGroup(int channel, int channels)
      : first(channel), count(Packed ? kSize : math::min(kSize, channels - channel)) {}

  /// From the group's first channel to its k-th.
  __device__ __forceinline__ std::int64_t offset(int k, std::int64_t stride) const {
    return math::min(k, count - 1) * stride;
  }

  /// Texel x of a row of `volume`, or 0 unless it `exists`.
  __device__ __forceinline__ Values texel(const Volume<const T>& volume, const T* row, int x,
                                          bool exists) const {
    kernels::Packed<T, kSize> stored = {};
    if constexpr (Packed) {
      const T* const address = stepped(row, x, volume.stride[kWidth]);
      if (exists) stored = *reinterpret_cast<const kernels::Packed<T, kSize>*>(address);
    } else {
#pragma unroll
      for (int k = 0; k < kSize; ++k) {
        const T* const address =
            stepped(row + offset(k, volume.stride[kChannel]), x, volume.stride[kWidth]);
        if (exists) stored.items[k] = *address;
      }
    }
    Values values;
#pragma unroll
    for (int k = 0; k < kSize; ++k) values[k] = math::widen(stored.items[k]);
    return values;
  }
};

template <int Dimensions, int Width, class Real>
struct PointStencil {
  math::AxisStencil<Width, Real> axes[Dimensions];  ///< x, y, z.

  template <class T>
  __device__ __forceinline__ PointStencil(const GridJob<T>& job, const Voxel& at) {
    Real coordinates[Dimensions];
    job.grid.with_point(at, [&](const auto* point) {
#pragma unroll
      for (int a = 0; a < Dimensions; ++a) {
        coordinates[a] = math::widen(point[a * job.grid.volume.stride[kChannel]]);
      }
    });
#pragma unroll
    for (int a = 0; a < Dimensions; ++a) {
      axes[a] =
          math::axis_stencil<Width>(math::grid_position(coordinates[a], job.axis(a)), job.axis(a));
    }
  }

  /// Calls visit(z, y, exists, weight) for each row, where the weight's slopes are along y and z.
  /// Rows outside are visited too: a branch around their loads would make each wait for the last.
  template <class Visit>
  __device__ __forceinline__ void for_each_row(const Visit& visit) const {
    constexpr int kSlices = Dimensions == 3 ? Width : 1;
    const math::AxisStencil<Width, Real> flat{{0}, {Real(1)}, {Real(0)}};
    const math::AxisStencil<Width, Real>& depth = Dimensions == 3 ? axes[Dimensions - 1] : flat;
#pragma unroll
    for (int k = 0; k < kSlices; ++k) {
#pragma unroll
      for (int j = 0; j < Width; ++j) {
        const int z = depth.index[k], y = axes[1].index[j];
        visit(z, y, z != math::kOutside && y != math::kOutside,
              math::texel_weight(axes[1], depth, j, k));
      }
    }
  }
};

/// Calls body(T{}, Int<Dimensions>{}, Int<Width>{}, std::bool_constant<Packed>{}).
template <class Body>
void with_grid_kernel(const kernels::GridSampling& job, bool packed, const Body& body) {
  with_storage_type(job.input.dtype, [&]<class T>(T type) {
    with_filter_width(job.options.filter, [&]<int Width>(Int<Width> width) {
      const auto with_packing = [&](auto dimensions) {
        if constexpr (sizeof(T) < 8) {  // Doubles are wide enough alone.
          if (packed) return body(type, dimensions, width, std::true_type{});
        }
        body(type, dimensions, width, std::false_type{});
      };
      if constexpr (Width < 4) {
        if (job.grid.shape[kChannel] == 3) return with_packing(Int<3>{});
      }
      with_packing(Int<2>{});
    });
  });
}

}  // namespace mipgrad::cuda
