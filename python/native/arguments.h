// What an operation's C++ function receives: its arrays and options, under the names that its
// declaration in mipgrad/_operations gives them.
#pragma once

#include <mipgrad/context.h>
#include <mipgrad/view.h>

#include <array>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace mipgrad::python {

/// A string, or any number of numbers: none for None.
struct Option {
  std::string name;
  std::string text;
  std::vector<double> numbers;
};

/// All of a call that stays the same from one call to the next.
struct Declared {
  std::string operation;
  std::vector<std::string> arrays;  ///< The inputs, then the outputs. A list repeats its name.
  std::vector<Option> options;
};

/// Arrays are on the context's device, but for those declared to be on the host. Outputs are dense
/// and uninitialized. A backward gets what its forward saved and "grad_" + each output, and fills
/// "grad_" + each input. Any of those gradients may be absent: it is zero, or it isn't wanted.
class Arguments {
 public:
  using OptionalViews = std::span<const std::optional<View>>;

  Arguments(const Context& context, const Declared& declared, OptionalViews views)
      : context_(context), declared_(declared), views_(views) {}

  const Context& context() const { return context_; }

  const View& array(std::string_view name) const;
  const std::optional<View>& optional_array(std::string_view name) const;
  /// The arrays of a starred name.
  std::vector<View> arrays(std::string_view name) const;
  OptionalViews optional_arrays(std::string_view name) const;

  bool flag(std::string_view name) const { return number(name) != 0; }
  int integer(std::string_view name) const { return static_cast<int>(number(name)); }
  std::optional<int> optional_integer(std::string_view name) const;
  double number(std::string_view name) const { return numbers(name).at(0); }
  const std::vector<double>& numbers(std::string_view name) const { return option(name).numbers; }
  std::array<int, 2> pair(std::string_view name) const;

  /// The enumerator that a string names. `choices` are in the enumeration's order.
  template <class Enum>
  Enum choice(std::string_view name, std::initializer_list<std::string_view> choices) const {
    return static_cast<Enum>(index_of(name, choices));
  }

  /// Throws InvalidArgument: "operation: name: expected this, got that".
  [[noreturn]] void fail(std::string_view name, const std::string& expected,
                         const std::string& actual) const;

 private:
  const Option& option(std::string_view name) const;
  int index_of(std::string_view name, std::initializer_list<std::string_view> choices) const;

  const Context& context_;
  const Declared& declared_;
  OptionalViews views_;
};

/// One direction of an operation. It runs without the GIL.
using Kernel = void (*)(const Arguments&);

}  // namespace mipgrad::python
