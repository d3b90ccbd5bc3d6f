// How the operators' CUDA kernels find their place in a volume.
#pragma once

#include <algorithm>
#include <bit>

#include "common/cuda/device.cuh"
#include "common/volume.h"
#include "runtime/parallel.h"

namespace mipgrad::cuda {

using kernels::kBatch;
using kernels::kChannel;
using kernels::kDepth;
using kernels::kHeight;
using kernels::kWidth;
using kernels::put_packed;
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

  LaunchShape block_each(unsigned threads = kBlockThreads) const {
    return {static_cast<unsigned>(count), threads};
  }
  LaunchShape thread_each(unsigned threads = kBlockThreads) const {
    return {static_cast<unsigned>(parts_of(count, threads)), threads};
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

/// A volume that has_short_strides(), with its strides in bytes.
template <class T>
struct Strided {
  T* data = nullptr;
  Voxel size = {};
  int row = 0, pixel = 0;
  std::int64_t image = 0, channel = 0, slice = 0;
  int one = 1;  ///< With a constant that the compiler can see, stepped() takes three instructions.

  Strided() = default;
  template <class Void>
  Strided(const BasicView<Void>& view)
      : data(static_cast<T*>(view.data)), size(kernels::size_of_volume(view)) {
    const auto bytes = [&](int axis) {
      return view.strides[axis] * static_cast<std::int64_t>(size_of(view.dtype));
    };
    row = static_cast<int>(bytes(kHeight)), pixel = static_cast<int>(bytes(kWidth));
    image = bytes(kBatch), channel = bytes(kChannel), slice = bytes(kDepth);
  }

  template <class Element>
  __device__ __forceinline__ Element* moved(Element* from, int bytes) const {
    return stepped(from, bytes, one);
  }
  /// Unsigned indices multiply in half the instructions.
  __device__ __forceinline__ T* plane(unsigned n, unsigned c, unsigned z = 0) const {
    return shifted(data, n * image + c * channel + z * slice);
  }
  __device__ __forceinline__ T* at(const Voxel& v) const {
    return stepped(stepped(plane(v.n, v.c, v.z), v.y, row), v.x, pixel);
  }
};

/// Whether each pixel's channels split into aligned groups of four.
inline bool packs_channels(const ConstView& volume) {
  return kernels::packs_in_quads(volume.permuted({kBatch, kDepth, kHeight, kWidth, kChannel}));
}

/// Whether rows of pixels with `channels` channels each are aligned quads from end to end.
inline bool packs_rows(const ConstView& volume, int channels) {
  if (channels == 1) return kernels::packs_in_quads(volume);
  if (channels != volume.shape[kChannel] || volume.strides[kWidth] != channels) return false;
  ConstView rows = volume.permuted({kBatch, kDepth, kHeight, kChannel});
  rows.shape[-1] *= volume.shape[kWidth];
  return kernels::packs_in_quads(rows);
}

/// Four adjacent elements as whole words. As 16-bit members they would be unpacked on arrival, so
/// that the thread would wait for the load there and then.
template <class T>
struct RawQuad {
  kernels::Packed<unsigned, sizeof(T)> words;

  __device__ __forceinline__ static RawQuad at(const T* first) {
    return *reinterpret_cast<const RawQuad*>(first);
  }
  __device__ __forceinline__ RealOf<T> operator[](int k) const {
    if constexpr (sizeof(T) == 2) {
      return math::widen(T{static_cast<std::uint16_t>(words.items[k / 2] >> (k % 2 * 16))});
    } else {
      return math::bit_cast<kernels::Packed<T, 4>>(words).items[k];
    }
  }
};

/// The same for elements that were loaded one by one.
template <class T, int Count>
struct RawElements {
  T items[Count];

  __device__ __forceinline__ RealOf<T> operator[](int k) const { return math::widen(items[k]); }
};

}  // namespace mipgrad::cuda
