// One native call does all of an operation: it exports the inputs, allocates the outputs and runs.
#include <nanobind/stl/string.h>

#include "arguments.h"
#include "exporter.h"
#include "module.h"
#include "platform/pages.h"

namespace mipgrad::python {
namespace {

/// A function pointer that Python can hold.
struct BoundKernel {
  Kernel run;
};

Option option_from(nb::handle name, nb::handle value) {
  Option option{Name(nb::cast<std::string_view>(name)).hash, {}, {}};
  if (nb::isinstance<nb::str>(value)) {
    option.text = nb::cast<std::string>(value);
  } else if (nb::isinstance<nb::sequence>(value)) {
    option.numbers = nb::cast<std::vector<double>>(value);
  } else if (!value.is_none()) {
    option.numbers = {nb::cast<double>(value)};
  }
  return option;
}

/// A kernel with its options and its outputs' shapes. See _native.pyi for the arguments.
class Launcher {
 public:
  Launcher(BoundKernel kernel, std::string operation, std::vector<std::string> arrays,
           std::vector<bool> on_host, const nb::dict& options, Exporter exporter,
           std::vector<nb::object> allocators, nb::object context, nb::object free_memory)
      : kernel_(kernel),
        declared_{std::move(operation), {}, {}},
        names_(std::move(arrays)),
        on_host_(std::move(on_host)),
        exporter_(std::move(exporter)),
        allocators_(std::move(allocators)),
        context_(std::move(context)),
        free_memory_(std::move(free_memory)) {
    for (const std::string& name : names_) declared_.arrays.push_back(Name(name).hash);
    for (const auto [name, value] : options) declared_.options.push_back(option_from(name, value));
  }

  nb::object launch(const nb::tuple& inputs) const {
    if (inputs.size() != on_host_.size() ||
        inputs.size() + allocators_.size() != declared_.arrays.size()) {
      refuse(declared_.operation, "inputs", std::to_string(on_host_.size()),
             std::to_string(inputs.size()));
    }
    const nb::object context_object = context_();
    const Context context = exporter_.with_own_allocator(nb::cast<const Context&>(context_object));
    const int device = device_of(context);
    std::vector<std::optional<View>> views(declared_.arrays.size());
    Borrowed borrowed;
    std::size_t next = 0;
    for (const nb::handle input : inputs) {
      const std::size_t i = next++;
      if (input.is_none()) continue;
      check_found(i, exporter_.input(input, views[i].emplace(), borrowed),
                  on_host_[i] ? kHost : device);
    }

    nb::object outputs = nb::steal(PyTuple_New(std::ssize(allocators_)));
    if (!outputs) throw nb::python_error();
    for (std::size_t i = 0; i < allocators_.size(); ++i) {
      nb::object output = allocators_[i].is_none() ? nb::none() : allocators_[i]();
      if (!output.is_none()) {
        View& view = views[next + i].emplace();
        check_found(next + i, exporter_.output(output, view, borrowed), device);
        if (device == kHost) prefer_huge_pages(view);
      }
      PyTuple_SetItem(outputs.ptr(), i, output.release().ptr());
    }

    const Arguments arguments(context, declared_, views);
    try {
      run(arguments);
    } catch (const OutOfDeviceMemory&) {
      free_memory_();  // The array library may be holding on to what our scratch memory needs.
      run(arguments);
    }
    return outputs;
  }

 private:
  void check_found(std::size_t array, std::optional<int> found, int device) const {
    if (!found) {
      refuse(declared_.operation, names_[array], "a strided array in cpu or cuda memory",
             "another kind");
    }
    check_device(declared_.operation, names_[array], device, *found);
  }

  /// Faulting in a fresh output's small pages would take longer than the operation.
  static void prefer_huge_pages(const View& output) {
    platform::prefer_huge_pages(output.data, output.elements() * size_of(output.dtype));
  }

  void run(const Arguments& arguments) const {
    const nb::gil_scoped_release released;
    kernel_.run(arguments);
  }

  BoundKernel kernel_;
  Declared declared_;
  std::vector<std::string> names_;
  std::vector<bool> on_host_;
  Exporter exporter_;
  std::vector<nb::object> allocators_;
  nb::object context_, free_memory_;
};

}  // namespace

void bind_launcher(nb::module_& module) {
  const nb::class_<BoundKernel> kernel(module, "Kernel");
  nb::class_<Exporter>(module, "Exporter")
      .def(nb::init<std::vector<nb::object>, const nb::object&, nb::object, nb::object>(),
           nb::arg("types"), nb::arg("exchange_api") = nb::none(),
           nb::arg("to_dlpack") = nb::none(), nb::arg("is_lazy") = nb::none())
      .def("signature", &Exporter::signature);
  nb::class_<Launcher>(module, "Launcher")
      .def(nb::init<BoundKernel, std::string, std::vector<std::string>, std::vector<bool>,
                    const nb::dict&, Exporter, std::vector<nb::object>, nb::object, nb::object>())
      .def("launch", &Launcher::launch);
}

void define(nb::module_& module, const std::string& name, Kernel forward, Kernel backward) {
  module.attr(name.c_str()) = BoundKernel{forward};
  module.attr((name + "_backward").c_str()) = BoundKernel{backward};
}

void define(nb::module_& module, const std::string& name, Kernel forward) {
  define(module, name, forward,
         [](const Arguments& call) { call.fail("derivatives", "none to be taken", "a backward"); });
}

}  // namespace mipgrad::python
