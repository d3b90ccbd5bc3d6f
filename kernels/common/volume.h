// The one shape that the operators' kernels know: (batch, channel, depth, height, width).
#pragma once

#include <mipgrad/view.h>

#include <algorithm>
#include <cstdlib>

namespace mipgrad::kernels {

enum VolumeAxis : std::uint8_t { kBatch, kChannel, kDepth, kHeight, kWidth };
inline constexpr int kVolumeRank = 5;

/// A place in a volume, or a volume's size.
struct Voxel {
  int n, c, z, y, x;
};

inline Voxel size_of_volume(const ConstView& volume) {
  const auto side = [&](int axis) { return static_cast<int>(volume.shape[axis]); };
  return {side(kBatch), side(kChannel), side(kDepth), side(kHeight), side(kWidth)};
}

/// A view of rank 5 with its element type, small enough to pass to a kernel.
template <class T>
struct Volume {
  T* data = nullptr;
  Voxel size = {};
  std::int64_t stride[kVolumeRank] = {};

  Volume() = default;
  template <class Void>
  Volume(const BasicView<Void>& view)
      : data(static_cast<T*>(view.data)), size(size_of_volume(view)) {
    for (int axis = 0; axis < kVolumeRank; ++axis) stride[axis] = view.strides[axis];
  }

  MIPGRAD_INLINE T* at(const Voxel& v) const { return data + offset(v); }
  MIPGRAD_INLINE std::int64_t offset(const Voxel& v) const {
    return v.n * stride[kBatch] + v.c * stride[kChannel] + v.z * stride[kDepth] +
           v.y * stride[kHeight] + v.x * stride[kWidth];
  }
};

/// Whether a pixel's channels are closer in memory than its neighbours are.
inline bool has_channels_last(const ConstView& volume) {
  if (volume.shape[kChannel] == 1) return false;
  for (const int axis : {kWidth, kHeight, kDepth}) {
    if (volume.shape[axis] == 1) continue;
    return std::abs(volume.strides[kChannel]) < std::abs(volume.strides[axis]);
  }
  return true;
}

/// Whether neighbouring pixels and rows are under 2 GiB apart. CUDA kernels need that to step
/// between them in one instruction.
inline bool has_short_strides(const ConstView& volume) {
  const auto longest =
      std::max(std::abs(volume.strides[kHeight]), std::abs(volume.strides[kWidth]));
  return longest * size_of(volume.dtype) < 1u << 31;
}

/// A dense volume of this shape in `memory`, with its channels first or last.
inline View dense_volume(void* memory, DType dtype, const Shape& shape, bool channels_last) {
  if (!channels_last) return {memory, dtype, shape};
  const Shape stored{shape[kBatch], shape[kDepth], shape[kHeight], shape[kWidth], shape[kChannel]};
  return View(memory, dtype, stored).permuted({0, 4, 1, 2, 3});
}

/// Stores or adds a sum, rounding it once.
template <class T, class Real>
MIPGRAD_INLINE void put(T* target, Real value, Write write) {
  *target = math::narrow<T>(write == Write::accumulate ? value + math::widen(*target) : value);
}

}  // namespace mipgrad::kernels
