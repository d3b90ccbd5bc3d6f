// A box of the input in a warp's shared memory: first its texels, and then the sums of their
// gradients.
//
// Under any smooth warp, a tile's stencils fall within a small box. The warp copies that four
// texels at a time, and adds each sum to global memory once, where every atomic costs a trip to L2.
// The box may reach past the input. The wrap rule applies as it moves, so that no stencil has an
// edge.
#pragma once

#include <climits>

#include "grid_sample/cuda/tile.cuh"

namespace mipgrad::cuda {

/// A slot holds one lane's group of one texel. The whole warp calls what moves the box.
template <class V, int kSlots>
class WarpBox {
  using T = typename V::T;
  using Group = typename V::Group;
  static constexpr int kDimensions = V::kDimensions, kWidth = V::kWidth, kSize = V::kSize;
  // Texels lie as they do in the input, and so do sums, but for a quad's: those would then queue
  // for the same banks.
  static constexpr int kPlanes = V::kHasPlanes ? kSize : 1, kInPlane = kSize / kPlanes;
  static constexpr int kSlotWords = V::kHasTriples ? 3 : 1,
                       kChannelWords = V::kHasTriples ? 1 : kSlots;

 public:
  using Values = math::Values<float, kSize>;
  using Stencil = AxisStencils<kDimensions, kWidth, float>;

  /// Around the warp's points, or as many of their rows as there is room for.
  __device__ __forceinline__ WarpBox(int* words, const TiledJob<V>& job,
                                     const ThreadPoints<V>& points)
      : words_(words), job_(job), lane_bits_(job.lane_bits()), lane_(points.lane) {
    int first[kSteps][3] = {};
#pragma unroll
    for (int a = 0; a < kDimensions; ++a) {
      int low = INT_MAX, high = INT_MIN;
#pragma unroll
      for (int step = 0; step < kSteps; ++step) {
        first[step][a] =
            __float2int_rz(math::filter_weights<kWidth>(points.position[step][a]).first);
        if (points.placed >> step & 1)
          low = math::min(low, first[step][a]), high = math::max(high, first[step][a]);
      }
      low = least_in_warp(low), high = most_in_warp(high);
      if (high < low) return;
      const int mask = a == 0 && !V::kHasQuads ? 3 : 0;  // Its rows are whole quads.
      const int end = ((high + kWidth - 1) | mask) + 1;
      low_[a] = low & ~mask;
      size_[a] = math::min(end - low_[a], 2 * kSlots);
      wraps_ |= job.axes[a].wrap != Wrap::zeros && (low < 0 || end > job.axes[a].size);
    }
    int& layers = size_[kDimensions - 1];
    const int per_layer = (size_[0] << lane_bits_) * (kDimensions == 3 ? size_[1] : 1);
    const int room = per_layer <= kSlots ? small_quotient(kSlots, per_layer) : 0;
    layers = layers > 2 * room || room < kWidth ? 0 : math::min(layers, room);
    slots_ = per_layer * layers;
#pragma unroll
    for (int step = 0; step < kSteps; ++step) {
      const int(&at)[3] = first[step];
      const bool fits = at[kDimensions - 1] <= low_[kDimensions - 1] + layers - kWidth;
      if (!fits || (points.placed >> step & 1) == 0) continue;
      held_ |= 1 << step;
      corners_[step] = slots_between(at[2] - low_[2], at[1] - low_[1], at[0] - low_[0]) + lane_;
    }
  }

  /// A bit for each step whose point it holds. The others may read along.
  __device__ __forceinline__ unsigned held() const { return held_; }
  __device__ __forceinline__ bool is_empty() const { return slots_ == 0; }

  /// Copies the texels of the lane's group, which has `count` channels from `plane` on.
  __device__ __forceinline__ void fetch(const T* plane, int count) const {
    __syncwarp();
    for_each_item(job_.input, plane, count, job_.packs_rows,
                  [&]<int Count>(int item, int k, const T* source, bool exists, Int<Count>) {
                    using Item =
                        std::conditional_t<Count == 1, T, WordOf<kernels::Packed<T, Count>>>;
                    start_copy(reinterpret_cast<Item*>(texels() + k * kSlots) + item,
                               reinterpret_cast<const Item*>(source), exists);
                  });
    finish_copies();
    __syncwarp();
  }

  /// For AxisStencils::read_rows().
  __device__ __forceinline__ auto reader(int step) const {
    return [this, corner = anew(corners_[step])](int k, int j) {
      math::Values<typename Group::Stored, kWidth> row;
#pragma unroll
      for (int i = 0; i < kWidth; ++i) {
        const T* const first = texels() + (corner + slots_between(k, j, i)) * kInPlane;
        row[i] =
            V::kHasPlanes ? Group::gather(first, kSize, kSlots * sizeof(T)) : Group::load(first);
      }
      return row;
    };
  }

  /// From here on it holds sums.
  __device__ __forceinline__ void clear() const {
    __syncwarp();
#pragma unroll 1
    for (int first = 4 * (threadIdx.x % kWarpSize); first < slots_ * kSlotWords;
         first += 4 * kWarpSize) {
#pragma unroll
      for (int k = 0; k < kSize / kSlotWords; ++k)
        *reinterpret_cast<kernels::Packed<int, 4>*>(words_ + first + k * kChannelWords) = {};
    }
    __syncwarp();
  }

  /// A gradient in fixed point, for a point that is held().
  __device__ __forceinline__ void add(int step, const Stencil& stencil, const Values& units,
                                      int count) const {
    const int corner = anew(corners_[step]);
#pragma unroll
    for (int c = 0; c < kSize; ++c) {
      if (!Group::has(c, count)) break;
      stencil.for_each_row([&](int k, int j, const math::TexelWeight<float>& weight) {
#pragma unroll
        for (int i = 0; i < kWidth; ++i) {
          atomicAdd(words_ + (corner + slots_between(k, j, i)) * kSlotWords + c * kChannelWords,
                    rounded_product(stencil.axes[0].weight[i], weight.value * units[c]));
        }
      });
    }
  }

  /// Calls add(target, values) for the sums that aren't 0, each times `unit`.
  template <class Add>
  __device__ __forceinline__ void flush(const Strided<float>& gradient, float* plane, int count,
                                        bool packed, float unit, const Add& add) const {
    __syncwarp();
    for_each_item(
        gradient, plane, count, packed,
        [&]<int Count>(int item, int k, float* target, bool exists, Int<Count>) {
          kernels::Packed<int, Count> fixed;
          if constexpr (V::kHasQuads) {
#pragma unroll
            for (int c = 0; c < Count; ++c) fixed.items[c] = words_[item + c * kSlots];
          } else {
            fixed = reinterpret_cast<const kernels::Packed<int, Count>*>(words_ + k * kSlots)[item];
          }
          math::Values<float, Count> values;
          int any = 0;
#pragma unroll
          for (int e = 0; e < Count; ++e) {
            any |= fixed.items[e];
            values[e] = static_cast<float>(fixed.items[e]) * unit;
          }
          if (any != 0 && exists) add(target, values);
        });
    __syncwarp();
  }

  /// Calls visit(item, plane, its place in the volume, whether that exists, Int<its elements>{})
  /// all over the box. The volume's rows are `packed` if they are aligned quads.
  template <class Element, class Visit>
  __device__ __forceinline__ void for_each_item(const Strided<Element>& volume, Element* plane,
                                                int count, bool packed, const Visit& visit) const {
    if (!wraps_ && (V::kHasQuads || packed)) return walk<4, false>(volume, plane, count, visit);
    walk<V::kHasQuads ? 4 : 1, true>(volume, plane, count, visit);
  }

 private:
  __device__ __forceinline__ T* texels() const { return reinterpret_cast<T*>(words_); }

  __device__ __forceinline__ int slots_between(int slices, int rows, int columns) const {
    return ((slices * size_[1] + rows) * size_[0] + columns) << lane_bits_;
  }

  /// Without `kWraps`, what lies outside the volume is 0.
  template <int Count, bool kWraps, class Element, class Visit>
  __device__ __forceinline__ void walk(const Strided<Element>& volume, Element* plane, int count,
                                       const Visit& visit) const {
    const int per_row = unsigned(size_[0] << lane_bits_) * kInPlane / Count;
    const SmallDivisor by_row(per_row), by_slice(size_[1]);
#pragma unroll 1
    for (int item = threadIdx.x % kWarpSize; item < int(unsigned(slots_) * kInPlane / Count);
         item += kWarpSize) {
      const int row = by_row.quotient(item), column = item - row * per_row;
      const int slice = kDimensions == 3 ? by_slice.quotient(row) : 0;
      const unsigned pixel =
          V::kHasQuads ? column >> lane_bits_ : unsigned(column) * Count / kInPlane;
      const int channel = V::kHasTriples ? column * Count - 3 * pixel : 0;
      int at[3] = {low_[0] + int(pixel), low_[1] + row - slice * size_[1], low_[2] + slice};
      bool exists = !V::kHasQuads || count > 0;
#pragma unroll
      for (int a = 0; a < kDimensions; ++a) {
        if constexpr (kWraps) {
          if (unsigned(at[a]) >= unsigned(job_.axes[a].size))
            at[a] = index_aside(at[a], job_.axes[a]);
        }
        exists &= unsigned(at[a]) < unsigned(job_.axes[a].size);
      }
      Element* const line =
          stepped(shifted(plane, unsigned(at[2]) * volume.slice), at[1], volume.row);
      Element* place = stepped(line, at[0], volume.pixel) + channel;
#pragma unroll
      for (int k = 0; k < kPlanes; ++k, place = shifted(place, volume.channel))
        visit(item, k, place, exists && Group::has(k, count), Int<Count>{});
    }
  }

  __device__ __noinline__ static int index_aside(int index, math::Axis axis) {
    return math::wrap_index(index, axis);
  }

  int* words_;
  const TiledJob<V>& job_;
  int lane_bits_, lane_;
  int low_[3] = {}, size_[3] = {};
  int slots_ = 0;
  int corners_[kSteps] = {};
  unsigned held_ = 0;
  bool wraps_ = false;
};

/// A point's weights in a box. Those of a wide filter are worked out anew for each turn.
template <class V>
__device__ __forceinline__ auto boxed_stencil(const ThreadPoints<V>& points, int step) {
  AxisStencils<V::kDimensions, V::kWidth, float> stencil;
#pragma unroll
  for (int a = 0; a < V::kDimensions; ++a) {
    float position = points.position[step][a];
    if (V::kWidth == 4 && !V::kHasTriples)
      position = __int_as_float(anew(__float_as_int(position)));
    stencil.axes[a] = math::interior_stencil<V::kWidth>(position);
  }
  return stencil;
}

}  // namespace mipgrad::cuda
