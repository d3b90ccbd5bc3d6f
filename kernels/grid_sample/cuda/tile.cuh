// Which points and channels a thread takes, in the kernels of grid_sample that have boxes.
//
// A warp has a compact tile of points, whose stencils overlap, and covers it in a few steps. Most
// points take a fast path, in which all steps are one stretch of code without branches. The others
// then take their turns in a general loop.
#pragma once

#include "grid_sample/cuda/job.cuh"

namespace mipgrad::cuda {

inline constexpr int kStepBits = 2, kSteps = 1 << kStepBits;
inline constexpr int kGridWarpBits = 2, kGridWarps = 1 << kGridWarpBits;
inline constexpr int kGridThreads = kGridWarps * kWarpSize;

/// Arrays are in the order x, y, z, and `bits` are the log2 of a count.
struct PointTiles {
  /// Adjacent lanes that share a point, a quad of channels each, so that a warp reads whole texels.
  int lane_bits = 0;
  /// Warps that share a tile and take its channels in turn, if there are too few tiles to keep the
  /// GPU full to the end.
  int share_bits = 0;
  int tile_bits[3] = {};
  int patch_bits[3] = {};  ///< What a warp covers in one step.
  int step_axis = 2;
  int stack_axis = 0;  ///< Along which a block's tiles lie.

  PointTiles(const Voxel& points, int channels, int group_size) {
    while (group_size == 4 && lane_bits < 3 && channels >= 8 << lane_bits) ++lane_bits;
    const int bits = 5 - lane_bits + kStepBits;
    auto& [x, y, z] = tile_bits;
    z = std::min(bits_for(points.z), bits / 3);
    y = std::min(bits_for(points.y), (bits - z) / 2);
    x = std::min(bits_for(points.x), bits - z - y);
    y = std::min(bits_for(points.y), bits - z - x);
    z = bits - x - y;
    while (tile_bits[step_axis] < kStepBits) --step_axis;
    for (int a = 0; a < 3; ++a) patch_bits[a] = tile_bits[a] - (a == step_axis ? kStepBits : 0);

    if (points.x < kGridWarps << x) stack_axis = points.y >> y >= points.z >> z ? 1 : 2;

    constexpr std::int64_t kEnoughWarps = 1 << 16;
    const std::int64_t warps = std::int64_t{points.n} * points.z * points.y * points.x >> bits;
    while (share_bits < kGridWarpBits && warps << share_bits < kEnoughWarps &&
           channels >= 2 * group_size << (lane_bits + share_bits)) {
      ++share_bits;
    }
  }

  MIPGRAD_INLINE int block_bits(int a) const {
    return tile_bits[a] + (a == stack_axis ? kGridWarpBits - share_bits : 0);
  }
  Voxel blocks(const Voxel& points) const {
    return {points.n, 1, parts_of(points.z, 1 << block_bits(2)),
            parts_of(points.y, 1 << block_bits(1)), parts_of(points.x, 1 << block_bits(0))};
  }

  /// From one of a thread's points to the next, in bytes.
  template <class T>
  std::int64_t step_in(const Strided<T>& volume) const {
    const std::int64_t strides[] = {volume.pixel, volume.row, volume.slice};
    return strides[step_axis] * (1 << patch_bits[step_axis]);
  }

  __device__ __forceinline__ int tile_in_block() const {
    return threadIdx.x / kWarpSize >> share_bits;
  }
  __device__ __forceinline__ int share() const {
    return threadIdx.x / kWarpSize & ((1 << share_bits) - 1);
  }
};

/// Whether its rows split into aligned quads.
inline bool packs_items(const ConstView& volume, Grouping grouping) {
  return grouping == Grouping::quads || packs_rows(volume, grouping == Grouping::triples ? 3 : 1);
}

template <class V>
struct TiledJob : GridJob<typename V::T> {
  PointTiles tiles;
  std::int64_t grid_step;
  bool packs_rows;  ///< The input's.

  explicit TiledJob(const kernels::GridSampling& job)
      : GridJob<typename V::T>(job),
        tiles(this->grid.size, this->input.size.c, V::kSize),
        grid_step(tiles.step_in(this->grid)),
        packs_rows(packs_items(job.input, V::kGrouping)) {}

  __device__ __forceinline__ int lane_bits() const { return V::kHasQuads ? tiles.lane_bits : 0; }

  /// Calls launch_part(shape, blocks) until all tiles are covered.
  template <class LaunchPart>
  void launch_tiles(const LaunchPart& launch_part) const {
    launch_walks(tiles.blocks(this->grid.size), false, [&](const VolumeWalk& blocks) {
      launch_part(blocks.block_each(kGridThreads), blocks);
    });
  }
};

/// Calls body(step) for each bit that is set.
template <class Body>
__device__ __forceinline__ void for_each_step(unsigned steps, const Body& body) {
#pragma unroll 1
  for (; steps != 0; steps &= steps - 1) body(__ffs(steps) - 1);
}

/// Where a thread's points are in the grid.
template <class V>
struct ThreadPlaces {
  using Real = typename V::Real;

  Voxel first;
  int count;  ///< Of the steps whose points exist.
  int lane;   ///< Among those that share a point.

  __device__ __forceinline__ ThreadPlaces(const TiledJob<V>& job, const VolumeWalk& blocks) {
    const PointTiles& tiles = job.tiles;
    first = blocks[blockIdx.x];
    lane = threadIdx.x & ((1 << job.lane_bits()) - 1);
    unsigned place = threadIdx.x % kWarpSize >> job.lane_bits();
    count = kSteps;
    const auto enter = [&](int a, int& at, int size) {
      const int bits = tiles.patch_bits[a];
      at = (at << tiles.block_bits(a)) + (place & ((1 << bits) - 1));
      if (a == tiles.stack_axis) at += tiles.tile_in_block() << tiles.tile_bits[a];
      place >>= bits;
      if (a == tiles.step_axis) count = math::min(count, ((size - 1 - at) >> bits) + 1);
      if (at >= size) count = 0;
    };
    enter(0, first.x, job.grid.size.x);
    enter(1, first.y, job.grid.size.y);
    enter(2, first.z, job.grid.size.z);
  }

  /// Calls body(first channel, count) for the lane's group in each of the warp's turns. A lane that
  /// is past the last quad has a count of 0.
  template <class Body>
  __device__ __forceinline__ void for_each_turn(const TiledJob<V>& job, const Body& body) const {
    if constexpr (V::kHasTriples) {
      body(0u, 3);
    } else {
      const int at_once = V::kSize << job.lane_bits();
#pragma unroll 1
      for (int c = job.tiles.share() * at_once; c < job.input.size.c;
           c += at_once << job.tiles.share_bits) {
        const int own = c + V::kSize * lane;
        body(unsigned(own), math::clamp(job.input.size.c - own, 0, V::kSize));
      }
    }
  }

  __device__ __forceinline__ typename V::Stencil stencil(const TiledJob<V>& job, int step) const {
    Real coordinates[V::kDimensions];
    job.grid.with_point(job.grid.at(first), [&](const auto* point) {
#pragma unroll
      for (int a = 0; a < V::kDimensions; ++a)
        coordinates[a] = math::widen(*shifted(point, step * job.grid_step + a * job.grid.channel));
    });
    return {job.axes, coordinates};
  }
};

template <int Width, class Real>
__device__ __noinline__ math::Wrapped<Real> wrap_aside(Real x, math::Axis axis) {
  return math::wrap_position<Width>(x, axis);
}

/// And where they lead. Masks have a bit for each step; a point in neither reads only zeros.
template <class V>
struct ThreadPoints : ThreadPlaces<V> {
  using Real = typename V::Real;
  static constexpr int kDimensions = V::kDimensions;
  static constexpr unsigned kAll = (1 << kSteps) - 1;

  unsigned placed = kAll, with_nan = 0;
  Real position[kSteps][kDimensions];  ///< Of those that are placed, after the wrap rule.

  __device__ __forceinline__ ThreadPoints(const TiledJob<V>& job, const VolumeWalk& blocks)
      : ThreadPlaces<V>(job, blocks) {
    job.grid.with_point(job.grid.at(this->first), [&]<class Stored>(const Stored* point) {
      Stored stored[kSteps][kDimensions] = {};
#pragma unroll
      for (int step = 0; step < kSteps; ++step, point = shifted(point, job.grid_step)) {
#pragma unroll
        for (int a = 0; a < kDimensions; ++a) {
          if (step < this->count) stored[step][a] = *shifted(point, a * job.grid.channel);
        }
      }
#pragma unroll
      for (int i = 0; i < kSteps * kDimensions; ++i) {
        const int step = i / kDimensions, a = i % kDimensions;
        position[step][a] = math::grid_position<Real>(math::widen(stored[step][a]), job.axes[a]);
      }
    });
    bool all_inside = this->count == kSteps;
#pragma unroll
    for (int step = 0; step < kSteps; ++step) all_inside &= is_interior(job, step);
    if (all_inside) [[likely]]
      return;
#pragma unroll
    for (int step = 0; step < kSteps; ++step) wrap(job, step);
  }

  __device__ __forceinline__ bool is_interior(const TiledJob<V>& job, int step) const {
    bool all = true;
#pragma unroll
    for (int a = 0; a < kDimensions; ++a)
      all &= math::is_interior<V::kWidth>(position[step][a], job.axes[a].size);
    return all;
  }

  __device__ __forceinline__ unsigned reading() const { return placed | with_nan; }

  /// The wrap rule's: 1, 0 or −1.
  __device__ __forceinline__ Real slope(int step, int a) const {
    return Real(1 - static_cast<int>(falls_ >> 2 * (step * kDimensions + a) & 3));
  }
  __device__ __forceinline__ bool has_unit_slopes() const { return falls_ == 0; }

 private:
  __device__ __forceinline__ void wrap(const TiledJob<V>& job, int step) {
    constexpr Real kReach = V::kWidth == 4 ? 2 : 1;
    bool has_nan = false, is_beyond = false;
#pragma unroll
    for (int a = 0; a < kDimensions; ++a) {
      const math::GridAxis& axis = job.axes[a];
      Real& x = position[step][a];
      has_nan |= math::is_nan(x);
      if (axis.wrap == Wrap::zeros) {
        is_beyond |= x < -kReach || x > Real(axis.size - 1) + kReach;
      } else if (!math::is_interior<V::kWidth>(x, axis.size)) {
        const math::Wrapped<Real> wrapped = wrap_aside<V::kWidth, Real>(x, axis);
        x = wrapped.position;
        falls_ |= static_cast<unsigned>(1 - wrapped.slope) << 2 * (step * kDimensions + a);
      }
    }
    if (step >= this->count || has_nan || is_beyond) placed -= 1 << step;
    if (step < this->count && has_nan) with_nan += 1 << step;
  }

  unsigned falls_ = 0;  // Two bits for each step and axis: 1 − slope.
};

}  // namespace mipgrad::cuda
