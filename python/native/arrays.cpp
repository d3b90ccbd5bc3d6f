#include "arrays.h"

#include <algorithm>

#include "platform/pages.h"

namespace mipgrad::python {
namespace {

using Code = nb::dlpack::dtype_code;

std::optional<DType> dtype_from(nb::dlpack::dtype dtype) {
  const auto code = static_cast<Code>(dtype.code);
  if (code == Code::Float && dtype.bits == 32) return DType::float32;
  if (code == Code::Float && dtype.bits == 64) return DType::float64;
  if (code == Code::Float && dtype.bits == 16) return DType::float16;
  if (code == Code::Bfloat && dtype.bits == 16) return DType::bfloat16;
  if (code == Code::Int && dtype.bits == 64) return DType::int64;
  if (code == Code::Int && dtype.bits == 32) return DType::int32;
  return std::nullopt;
}

std::string dtype_name(nb::dlpack::dtype dtype) {
  const auto code = static_cast<Code>(dtype.code);
  if (code == Code::Bool) return "bool";
  const char* kind = code == Code::Int       ? "int"
                     : code == Code::UInt    ? "uint"
                     : code == Code::Complex ? "complex"
                                             : "float";
  return kind + std::to_string(dtype.bits);
}

constexpr int kHost = -1;

std::string device_name(int index) {
  return index == kHost ? "cpu" : "cuda:" + std::to_string(index);
}

}  // namespace

void Call::fail(std::string_view argument, const std::string& expected,
                const std::string& actual) const {
  std::string message = operation_;
  message.append(": ").append(argument).append(": expected ").append(expected);
  throw InvalidArgument(message.append(", got ").append(actual));
}

View Call::view(std::string_view argument, const std::optional<Array>& array) const {
  if (!array) fail(argument, "an array", "None");
  const int type = array->device_type();
  const bool on_host = type == nb::device::cpu::value || type == nb::device::cuda_host::value;
  if (!on_host && type != nb::device::cuda::value && type != nb::device::cuda_managed::value) {
    fail(argument, "cpu or cuda memory", "DLPack device type " + std::to_string(type));
  }
  const int device = on_host ? kHost : array->device_id();
  const int expected = context_.is_cuda() ? context_.device_index() : kHost;
  if (device != expected) fail(argument, "device " + device_name(expected), device_name(device));

  const std::optional<DType> dtype = dtype_from(array->dtype());
  if (!dtype) fail(argument, "a floating-point type", dtype_name(array->dtype()));
  if (array->ndim() > kMaxRank) fail(argument, "at most 8 axes", std::to_string(array->ndim()));
  View result(const_cast<void*>(array->data()), *dtype, {}, {});
  for (std::size_t axis = 0; axis < array->ndim(); ++axis) {
    result.shape.push_back(array->shape(axis));
    result.strides.push_back(array->stride(axis));
  }
  return result;
}

std::optional<View> Call::optional_view(std::string_view argument,
                                        const std::optional<Array>& array) const {
  return array ? std::optional(view(argument, array)) : std::nullopt;
}

int Call::index_of(std::string_view argument, std::string_view value,
                   std::initializer_list<std::string_view> names) const {
  const auto* found = std::find(names.begin(), names.end(), value);
  if (found != names.end()) return found - names.begin();
  std::string list;
  for (const std::string_view name : names) list.append(list.empty() ? "" : ", ").append(name);
  fail(argument, "one of " + list, std::string("'").append(value).append("'"));
}

View fresh(const Context& context, const View& output) {
  if (!context.is_cuda()) {
    platform::prefer_huge_pages(output.data, output.elements() * size_of(output.dtype));
  }
  return output;
}

std::optional<View> fresh(const Context& context, const std::optional<View>& output) {
  return output ? std::optional(fresh(context, *output)) : std::nullopt;
}

Floats to_numpy(std::vector<float> values, std::initializer_list<std::size_t> shape) {
  auto* kept = new std::vector<float>(std::move(values));
  const nb::capsule owner(kept,
                          [](void* p) noexcept { delete static_cast<std::vector<float>*>(p); });
  return {kept->data(), shape, owner};
}

Arrays spread(const Arrays& gradients, const std::vector<bool>& wanted) {
  Arrays all(wanted.size());
  for (std::size_t i = 0, next = 0; i < wanted.size(); ++i) {
    if (wanted[i]) all[i] = gradients.at(next++);
  }
  return all;
}

}  // namespace mipgrad::python
