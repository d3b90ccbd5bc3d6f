// Rows of pixels, moved between tensors of any type and strides and dense buffers of the arithmetic
// type. The operators do all else on such buffers, so they compile once for 16-bit types and float.
// Highway includes this file once per instruction set.
#if defined(MIPGRAD_CPU_ROWS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef MIPGRAD_CPU_ROWS_INL_H
#undef MIPGRAD_CPU_ROWS_INL_H
#else
#define MIPGRAD_CPU_ROWS_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <atomic>
#include <memory>

#include "common/dispatch.h"
#include "common/volume.h"

HWY_BEFORE_NAMESPACE();
namespace mipgrad::cpu::HWY_NAMESPACE {

/// Uninitialized memory that one thread reuses from task to task.
template <class T>
class Scratch {
 public:
  T* reserve(std::int64_t count) {
    if (count > capacity_) {
      memory_ = std::make_unique_for_overwrite<T[]>(count);
      capacity_ = count;
    }
    return memory_.get();
  }

 private:
  std::unique_ptr<T[]> memory_;
  std::int64_t capacity_ = 0;
};

/// Calls body(T{}) for the storage type T, whose arithmetic type is Real.
template <class Real, class Body>
HWY_INLINE void with_storage_for(DType dtype, const Body& body) {
  if constexpr (kFloat32Only) {
    require_float32(dtype);
  } else if constexpr (std::is_same_v<Real, float>) {
    if (dtype == DType::float16) return body(Half{});
    if (dtype == DType::bfloat16) return body(BFloat16{});
  }
  body(Real{});
}

// Highway's own conversions flush infinities and NaN where the processor has no instruction.
template <class T>
constexpr bool kConvertsInHardware = std::is_same_v<T, Half> &&
                                     (HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3);

template <class T, class Real>
HWY_INLINE void widen_run(const T* HWY_RESTRICT from, std::int64_t count, Real* HWY_RESTRICT to) {
  namespace hn = hwy::HWY_NAMESPACE;
  std::int64_t i = 0;
  if constexpr (kConvertsInHardware<T>) {
    const hn::CappedTag<Real, 8> wide;
    const hn::Rebind<hwy::float16_t, decltype(wide)> half;
    for (; i + 8 <= count; i += 8) {
      const auto* bits = reinterpret_cast<const hwy::float16_t*>(from + i);
      hn::StoreU(hn::PromoteTo(wide, hn::LoadU(half, bits)), wide, to + i);
    }
  }
  for (; i < count; ++i) to[i] = math::widen(from[i]);
}

template <class T, class Real>
HWY_INLINE void put_run(const Real* HWY_RESTRICT from, std::int64_t count, T* HWY_RESTRICT to,
                        Write write) {
  namespace hn = hwy::HWY_NAMESPACE;
  std::int64_t i = 0;
  if (write == Write::accumulate) {
    for (; i < count; ++i) kernels::put(to + i, from[i], Write::accumulate);
  } else if constexpr (kConvertsInHardware<T>) {
    const hn::CappedTag<Real, 8> wide;
    const hn::Rebind<hwy::float16_t, decltype(wide)> half;
    for (; i + 8 <= count; i += 8) {
      hn::StoreU(hn::DemoteTo(half, hn::LoadU(wide, from + i)), half,
                 reinterpret_cast<hwy::float16_t*>(to + i));
    }
  }
  for (; i < count; ++i) to[i] = math::narrow<T>(from[i]);
}

/// to = weight × from if `first`, and otherwise to += weight × from.
template <class Real>
HWY_INLINE void add_scaled(const Real* HWY_RESTRICT from, Real weight, std::int64_t count,
                           Real* HWY_RESTRICT to, bool first = false) {
  if (first) {
    for (std::int64_t i = 0; i < count; ++i) to[i] = weight * from[i];
  } else {
    for (std::int64_t i = 0; i < count; ++i) to[i] += weight * from[i];
  }
}

/// Adds values[i] to *place(i), once for each i and in order. Places are found several at a time: a
/// processor that may not load past a store of unknown address would otherwise take them one by
/// one.
template <class Real, class Place>
HWY_INLINE void scatter_add(const Real* values, std::int64_t count, const Place& place) {
  constexpr int kAtOnce = 8;
  std::int64_t i = 0;
  for (; i + kAtOnce <= count; i += kAtOnce) {
    Real* places[kAtOnce];
    MIPGRAD_UNROLL
    for (int k = 0; k < kAtOnce; ++k) places[k] = place(i + k);
    std::atomic_signal_fence(std::memory_order_seq_cst);  // Keeps the compiler to that order.
    MIPGRAD_UNROLL
    for (int k = 0; k < kAtOnce; ++k) *places[k] += values[i + k];
  }
  for (; i < count; ++i) *place(i) += values[i];
}

/// Runs of `pixels` pixels with `channels` channels each. In a buffer, channels come last.
template <class Real>
class Rows {
 public:
  Rows(const ConstView& volume, int channels, int pixels)
      : volume_(volume),
        dtype_(volume.dtype),
        channels_(channels),
        pixels_(pixels),
        dense_pixels_(channels == 1 || volume.strides[kernels::kChannel] == 1),
        dense_(dense_pixels_ && (pixels == 1 || volume.strides[kernels::kWidth] == channels)) {}

  int channels() const { return channels_; }
  std::int64_t size() const { return std::int64_t{channels_} * pixels_; }

  bool is_direct() const { return dense_ && dtype_ == dtype_of<Real>(); }

  /// The run from `first` on: the tensor's own memory where that will do, or else `buffer`.
  const Real* load(const kernels::Voxel& first, Real* buffer) const {
    if (is_direct()) return address<Real>(first);
    convert(first, buffer);
    return buffer;
  }

  /// Where to compute a run that will then be given to store().
  Real* place(const kernels::Voxel& first, Real* buffer, Write write) const {
    return is_direct() && write == Write::overwrite ? address<Real>(first) : buffer;
  }

  HWY_NOINLINE void store(const kernels::Voxel& first, const Real* values, Write write) const {
    with_storage_for<Real>(dtype_, [&]<class T>(T) HWY_ATTR {
      T* const row = address<T>(first);
      if (static_cast<const void*>(row) == values) return;
      for_each_run([&](std::int64_t i, std::int64_t offset, std::int64_t count)
                       HWY_ATTR { put_run(values + i, count, row + offset, write); },
                   [&](std::int64_t i, std::int64_t offset)
                       HWY_ATTR { kernels::put(row + offset, values[i], write); });
    });
  }

 private:
  template <class T>
  T* address(const kernels::Voxel& voxel) const {
    return static_cast<T*>(const_cast<void*>(volume_.data)) + volume_.offset(voxel);
  }

  HWY_NOINLINE void convert(const kernels::Voxel& first, Real* buffer) const {
    with_storage_for<Real>(dtype_, [&]<class T>(T) HWY_ATTR {
      const T* const row = address<T>(first);
      for_each_run([&](std::int64_t i, std::int64_t offset, std::int64_t count)
                       HWY_ATTR { widen_run(row + offset, count, buffer + i); },
                   [&](std::int64_t i, std::int64_t offset)
                       HWY_ATTR { buffer[i] = math::widen(row[offset]); });
    });
  }

  /// Pairs buffer indices with tensor offsets, in dense runs where those are worth a vector.
  template <class Run, class Single>
  HWY_INLINE void for_each_run(const Run& run, const Single& single) const {
    const std::int64_t pixel_stride = volume_.stride[kernels::kWidth];
    const std::int64_t channel_stride = volume_.stride[kernels::kChannel];
    const std::int64_t channels = channels_, pixels = pixels_;
    if (dense_ || (dense_pixels_ && channels >= 8)) {
      const std::int64_t runs = dense_ ? 1 : pixels, length = dense_ ? size() : channels;
      for (std::int64_t x = 0; x < runs; ++x) run(x * channels, x * pixel_stride, length);
      return;
    }
    if (channels == 1 && pixel_stride == 2) {  // A grid's coordinate. A known stride vectorizes.
      for (std::int64_t x = 0; x < pixels; ++x) single(x, 2 * x);
      return;
    }
    for (std::int64_t c = 0; c < channels; ++c) {
      for (std::int64_t x = 0; x < pixels; ++x) {
        single(x * channels + c, x * pixel_stride + c * channel_stride);
      }
    }
  }

  kernels::Volume<const void> volume_;
  DType dtype_;
  int channels_, pixels_;
  bool dense_pixels_, dense_;
};

/// How many channels a task takes at once: all that lie together, up to `most`. Where rows are too
/// short for a vector, gathering several planes into one pays too.
inline int channels_per_task(const ConstView& volume, int most) {
  const bool together = kernels::has_channels_last(volume) || volume.shape[kernels::kWidth] < 16;
  return together ? static_cast<int>(std::min<std::int64_t>(volume.shape[kernels::kChannel], most))
                  : 1;
}

/// A volume cut into boxes, numbered along rows first.
struct Boxes {
  kernels::Voxel whole, box;

  std::int64_t count() const {
    return parts(whole.n, box.n) * parts(whole.c, box.c) * parts(whole.z, box.z) *
           parts(whole.y, box.y) * parts(whole.x, box.x);
  }

  /// How many boxes are worth handing to another thread, at this much work for each element.
  std::int64_t grain(double work) const {
    const double elements = 1.0 * std::min(whole.c, box.c) * std::min(whole.z, box.z) *
                            std::min(whole.y, box.y) * std::min(whole.x, box.x);
    return static_cast<std::int64_t>(std::max(1.0, (1 << 16) / (elements * work)));
  }

  struct Box {
    kernels::Voxel first, size;
  };

  Box operator[](std::int64_t index) const {
    using kernels::Voxel;
    Box result{};
    for (int Voxel::*axis : {&Voxel::x, &Voxel::y, &Voxel::z, &Voxel::c, &Voxel::n}) {
      const std::int64_t along = parts(whole.*axis, box.*axis);
      result.first.*axis = static_cast<int>(index % along) * box.*axis;
      result.size.*axis = std::min(box.*axis, whole.*axis - result.first.*axis);
      index /= along;
    }
    return result;
  }

 private:
  static std::int64_t parts(std::int64_t size, int step) { return (size + step - 1) / step; }
};

}  // namespace mipgrad::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
