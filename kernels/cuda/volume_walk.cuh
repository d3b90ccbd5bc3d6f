// How the operators' CUDA kernels find their place in a volume.
#pragma once

#include <algorithm>
#include <bit>

#include "common/copy.h"
#include "common/packed.h"
#include "common/volume.h"
#include "runtime/launch.cuh"
#include "runtime/parallel.h"

namespace mipgrad::cuda {

using kernels::kBatch;
using kernels::kChannel;
using kernels::kDepth;
using kernels::kHeight;
using kernels::kWidth;
using kernels::Volume;
using kernels::Voxel;

inline constexpr int kBlockBits = 8;
inline constexpr int kBlockThreads = 1 << kBlockBits;

/// The exponent of the least power of two that is no less than n.
inline int bits_for(std::int64_t n) {
  return static_cast<int>(std::bit_width(static_cast<std::uint64_t>(n - 1)));
}

inline int parts_of(std::int64_t size, std::int64_t step) {
  return static_cast<int>(divide_up(size, step));
}

/// Division of 0 to 2³¹ − 1 by a multiplication. From T. Granlund and P. Montgomery, "Division by
/// invariant integers using multiplication", 1994.
struct Divisor {
  int value, shift;
  unsigned multiplier;

  Divisor(int divisor = 1)
      : value(divisor),
        shift(bits_for(divisor)),
        multiplier(
            static_cast<unsigned>((((std::uint64_t{1} << shift) - divisor) << 32) / divisor + 1)) {}

  __device__ __forceinline__ int quotient(int n) const {
    return static_cast<int>((__umulhi(n, multiplier) + n) >> shift);
  }
  /// Divides n in place, and returns the remainder.
  __device__ __forceinline__ int take(int& n) const {
    const int whole = n;
    n = quotient(whole);
    return whole - n * value;
  }
};

/// Numbers the places in a box, in the order of a tensor with its channels first or last.
struct VolumeWalk {
  Voxel origin;
  Divisor inner_channels, width, height, depth, outer_channels;
  int count;

  __device__ __forceinline__ Voxel operator[](int i) const {
    Voxel at = origin;
    at.c += inner_channels.take(i);
    at.x += width.take(i);
    at.y += height.take(i);
    at.z += depth.take(i);
    at.c += outer_channels.take(i);
    at.n += i;
    return at;
  }

  LaunchShape block_each() const { return {static_cast<unsigned>(count), kBlockThreads}; }
  LaunchShape thread_each() const {
    return {static_cast<unsigned>(parts_of(count, kBlockThreads)), kBlockThreads};
  }
};

__device__ __forceinline__ int thread_number() { return blockIdx.x * kBlockThreads + threadIdx.x; }

/// Calls launch_part(walk) on boxes that cover `size`, each small enough to number in 32 bits.
template <class LaunchPart>
void launch_walks(Voxel size, bool channels_last, const LaunchPart& launch_part,
                  Voxel origin = {}) {
  const std::int64_t count = std::int64_t{size.n} * size.c * size.z * size.y * size.x;
  if (count <= 1 << 30) {
    return launch_part(VolumeWalk{origin, channels_last ? size.c : 1, size.x, size.y, size.z,
                                  channels_last ? 1 : size.c, static_cast<int>(count)});
  }
  const auto longest = std::max({&Voxel::n, &Voxel::c, &Voxel::z, &Voxel::y, &Voxel::x},
                                [&](auto a, auto b) { return size.*a < size.*b; });
  const int whole = size.*longest;
  size.*longest = whole / 2;
  launch_walks(size, channels_last, launch_part, origin);
  origin.*longest += whole / 2;
  size.*longest = whole - whole / 2;
  launch_walks(size, channels_last, launch_part, origin);
}

/// first + index × stride in one instruction, for a stride that has_short_stride() passes.
template <class T>
__device__ __forceinline__ T* stepped(T* first, int index, std::int64_t stride) {
  using Byte = std::conditional_t<std::is_const_v<T>, const char, char>;
  const int bytes = static_cast<int>(stride) * static_cast<int>(sizeof(T));
  return reinterpret_cast<T*>(reinterpret_cast<Byte*>(first) + std::int64_t{index} * bytes);
}

inline bool has_short_stride(const ConstView& volume, int axis) {
  return std::abs(volume.strides[axis]) * size_of(volume.dtype) < 1u << 31;
}

/// The volume if its neighbouring pixels are under 2 GiB apart, or else a dense copy in `spare`.
inline ConstView with_near_pixels(const Context& context, const ConstView& volume,
                                  std::shared_ptr<void>& spare) {
  if (has_short_stride(volume, kWidth)) return volume;
  spare = context.allocate(volume.elements() * size_of(volume.dtype));
  const View dense(spare.get(), volume.dtype, volume.shape);
  kernels::copy(context, volume, dense, Write::overwrite);
  return dense;
}

/// Whether each pixel's channels split into aligned groups of four.
inline bool packs_channels(const ConstView& volume) {
  return kernels::packs_in_quads(volume.permuted({kBatch, kDepth, kHeight, kWidth, kChannel}));
}

/// Stores or adds adjacent, aligned sums, rounding each once.
template <class T, class Real, int Count>
__device__ __forceinline__ void put_packed(T* first, math::Values<Real, Count> sums, Write write) {
  if (write == Write::accumulate) {
    const auto held = kernels::load_packed<Count>(first);
#pragma unroll
    for (int k = 0; k < Count; ++k) sums[k] += held[k];
  }
  kernels::store_packed(first, sums);
}

}  // namespace mipgrad::cuda
