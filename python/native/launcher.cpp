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
  Option option{nb::cast<std::string>(name), {}, {}};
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
        declared_{std::move(operation), std::move(arrays), {}},
        on_host_(std::move(on_host)),
        exporter_(std::move(exporter)),
        allocators_(std::move(allocators)),
        context_(std::move(context)),
        free_memory_(std::move(free_memory)) {
    for (const auto [name, value] : options) declared_.options.push_back(option_from(name, value));
  }

  nb::object launch(const nb::tuple& inputs) const {
    if (inputs.size() != on_host_.size() ||
        inputs.size() + allocators_.size() != declared_.arrays.size()) {
      refuse(declared_.operation, "inputs", std::to_string(on_host_.size()),
             std::to_string(inputs.size()));
    }
    const nb::object context_object = context_();
    const auto& context = nb::cast<const Context&>(context_object);
    std::vector<std::optional<View>> views;
    std::vector<Array> owners;
    std::vector<nb::object> clones;
    views.reserve(declared_.arrays.size());
    const auto add = [&](Exported& exported, int device) {
      check_device(declared_.operation, declared_.arrays[views.size()], device, exported.device);
      views.emplace_back(exported.view);
      if (exported.owner.is_valid()) owners.push_back(std::move(exported.owner));
    };

    for (const nb::handle input : inputs) {
      if (input.is_none()) {
        views.emplace_back();
      } else if (std::optional<Exported> exported = exporter_.values(input, clones)) {
        add(*exported, on_host_[views.size()] ? kHost : device_of(context));
      } else {
        return nb::none();
      }
    }

    nb::object outputs = nb::steal(PyTuple_New(std::ssize(allocators_)));
    if (!outputs) throw nb::python_error();
    for (std::size_t i = 0; i < allocators_.size(); ++i) {
      nb::object output = allocators_[i].is_none() ? nb::none() : allocators_[i]();
      if (output.is_none()) {
        views.emplace_back();
      } else if (std::optional<Exported> exported = exporter_.layout(output)) {
        add(*exported, device_of(context));
        if (!context.is_cuda()) prefer_huge_pages(exported->view);
      } else {
        return nb::none();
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
  std::vector<bool> on_host_;
  Exporter exporter_;
  std::vector<nb::object> allocators_;
  nb::object context_, free_memory_;
};

}  // namespace

void bind_launcher(nb::module_& module) {
  const nb::class_<BoundKernel> kernel(module, "Kernel");
  nb::class_<Exporter>(module, "Exporter")
      .def(nb::init<nb::tuple, const nb::object&, nb::object, nb::object>(), nb::arg("types"),
           nb::arg("exchange_api") = nb::none(), nb::arg("to_dlpack") = nb::none(),
           nb::arg("is_lazy") = nb::none())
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
