#include "grid_sample/cuda/point.cuh"

namespace mipgrad::cuda {
namespace {

template <class T, int Dimensions, int Width, class Group>
__device__ __forceinline__ typename Group::Values weighted_sum(
    const Strided<const T>& input, const PointStencil<Dimensions, Width, RealOf<T>>& stencil,
    const Group& group) {
  using Real = RealOf<T>;
  const math::AxisStencil<Width, Real>& across = stencil.axes[0];
  typename Group::Values sums = {};
  stencil.for_each_row([&](int z, int y, bool exists, const math::TexelWeight<Real>& weight) {
    typename Group::Stored texels[Width];
    group.load_row(input, z, y, exists, across.index, texels);
#pragma unroll
    for (int k = 0; k < Group::kSize; ++k) {
      Real row = 0;
#pragma unroll
      for (int i = 0; i < Width; ++i) row += across.weight[i] * texels[i][k];
      sums[k] += weight.value * row;
    }
  });
  return sums;
}

template <class T, int Dimensions, int Width, bool Packed>
__global__ void __launch_bounds__(kBlockThreads, resident_blocks(sizeof(T), Dimensions, Width))
    grid_sample_kernel(const __grid_constant__ GridJob<T> job,
                       const __grid_constant__ Strided<T> output,
                       const __grid_constant__ VolumeWalk blocks) {
  using Group = ChannelGroup<T, Packed>;
  const int lanes = Packed ? job.tiles.lanes() : 1, lane = Packed ? job.tiles.lane() : 0;
  for_each_point<Dimensions, Width>(
      job, blocks[blockIdx.x], [&](Voxel at, bool exists, const auto& stencil) {
        if (!exists) return;
#pragma unroll 1
        for (unsigned c = Group::kSize * lane; c < unsigned(job.input.size.c);
             c += Group::kSize * lanes) {
          const Group group(job.input, at.n, c);
          const auto sums = weighted_sum(job.input, stencil, group);
          T* target = output.at({at.n, int(c), at.z, at.y, at.x});
          if (Packed && job.packs_output) {
            kernels::store_packed(target, sums);
            continue;
          }
#pragma unroll
          for (int k = 0; k < Group::kSize; ++k, target = shifted(target, output.channel)) {
            if (k < group.count) *target = math::narrow<T>(sums[k]);
          }
        }
      });
}

template <class T>
void grid_sample_as(const Context& context, const kernels::GridSampling& job, const View& output) {
  with_grid_kernel<T>(
      job, packs_channels(job.input),
      [&]<int Dimensions, int Width, bool Packed>(Int<Dimensions>, Int<Width>,
                                                  std::bool_constant<Packed>) {
        const GridJob<T> work(job, output, Packed);
        launch_walks(work.tiles.blocks(work.grid.size), false, [&](const VolumeWalk& blocks) {
          launch(context, grid_sample_kernel<T, Dimensions, Width, Packed>, blocks.block_each(),
                 work, output, blocks);
        });
      });
}

}  // namespace

void grid_sample(const Context& context, const kernels::GridSampling& job, const View& output) {
  with_storage_type(job.input.dtype, [&]<class T>(T) { grid_sample_as<T>(context, job, output); });
}

}  // namespace mipgrad::cuda
