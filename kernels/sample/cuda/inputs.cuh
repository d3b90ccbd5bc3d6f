// What both directions of the sampler's CUDA kernels read: each sample's coordinates and texture.
#pragma once

#include <mipgrad/math/cube_lookup.h>

#include "runtime/bytes.h"
#include "sample/cuda/reader.cuh"
#include "sample/cuda/tile.cuh"
#include "sample/leftovers.h"
#include "sample/set.h"

namespace mipgrad::cuda {

template <class Real>
struct Coordinates {
  const Real *uv, *jacobian, *lod_bias;
  const std::uint8_t* mask;

  explicit Coordinates(const kernels::SampleJob& job)
      : uv(static_cast<const Real*>(job.uv)),
        jacobian(static_cast<const Real*>(job.jacobian)),
        lod_bias(static_cast<const Real*>(job.lod_bias)),
        mask(job.mask) {}

  __device__ __forceinline__ math::Lookup<Real> operator[](std::int64_t sample) const {
    const auto position = load_once<2>(uv + 2 * sample);
    math::Lookup<Real> at{position[0], position[1]};
    if (jacobian) {
      const auto j = load_once<4>(jacobian + 4 * sample);
      at.jacobian = {j[0], j[1], j[2], j[3]};
    }
    if (lod_bias) at.lod_bias = lod_bias[sample];
    return at;
  }

  __device__ __forceinline__ math::CubeLookup<Real> on_cube(std::int64_t sample) const {
    const Real* const d = uv + 3 * sample;
    math::CubeLookup<Real> at{{d[0], d[1], d[2]}};
    if (jacobian) {
      const Real* const j = jacobian + 6 * sample;
      const auto a = kernels::load_packed<2>(j), b = kernels::load_packed<2>(j + 2),
                 c = kernels::load_packed<2>(j + 4);
      at.by_x = {a[0], a[1], b[0]};
      at.by_y = {b[1], c[0], c[1]};
    }
    if (lod_bias) at.lod_bias = lod_bias[sample];
    return at;
  }

  __device__ __forceinline__ void fetch(std::int64_t sample, int dimensions) const {
    prefetch(uv + dimensions * sample);
    if (jacobian) prefetch(jacobian + 2 * dimensions * sample);
    if (mask) prefetch(mask + sample);
  }
};

/// A set's views and table of tiles, on the device, for as long as a call lasts.
class SetTables {
 public:
  /// `arrays` hold the texels or their gradients.
  template <class T>
  SetTables(const Context& context, const kernels::SetJob& job, Levels arrays, bool in_bytes,
            int tiles, std::type_identity<T>) {
    const std::size_t bytes = job.textures.size() * sizeof(math::TextureView<T>);
    memory_ = context.allocate(bytes + tiles * sizeof(int));
    if (tiles > 0) {
      tiles_ = reinterpret_cast<int*>(static_cast<char*>(memory_.get()) + bytes);
      fill_bytes(context, tiles_, 0xFF, tiles * std::int64_t{sizeof(int)});
    }
    kernels::describe_textures(context, job.textures, arrays, in_bytes, memory_.get(), tiles_);
  }

  template <class T>
  const math::TextureView<T>* views() const {
    return static_cast<const math::TextureView<T>*>(memory_.get());
  }
  const int* tiles() const { return tiles_; }

 private:
  std::shared_ptr<void> memory_;
  int* tiles_ = nullptr;
};

/// A sample that is not wanted is 0, whatever it holds.
template <class Real>
struct Located : math::Lookup<Real> {
  bool wanted;
};

template <class V>
struct SampleInputs {
  using T = typename V::T;
  using Real = typename V::Real;

  static constexpr bool kIsCube = V::kSource == Source::cube;

  math::PyramidView<const T> single = {};
  Interior interior = {};
  Coordinates<Real> coordinates;
  SampleOptions options;
  DType dtype;
  const math::TextureView<const T>* set = nullptr;
  kernels::TextureChoice choice = {};
  kernels::Leftovers leftovers = {};  ///< For a cube.

  SampleInputs(const kernels::SampleJob& job, bool reads_wide)
      : interior(job.levels, job.options.filter, reads_wide),
        coordinates(job),
        options(job.options),
        dtype(job.levels[0].dtype) {
    using Stored = std::conditional_t<V::kReadsAnyType, T, Real>;
    single = math::pyramid_view<const T>(kernels::StoredLevels<Stored>{job.levels});
  }

  SampleInputs(const kernels::SetJob& job, const SetTables& tables)
      : coordinates(job),
        options(job.options),
        dtype(job.levels[0].dtype),
        set(tables.views<const T>()),
        choice{job.index, job.index_is_wide, tables.tiles(), job.tile_count(),
               static_cast<int>(job.textures.size())} {}

  static SetTables tables_of(const Context& context, const kernels::SetJob& job) {
    return {context, job, job.levels, V::kReadsAnyType, job.tile_count(), std::type_identity<T>{}};
  }

  __device__ __forceinline__ bool is_set() const {
    return V::kTakesSets && (!V::kReadsAnyType || set != nullptr);
  }

  __device__ __forceinline__ Located<Real> locate(ThreadPlace<V>& place) const {
    Located<Real> at{{}, place.active};
    if constexpr (kIsCube) place.image *= math::kCubeFaces;
    if (place.active) {
      at = {kIsCube ? on_nearest_face(place) : coordinates[place.sample],
            coordinates.mask == nullptr || coordinates.mask[place.sample] != 0};
    }
    if (is_set()) {
      const int texture = place.active ? choice(place.sample, at.u, at.v) : choice.kNone;
      at.wanted &= texture != choice.kNone;
      if (texture == choice.kFaulty) at.u = NAN;
      place.image = math::max(texture, 0);
    }
    return at;
  }

  /// An odd direction becomes NaN, which is not interior.
  __device__ __forceinline__ math::Lookup<Real> on_nearest_face(ThreadPlace<V>& place) const {
    const math::CubeLookup<Real> at = coordinates.on_cube(place.sample);
    const int face = math::face_of(at.direction);
    place.image += face;
    return math::detail::is_ordinary(at) ? math::face_lookup(at, face) : math::Lookup<Real>{NAN, 0};
  }

  /// A block starts with a wait for its samples. So one warp of an earlier block brings them to
  /// L2, and calls also(sample) for each eighth of them.
  template <class Also>
  __device__ __forceinline__ void fetch_later_tile(const Tiling& tiling,
                                                   const ThreadPlace<V>& place,
                                                   unsigned blocks_ahead, const Also& also) const {
    if (threadIdx.x < kSampleThreads - kWarpSize || place.order.kind == Ordered::samples) return;
    const unsigned y = blockIdx.y + 1 + small_quotient(blocks_ahead, gridDim.x);
    if (y >= gridDim.y) return;
    const uint2 tile = place.order.tile(tiling, y);
    const unsigned slot = threadIdx.x % kWarpSize * (kSampleThreads / kWarpSize >> place.lane_bits);
    const unsigned column = (tile.x << tiling.width_bits) + (slot & ((1 << tiling.width_bits) - 1));
    const unsigned row = (tile.y << tiling.height_bits) + (slot >> tiling.width_bits);
    const unsigned index = row * tiling.columns + column;
    if (column >= tiling.columns || index >= tiling.count) return;
    const std::int64_t sample = tiling.first_sample + blockIdx.z * tiling.per_image + index;
    fetch(sample);
    also(sample);
  }

  __device__ __forceinline__ void fetch(std::int64_t sample) const {
    coordinates.fetch(sample, kIsCube ? 3 : 2);
    if (is_set() && choice.index != nullptr) {
      prefetch(static_cast<const int*>(choice.index) + (sample << choice.is_wide));
    }
  }

  __device__ __forceinline__ const math::PyramidView<const T>& texels(int image) const {
    return is_set() ? set[image].levels : single;
  }
  __device__ __forceinline__ Wraps wrap(int image) const {
    return is_set() ? set[image].wrap : options.wrap;
  }

  /// One that is not wanted, or has a NaN, has no parts.
  __device__ __forceinline__ math::Plan<Real> plan(const Located<Real>& at, int image) const {
    SampleOptions own = options;
    own.wrap = wrap(image);
    math::Plan<Real> result = V::plan(at, texels(image).scale, own);
    if (!at.wanted) result.parts = 0;
    return result;
  }

  /// Whether the wrap rule has no say on the plan's first `levels` levels. False without parts.
  __device__ __forceinline__ bool is_interior(const math::Plan<Real>& plan, int levels,
                                              int image) const {
    if (plan.parts == 0) return false;
    if (!is_set()) return interior.holds(plan, levels);
    const math::Level<const T>& smallest = texels(image).levels[plan.fine_level + levels - 1];
    return Interior::holds(
        plan, Interior::half_sides(static_cast<float>(smallest.width),
                                   static_cast<float>(smallest.height), V::kWidth, V::kReadsWide));
  }

  __device__ __forceinline__ Reader<V> reader(int image, int channel, int channels) const {
    return {channels - channel, kIsCode<T> ? texels(image).srgb_channels - channel : 0, dtype};
  }
};

}  // namespace mipgrad::cuda
