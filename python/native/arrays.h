// From Python's arrays and strings to the core's views and enumerations.
#pragma once

#include <mipgrad/context.h>
#include <mipgrad/math/options.h>
#include <mipgrad/view.h>
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace mipgrad::python {

namespace nb = nanobind;

/// A DLPack capsule or a NumPy array.
using Array = nb::ndarray<nb::ro>;
/// An operation's inputs or outputs, in the order that mipgrad/_operations gives them.
using Arrays = std::vector<std::optional<Array>>;
using Sizes = std::vector<std::int64_t>;
using WithoutGil = nb::call_guard<nb::gil_scoped_release>;

/// Converts the arguments of one call. Errors name the operation and the argument.
class Call {
 public:
  Call(const char* operation, const Context& context) : operation_(operation), context_(context) {}

  /// The array must be on the context's device. Python allocates all outputs, so they are writable.
  View view(std::string_view argument, const std::optional<Array>& array) const;
  std::optional<View> optional_view(std::string_view argument,
                                    const std::optional<Array>& array) const;

  /// The enumerator whose name is `value`. `names` are in the enumeration's order.
  template <class Enum>
  Enum choice(std::string_view argument, std::string_view value,
              std::initializer_list<std::string_view> names) const {
    return static_cast<Enum>(index_of(argument, value, names));
  }
  Filter filter(std::string_view argument, std::string_view value) const {
    return choice<Filter>(argument, value, {"nearest", "bilinear", "bicubic"});
  }

 private:
  [[noreturn]] void fail(std::string_view argument, const std::string& expected,
                         const std::string& actual) const;
  int index_of(std::string_view argument, std::string_view value,
               std::initializer_list<std::string_view> names) const;

  const char* operation_;
  const Context& context_;
};

/// An output, which Python has just allocated, dense. On a CPU, faulting in its small pages would
/// take longer than the operation, so this asks for huge ones, as NumPy does for its arrays.
View fresh(const Context& context, const View& output);
std::optional<View> fresh(const Context& context, const std::optional<View>& output);

using Floats = nb::ndarray<nb::numpy, float>;

/// Hands the memory over to NumPy. Needs the GIL.
Floats to_numpy(std::vector<float> values, std::initializer_list<std::size_t> shape);

/// A backward's outputs are only the gradients wanted. This puts each at its input's position.
Arrays spread(const Arrays& gradients, const std::vector<bool>& wanted);

}  // namespace mipgrad::python
