// From run-time values to template arguments and devices.
#pragma once

#include <mipgrad/math/options.h>
#include <mipgrad/view.h>

#include <type_traits>

/// Calls cpu::function or cuda::function, which take the context and the other arguments.
#if MIPGRAD_WITH_CUDA
#define MIPGRAD_ON_DEVICE(function, context, ...)                        \
  ((context).is_cuda() ? ::mipgrad::cuda::function(context, __VA_ARGS__) \
                       : ::mipgrad::cpu::function(context, __VA_ARGS__))
#else
#define MIPGRAD_ON_DEVICE(function, context, ...) ::mipgrad::cpu::function(context, __VA_ARGS__)
#endif

namespace mipgrad {

/// Calls body(T{}) for the floating-point storage type T.
template <class Body>
void with_storage_type(DType dtype, Body&& body) {
  if (dtype == DType::float32) return body(float{});
  if (dtype == DType::float64) return body(double{});
  if (dtype == DType::float16) return body(Half{});
  return body(BFloat16{});
}

template <int Value>
using Int = std::integral_constant<int, Value>;

/// Calls body(Int<Width>{}).
template <class Body>
void with_filter_width(Filter filter, Body&& body) {
  if (filter == Filter::nearest) return body(Int<1>{});
  if (filter == Filter::bilinear) return body(Int<2>{});
  return body(Int<4>{});
}

}  // namespace mipgrad
