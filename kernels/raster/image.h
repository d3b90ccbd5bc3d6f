// Images as the rasterizer's stages read and write them.
#pragma once

#include <mipgrad/error.h>
#include <mipgrad/math/coverage.h>
#include <mipgrad/view.h>

#include <climits>
#include <optional>

#include "common/dispatch.h"
#include "raster/chunk.h"

namespace mipgrad::kernels {

struct Pixel {
  int image, row, column;

  /// Along a row (axis 0) or a column (axis 1).
  MIPGRAD_INLINE Pixel moved(int axis, int steps) const {
    return {image, row + (axis == 0 ? 0 : steps), column + (axis == 0 ? steps : 0)};
  }
};

/// A batch of images. None is empty.
struct Extent {
  int images, height, width;

  static Extent of(const ConstView& view) {
    return {static_cast<int>(view.shape[0]), static_cast<int>(view.shape[1]),
            static_cast<int>(view.shape[2])};
  }

  MIPGRAD_INLINE std::int64_t pixels() const { return std::int64_t{images} * height * width; }
  MIPGRAD_INLINE std::int64_t index(const Pixel& p) const {
    return std::int64_t{p.image} * height * width + std::int64_t{p.row} * width + p.column;
  }
  MIPGRAD_INLINE Pixel pixel(int index) const {
    const int row = index / width;
    return {row / height, row % height, index - row * width};
  }
  MIPGRAD_INLINE bool has_next(const Pixel& p, int axis) const {
    return axis == 0 ? p.column + 1 < width : p.row + 1 < height;
  }
};

/// A stride in 32 bits, which on a GPU halves the work of an address.
inline int short_stride(const ConstView& view, int axis) {
  const std::int64_t stride = view.shape[axis] > 1 ? view.strides[axis] : 0;
  if (stride < INT_MIN || stride > INT_MAX) {
    throw InvalidArgument(
        "Rows, columns, channels and vertices must lie under 2^31 elements apart");
  }
  return static_cast<int>(stride);
}

/// The last axis of a view. Stages take it a chunk at a time, from channel `first` on. Channels
/// past the end read as 0, and are not written.
struct Channels {
  int stride = 0, count = 0;
  bool in_quads = false;
  bool in_chunks = false;  ///< Set only where the compiler is to know it: see plain.h.

  Channels() = default;
  explicit Channels(const ConstView& view)
      : stride(short_stride(view, view.rank() - 1)),
        count(static_cast<int>(view.shape[-1])),
        in_quads(packs_in_quads(view)) {}

  template <int Chunk, class Real>
  MIPGRAD_INLINE Values<Real, Chunk> load(const Real* item, int first) const {
    if constexpr (Chunk % 4 == 0) {
      if (in_chunks || (in_quads && first + Chunk <= count)) return load_quads<Chunk>(item + first);
    }
    return gather<Real, Chunk>([&](int c) MIPGRAD_INLINE_LAMBDA {
      return first + c < count ? item[std::int64_t{first + c} * stride] : 0;
    });
  }

  template <int Chunk, class Real>
  MIPGRAD_INLINE void store(Real* item, int first, const Values<Real, Chunk>& values) const {
    if constexpr (Chunk % 4 == 0) {
      if (in_chunks || (in_quads && first + Chunk <= count))
        return store_quads(item + first, values);
    }
    MIPGRAD_UNROLL
    for (int c = 0; c < Chunk; ++c) {
      if (first + c < count) item[std::int64_t{first + c} * stride] = values[c];
    }
  }
};

/// Calls body(Real{}, Int<Chunk>{}) with a chunk that suits so many channels.
template <class Body>
void with_chunk(DType real, std::int64_t channels, const Body& body) {
  with_real_type(real, [&]<class Real>(Real) {
    if constexpr (std::is_same_v<Real, float>) {
      if (channels > 4) return body(Real{}, Int<8>{});
    }
    body(Real{}, Int<4>{});
  });
}

/// Calls body(std::bool_constant<flag>{}).
template <class Body>
void with_flag(bool flag, const Body& body) {
  if (flag) return body(std::true_type{});
  body(std::false_type{});
}

/// One number for each pixel: the first three axes of a view, which may be absent.
template <class T>
struct Plane {
  T* data = nullptr;
  std::int64_t image_stride = 0;
  int row_stride = 0, column_stride = 0;

  Plane() = default;
  template <class Void>
  Plane(const BasicView<Void>& view)
      : data(static_cast<T*>(view.data)),
        image_stride(view.strides[0]),
        row_stride(short_stride(view, 1)),
        column_stride(short_stride(view, 2)) {}
  template <class Void>
  Plane(const std::optional<BasicView<Void>>& view) : Plane(view ? Plane(*view) : Plane()) {}

  MIPGRAD_INLINE explicit operator bool() const { return data != nullptr; }
  MIPGRAD_INLINE std::int64_t offset(const Pixel& p) const {
    return p.image * image_stride + std::int64_t{p.row} * row_stride +
           std::int64_t{p.column} * column_stride;
  }
  MIPGRAD_INLINE T* at(const Pixel& p) const { return data + offset(p); }
};

/// (N, H, W, C), or (N, H, W, 2, C) for the changes per pixel along x and y.
template <class T>
struct Image : Plane<T> {
  using Real = std::remove_const_t<T>;

  Channels channels;
  std::int64_t axis_stride = 0;

  Image() = default;
  template <class Void>
  Image(const BasicView<Void>& view)
      : Plane<T>(view), channels(view), axis_stride(view.rank() == 5 ? view.strides[3] : 0) {}
  template <class Void>
  Image(const std::optional<BasicView<Void>>& view) : Image(view ? Image(*view) : Image()) {}

  template <int Chunk>
  MIPGRAD_INLINE Values<Real, Chunk> load(const Pixel& p, int first, int axis = 0) const {
    return channels.load<Chunk>(this->at(p) + axis * axis_stride, first);
  }
  template <int Chunk>
  MIPGRAD_INLINE void store(const Pixel& p, int first, const Values<Real, Chunk>& values,
                            int axis = 0) const {
    channels.store(this->at(p) + axis * axis_stride, first, values);
  }
};

/// Each pixel's triangle: its index in integers, and its math::float_id() in floating point.
template <class Void>
struct TrianglePlane {
  Plane<Void> plane;
  DType dtype = DType::int32;

  TrianglePlane() = default;
  TrianglePlane(const BasicView<Void>& view) : plane(view), dtype(view.dtype) {}

  MIPGRAD_INLINE explicit operator bool() const { return plane.data != nullptr; }

  /// Negative if there is none.
  MIPGRAD_INLINE int load(const Pixel& p) const {
    if (dtype == DType::int32) return at<const int>(p);
    if (dtype == DType::float32) return math::triangle_of_id(at<const float>(p));
    return static_cast<int>(math::clamp<double>(at<const double>(p), 0, kMaxTriangles + 1)) - 1;
  }

  /// Equal where two pixels hold the same, and quicker than load(). `Real` is the mesh's type.
  template <class Real>
  MIPGRAD_INLINE int raw(const Pixel& p) const {
    if constexpr (std::is_same_v<Real, double>) return load(p);
    return static_cast<const Word*>(plane.data)[plane.offset(p)];
  }

  MIPGRAD_INLINE void store(const Pixel& p, int triangle) const {
    if (dtype == DType::int32) {
      at<int>(p) = triangle;
    } else if (dtype == DType::float32) {
      at<float>(p) = math::float_id(triangle);
    } else {
      at<double>(p) = triangle + 1;
    }
  }

 private:
  using Word = int __attribute__((may_alias));

  template <class T>
  MIPGRAD_INLINE T& at(const Pixel& p) const {
    return static_cast<T*>(plane.data)[plane.offset(p)];
  }
};

}  // namespace mipgrad::kernels
