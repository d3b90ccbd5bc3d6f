#include "cuda/grid_point.cuh"

namespace mipgrad::cuda {
namespace {

template <class T, int Dimensions, int Width, bool Packed>
__global__ void __launch_bounds__(kBlockThreads)
    grid_sample_kernel(const __grid_constant__ GridJob<T> job,
                       const __grid_constant__ Volume<T> output,
                       const __grid_constant__ VolumeWalk blocks) {
  using Real = RealOf<T>;
  using Group = ChannelGroup<T, Packed>;
  const Voxel at = job.tiles.point(blocks[blockIdx.x]);
  if (!job.grid.holds(at)) return;
  const PointStencil<Dimensions, Width, Real> stencil(job, at);
  const math::AxisStencil<Width, Real>& across = stencil.axes[0];
  T* const pixel = output.at(at);
#pragma unroll 1
  for (unsigned c = Group::kSize * job.tiles.lane(); c < unsigned(job.input.size.c);
       c += Group::kSize * job.tiles.lanes()) {
    const Group group(c, job.input.size.c);
    typename Group::Values sums = {};
    stencil.for_each_row([&](int z, int y, bool exists, const math::TexelWeight<Real>& weight) {
      const T* const row = job.input.at({at.n, group.first, z, y, 0});
#pragma unroll
      for (int i = 0; i < Width; ++i) {
        const int x = across.index[i];
        const auto texel = group.texel(job.input, row, x, exists && x != math::kOutside);
#pragma unroll
        for (int k = 0; k < Group::kSize; ++k)
          sums[k] += across.weight[i] * weight.value * texel[k];
      }
    });
    T* const target = pixel + c * output.stride[kChannel];
    if (Packed && job.packs_output) {
      kernels::store_packed(target, sums);
      continue;
    }
#pragma unroll
    for (int k = 0; k < Group::kSize; ++k) {
      if (k < group.count) target[k * output.stride[kChannel]] = math::narrow<T>(sums[k]);
    }
  }
}

}  // namespace

void grid_sample(const Context& context, const kernels::GridSampling& job, const View& output) {
  std::shared_ptr<void> spare;
  const ConstView input = with_near_pixels(context, job.input, spare);
  with_grid_kernel(
      job, packs_channels(input),
      [&]<class T, int Dimensions, int Width, bool Packed>(T, Int<Dimensions>, Int<Width>,
                                                           std::bool_constant<Packed>) {
        const GridJob<T> work(job, input, output, Packed);
        launch_walks(work.tiles.count(work.grid.volume.size), false, [&](const VolumeWalk& blocks) {
          launch(context, grid_sample_kernel<T, Dimensions, Width, Packed>, blocks.block_each(),
                 work, output, blocks);
        });
      });
}

}  // namespace mipgrad::cuda
