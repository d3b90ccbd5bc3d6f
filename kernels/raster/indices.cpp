#include "raster/indices.h"

#include "raster/image.h"
#include "runtime/for_each.h"

namespace mipgrad::kernels {
namespace {

template <class Index>
struct PackIndices {
  Plane<const Index> source;
  Extent extent;
  int* packed;

  MIPGRAD_INLINE void operator()(std::int64_t i) const {
    const Index index = *source.at(extent.pixel(i));
    packed[i] = index == static_cast<int>(index) ? static_cast<int>(index) : -1;
  }
};

}  // namespace

void pack_indices(const Context& context, const ConstView& triangles, int* packed) {
  const auto pack = [&]<class Index>(Index) {
    for_each(context, triangles.elements(),
             PackIndices<Index>{triangles, Extent::of(triangles), packed});
  };
  triangles.dtype == DType::int32 ? pack(int{}) : pack(std::int64_t{});
}

}  // namespace mipgrad::kernels
