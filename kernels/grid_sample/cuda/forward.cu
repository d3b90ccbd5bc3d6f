// grid_sample's forward with a thread to each point, which reads its texels through the cache.
#include "grid_sample/cuda/forward.cuh"

namespace mipgrad::cuda {
namespace {

/// A block covers a compact tile of points, whose stencils overlap in the cache, and then a few
/// more tiles below it. With many channels side by side, adjacent lanes share a point, so that a
/// warp reads whole texels.
struct BlockTiles {
  int lane_bits = 0, x_bits = 0, y_bits = 0, z_bits = 0;
  int block_rows = 0;

  BlockTiles(const Voxel& points, std::int64_t packed_channels) {
    while (lane_bits < 3 && packed_channels >= 16 << lane_bits) ++lane_bits;
    const int bits = kBlockBits - lane_bits;
    z_bits = std::min(bits_for(points.z), bits / 3);
    y_bits = std::min(bits_for(points.y), z_bits > 0 || bits < 7 ? 2 : 3);
    x_bits = std::min(bits_for(points.x), bits - z_bits - y_bits);
    y_bits = std::min(bits_for(points.y), bits - z_bits - x_bits);
    z_bits = bits - x_bits - y_bits;
    const std::int64_t tiles = std::int64_t{points.n} * points.z * points.y * points.x >> bits;
    block_rows = static_cast<int>(std::clamp<std::int64_t>(tiles >> 12, 1, 8)) << y_bits;
  }

  Voxel blocks(const Voxel& points) const {
    return {points.n, 1, parts_of(points.z, 1 << z_bits), parts_of(points.y, block_rows),
            parts_of(points.x, 1 << x_bits)};
  }

  __device__ __forceinline__ int lanes() const { return 1 << lane_bits; }
  __device__ __forceinline__ int lane() const { return threadIdx.x & (lanes() - 1); }
};

/// Calls body(point, stencil) for this thread's point in each of the block's tiles, while the next
/// one's coordinates load.
template <class V, class T, class Body>
__device__ __forceinline__ void for_each_point(const GridJob<T>& job, const BlockTiles& tiles,
                                               const Voxel& block, const Body& body) {
  using Real = RealOf<T>;
  const Voxel& size = job.grid.size;
  const int i = threadIdx.x >> tiles.lane_bits, top = block.y * tiles.block_rows;
  Voxel at{block.n, 0, (block.z << tiles.z_bits) + (i >> (tiles.x_bits + tiles.y_bits)), 0,
           (block.x << tiles.x_bits) + (i & ((1 << tiles.x_bits) - 1))};
  const void* const column = job.grid.at(at);
  at.y = top + (i >> tiles.x_bits & ((1 << tiles.y_bits) - 1));
  const int end_y = math::min(top + tiles.block_rows, size.y);
  if (at.x >= size.x || at.y >= end_y || at.z >= size.z) return;
  // Widening one on arrival would wait for it.
  T narrow[V::kDimensions] = {};
  Real wide[V::kDimensions] = {};
  const auto fetch = [&](int y) {
    job.grid.with_point(stepped(column, y, job.grid.row), [&]<class Stored>(const Stored* point) {
#pragma unroll
      for (int a = 0; a < V::kDimensions; ++a, point = shifted(point, job.grid.channel)) {
        if constexpr (sizeof(Stored) == 2) {
          narrow[a] = *point;
        } else {
          wide[a] = *point;
        }
      }
    });
  };
  fetch(at.y);
#pragma unroll 1
  for (; at.y < end_y; at.y += 1 << tiles.y_bits) {
    Real coordinates[V::kDimensions];
#pragma unroll
    for (int a = 0; a < V::kDimensions; ++a)
      coordinates[a] = sizeof(T) == 2 && !job.grid.wide ? math::widen(narrow[a]) : wide[a];
    const typename V::Stencil stencil(job.axes, coordinates);
    if (at.y + (1 << tiles.y_bits) < end_y) fetch(at.y + (1 << tiles.y_bits));
    body(at, stencil);
  }
}

/// This caps the registers, of which nvcc takes too many.
template <class V>
constexpr int kResidentBlocks = sizeof(typename V::T) == 8 ? 1
                                : V::kIsHeavy              ? 3
                                                           : 4;

template <class V, class T = typename V::T>
__global__ void __launch_bounds__(kBlockThreads, kResidentBlocks<V>)
    grid_sample_kernel(const __grid_constant__ GridJob<T> job,
                       const __grid_constant__ BlockTiles tiles,
                       const __grid_constant__ PerPoint<T> output,
                       const __grid_constant__ VolumeWalk blocks) {
  const int lanes = V::kHasQuads ? tiles.lanes() : 1, lane = V::kHasQuads ? tiles.lane() : 0;
  const int channels = V::kHasTriples ? 3 : job.input.size.c;
  for_each_point<V>(
      job, tiles, blocks[blockIdx.x], [&](Voxel at, const typename V::Stencil& stencil) {
#pragma unroll 1
        for (at.c = V::kSize * lane; at.c < channels; at.c += V::kSize * lanes) {
          const int count = channels - at.c;
          store_group<V>(output, output.at(at), count,
                         sample_group<V>(job.input, job.input.plane(at.n, at.c), count, stencil));
        }
      });
}

}  // namespace

void grid_sample(const Context& context, const kernels::GridSampling& job, const View& output) {
  if (grid_sample_boxed(context, job, output)) return;
  with_storage_type(job.input.dtype, [&]<class T>(T) {
    with_grid_variant<T, false>(job, grouping_of(job.input), [&]<class V>(V) {
      const GridJob<T> work(job);
      const BlockTiles tiles(work.grid.size, V::kHasQuads ? work.input.size.c : 0);
      launch_walks(tiles.blocks(work.grid.size), false, [&](const VolumeWalk& blocks) {
        launch(context, grid_sample_kernel<V>, blocks.block_each(), work, tiles, {output, V::kSize},
               blocks);
      });
    });
  });
}

}  // namespace mipgrad::cuda
