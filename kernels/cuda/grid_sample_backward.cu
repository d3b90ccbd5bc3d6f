// grid_sample's backward is bound by atomics, each of which costs a trip to L2 per sector. Where a
// tile's stencils fall within a small box of the input, as they do under any smooth warp, the block
// sums that box in shared memory, and adds each texel of it once.
#include <climits>

#include "cuda/grid_point.cuh"

namespace mipgrad::cuda {
namespace {

constexpr int kBlockWarps = kBlockThreads / kWarpSize;
#if __CUDA_ARCH__ >= 900
constexpr bool kHasQuadAtomics = true;
#else
constexpr bool kHasQuadAtomics = false;
#endif

template <class T>
struct GridGradients {
  Volume<const T> output;
  Volume<RealOf<T>> input;   ///< Without data if it isn't wanted.
  GridVolume<T, void> grid;  ///< Likewise.
  Write grid_write;
  bool input_channels_last;
};

__device__ __forceinline__ int warp_min(int value) {
#if __CUDA_ARCH__ >= 800
  return __reduce_min_sync(kFullWarp, value);
#else
  for (int apart = kWarpSize / 2; apart > 0; apart /= 2) {
    value = math::min(value, __shfl_xor_sync(kFullWarp, value, apart));
  }
  return value;
#endif
}

/// The texels that a block's stencils touch, and their sums in shared memory, channel by channel.
template <int Dimensions, class Real, int Channels>
class SharedBox {
 public:
  /// The most texels. Doubles get half as many, and the 8 puts channels on different banks.
  static constexpr int kCapacity = (Dimensions == 3 ? 9216 : 5120) / sizeof(Real) + 8;
  struct Memory {
    kernels::Packed<Real, 4> sums[Channels * kCapacity / 4];
    int bounds[2 * Dimensions][kBlockWarps];
  };

  __device__ __forceinline__ explicit SharedBox(Memory& memory)
      : memory_(memory), sums_(reinterpret_cast<Real*>(memory.sums)) {}

  /// The whole block calls this. Returns whether the box fits.
  template <int Width>
  __device__ __forceinline__ bool enclose(const PointStencil<Dimensions, Width, Real>& stencil,
                                          bool active) {
    int least[2 * Dimensions];  // The lowest index, then minus the highest, on each axis.
#pragma unroll
    for (int a = 0; a < Dimensions; ++a) {
      unsigned lowest = INT_MAX;
      int highest = math::kOutside;
#pragma unroll
      for (int k = 0; k < Width; ++k) {
        lowest = math::min<unsigned>(lowest, stencil.axes[a].index[k]);
        highest = math::max(highest, stencil.axes[a].index[k]);
      }
      active &= highest != math::kOutside;
      least[2 * a] = static_cast<int>(lowest);
      least[2 * a + 1] = -highest;
    }
#pragma unroll
    for (int b = 0; b < 2 * Dimensions; ++b) {
      memory_.bounds[b][threadIdx.x / kWarpSize] = warp_min(active ? least[b] : INT_MAX);
    }
    for (int i = threadIdx.x; i < Channels * kCapacity / 4; i += kBlockThreads) {
      memory_.sums[i] = {};
    }
    __syncthreads();
    texels_ = 1;
#pragma unroll
    for (int a = 0; a < Dimensions; ++a) {
      low_[a] = warp_min(memory_.bounds[2 * a][threadIdx.x % kBlockWarps]);
      const int high = -warp_min(memory_.bounds[2 * a + 1][threadIdx.x % kBlockWarps]);
      size_[a] = high < low_[a] ? 0 : math::min(high - low_[a] + 1, kCapacity + 1);
      texels_ = math::min(texels_ * size_[a], kCapacity + 1);
    }
    return texels_ <= kCapacity;
  }

  __device__ __forceinline__ void add(int z, int y, int x, int channel, Real value) const {
    const int row = (z - low_[2]) * size_[1] + y - low_[1];
    atomicAdd(sums_ + channel * kCapacity + row * size_[0] + x - low_[0], value);
  }

  /// Moves the sums to `channels` channels of the gradient from first.c on, in its memory's order.
  __device__ __forceinline__ void flush(const Volume<Real>& gradient, Voxel first, int channels,
                                        bool channels_last) const {
    first.x = low_[0], first.y = low_[1], first.z = low_[2];
    const int lane_bits = channels_last ? 2 : 0, lane = threadIdx.x & ((1 << lane_bits) - 1);
    if (lane >= channels) return;
    Real* const corner = gradient.at(first) + lane * gradient.stride[kChannel];
    // Numbers this small divide exactly in floating point.
    const float per_column = math::reciprocal(static_cast<float>(size_[0]));
    const float per_row = math::reciprocal(static_cast<float>(size_[1]));
    for (int i = threadIdx.x >> lane_bits; i < texels_; i += kBlockThreads >> lane_bits) {
      const int row = static_cast<int>((static_cast<float>(i) + 0.5f) * per_column);
      const int z =
          Dimensions == 3 ? static_cast<int>((static_cast<float>(row) + 0.5f) * per_row) : 0;
      Real* const texel = corner + z * gradient.stride[kDepth] +
                          (row - z * size_[1]) * gradient.stride[kHeight] +
                          (i - row * size_[0]) * gradient.stride[kWidth];
#pragma unroll
      for (int k = 0; k < Channels; ++k) {
        if (k > 0 && (channels_last || k >= channels)) break;
        Real& sum = sums_[(lane + k) * kCapacity + i];
        if (sum == 0) continue;
        atomicAdd(texel + k * gradient.stride[kChannel], sum);
        sum = 0;
      }
    }
  }

 private:
  Memory& memory_;
  Real* sums_;
  int low_[3] = {}, size_[3] = {1, 1, 1}, texels_ = 0;
};

/// Adds weight × gradient to a group of one texel's channels.
template <bool Packed, class Real, int Size>
__device__ __forceinline__ void add_to_texel(Real* texel, std::int64_t stride, int count,
                                             Real weight,
                                             const math::Values<Real, Size>& gradient) {
  if constexpr (Packed && kHasQuadAtomics) {
    using Wide = std::conditional_t<Size == 4, float4, Real>;  // Named only where it can be added.
    atomicAdd(reinterpret_cast<Wide*>(texel), Wide{weight * gradient[0], weight * gradient[1],
                                                   weight * gradient[2], weight * gradient[3]});
  } else {
#pragma unroll
    for (int k = 0; k < Size; ++k) {
      if (k < count) atomicAdd(texel + k * stride, weight * gradient[k]);
    }
  }
}

/// Calls add(z, y, x, weight) for each texel of a stencil that exists.
template <int Dimensions, int Width, class Real, class Add>
__device__ __forceinline__ void scatter(const PointStencil<Dimensions, Width, Real>& stencil,
                                        const Add& add) {
  const math::AxisStencil<Width, Real>& across = stencil.axes[0];
  stencil.for_each_row([&](int z, int y, bool exists, const math::TexelWeight<Real>& weight) {
#pragma unroll
    for (int i = 0; i < Width; ++i) {
      const int x = across.index[i];
      if (exists && x != math::kOutside) add(z, y, x, across.weight[i] * weight.value);
    }
  });
}

/// Adds one group of channels' share to the gradient of a point's position.
template <class T, int Dimensions, int Width, class Group>
__device__ __forceinline__ void add_slopes(
    const Volume<const T>& input, int n, const PointStencil<Dimensions, Width, RealOf<T>>& stencil,
    const Group& group, const typename Group::Values& gradient, RealOf<T> (&slopes)[3]) {
  using Real = RealOf<T>;
  const math::AxisStencil<Width, Real>& across = stencil.axes[0];
  stencil.for_each_row([&](int z, int y, bool exists, const math::TexelWeight<Real>& weight) {
    const T* const row = input.at({n, group.first, z, y, 0});
    Real row_value = 0, row_slope = 0;
#pragma unroll
    for (int i = 0; i < Width; ++i) {
      const int x = across.index[i];
      const auto texel = group.texel(input, row, x, exists && x != math::kOutside);
      Real dot = 0;
#pragma unroll
      for (int k = 0; k < Group::kSize; ++k) dot += gradient[k] * texel[k];
      row_value += across.weight[i] * dot;
      row_slope += across.slope[i] * dot;
    }
    slopes[0] += weight.value * row_slope;
    slopes[1] += weight.slope_x * row_value;
    slopes[2] += weight.slope_y * row_value;
  });
}

template <class T, int Dimensions, int Width, bool Packed>
__global__ void __launch_bounds__(kBlockThreads)
    grid_sample_backward_kernel(const __grid_constant__ GridJob<T> job,
                                const __grid_constant__ GridGradients<T> gradients,
                                const __grid_constant__ VolumeWalk blocks) {
  using Real = RealOf<T>;
  using Group = ChannelGroup<T, Packed>;
  using Box = SharedBox<Dimensions, Real, Group::kSize>;
  __shared__ typename Box::Memory memory;
  // Threads past the grid's edge stay for the barriers, and look at its first point.
  Voxel at = job.tiles.point(blocks[blockIdx.x]);
  const bool active = job.grid.holds(at);
  if (!active) at.x = at.y = at.z = 0;
  const PointStencil<Dimensions, Width, Real> stencil(job, at);
  const Volume<Real>& grad_input = gradients.input;
  Box box(memory);
  const bool boxed = grad_input.data && job.tiles.lanes() == 1 && box.enclose(stencil, active);

  const T* const pixel = gradients.output.at(at);
  Real slopes[3] = {};
#pragma unroll 1
  for (unsigned c = Group::kSize * job.tiles.lane(); c < unsigned(job.input.size.c);
       c += Group::kSize * job.tiles.lanes()) {
    const Group group(c, job.input.size.c);
    const T* const source = pixel + c * gradients.output.stride[kChannel];
    typename Group::Values gradient;
    if (Packed && job.packs_output) {
      gradient = kernels::load_packed<Group::kSize>(source);
    } else {
#pragma unroll
      for (int k = 0; k < Group::kSize; ++k) {
        const T value = source[group.offset(k, gradients.output.stride[kChannel])];
        gradient[k] = k < group.count ? math::widen(value) : 0;
      }
    }
    if (Width > 1 && gradients.grid.volume.data) {
      add_slopes(job.input, at.n, stencil, group, gradient, slopes);
    }
    if (boxed) {
      if (c > 0) __syncthreads();
      if (active) {
        scatter(stencil, [&](int z, int y, int x, Real weight) {
#pragma unroll
          for (int k = 0; k < Group::kSize; ++k) {
            if (k < group.count) box.add(z, y, x, k, weight * gradient[k]);
          }
        });
      }
      __syncthreads();
      box.flush(grad_input, {at.n, group.first, 0, 0, 0}, group.count,
                gradients.input_channels_last);
    } else if (grad_input.data && active) {
      scatter(stencil, [&](int z, int y, int x, Real weight) {
        add_to_texel<Packed>(grad_input.at({at.n, group.first, z, y, x}),
                             grad_input.stride[kChannel], group.count, weight, gradient);
      });
    }
  }

  if (gradients.grid.volume.data == nullptr) return;
  for (int apart = job.tiles.lanes() / 2; Packed && apart > 0; apart /= 2) {
#pragma unroll
    for (int a = 0; a < Dimensions; ++a) slopes[a] += __shfl_xor_sync(kFullWarp, slopes[a], apart);
  }
  if (!active || job.tiles.lane() != 0) return;
  gradients.grid.with_point(at, [&](auto* point) {
#pragma unroll
    for (int a = 0; a < Dimensions; ++a) {
      kernels::put(point + a * gradients.grid.volume.stride[kChannel],
                   slopes[a] * math::grid_scale<Real>(job.axis(a)), gradients.grid_write);
    }
  });
}

/// A thread rounds two quads. Leftovers, and all of a target that is not aligned, go one by one.
template <class T>
__global__ void __launch_bounds__(kBlockThreads)
    round_sums_kernel(const float* sums, T* target, std::int64_t count, bool aligned, Write write) {
  const std::int64_t first = 8 * (std::int64_t{blockIdx.x} * kBlockThreads + threadIdx.x);
  if (aligned && first + 8 <= count) {
    return put_packed(target + first, kernels::load_packed<8>(sums + first), write);
  }
#pragma unroll 1
  for (std::int64_t i = first; i < math::min(first + 8, count); ++i) {
    kernels::put(target + i, sums[i], write);
  }
}

}  // namespace

void grid_sample_backward(const Context& context, const kernels::GridSamplingBackward& job) {
  std::shared_ptr<void> spare;
  const ConstView input = with_near_pixels(context, job.input, spare);
  const bool packed = packs_channels(input) && (!job.grad_input || packs_channels(*job.grad_input));
  with_grid_kernel(
      job, packed,
      [&]<class T, int Dimensions, int Width, bool Packed>(T, Int<Dimensions>, Int<Width>,
                                                           std::bool_constant<Packed>) {
        const GridJob<T> work(job, input, job.grad_output, Packed);
        GridGradients<T> gradients{job.grad_output, {}, {}, job.grid_write, false};
        if (job.grad_input) {
          gradients.input = *job.grad_input;
          gradients.input_channels_last = kernels::has_channels_last(*job.grad_input);
        }
        if (job.grad_grid) gradients.grid = GridVolume<T, void>(*job.grad_grid);
        launch_walks(work.tiles.count(work.grid.volume.size), false, [&](const VolumeWalk& blocks) {
          launch(context, grid_sample_backward_kernel<T, Dimensions, Width, Packed>,
                 blocks.block_each(), work, gradients, blocks);
        });
      });
}

void round_sums(const Context& context, const float* sums, const View& target, Write write) {
  const auto blocks = static_cast<unsigned>(divide_up(target.elements(), 8 * kBlockThreads));
  const bool aligned = reinterpret_cast<std::uintptr_t>(target.data) % 16 == 0;
  const auto round_to = [&]<class T>(T) {
    launch(context, round_sums_kernel<T>, {blocks, kBlockThreads}, sums, target.as<T>(),
           target.elements(), aligned, write);
  };
  target.dtype == DType::float16 ? round_to(Half{}) : round_to(BFloat16{});
}

}  // namespace mipgrad::cuda
