#include "exporter.h"

#include <algorithm>
#include <bit>

namespace mipgrad::python {

/// DLManagedTensorVersioned and DLPackExchangeAPI, as dlpack.h lays them out in major version 1.
struct ManagedTensor {
  std::uint32_t major_version, minor_version;
  void* manager;
  void (*deleter)(ManagedTensor*);
  std::uint64_t flags;
  nb::dlpack::dltensor tensor;
};

struct ExchangeApi {
  std::uint32_t major_version, minor_version;
  const void* previous;
  int (*allocate)(nb::dlpack::dltensor* prototype, ManagedTensor** result, void* error,
                  void (*set_error)(void* error, const char* kind, const char* message));
  void *managed_from_object, *managed_to_object;
  int (*tensor_from_object)(void* object, nb::dlpack::dltensor* tensor);
};

namespace {

class Signature {
 public:
  void add(std::int64_t word) {
    if (size_ < words_.size()) words_[size_] = word;
    ++size_;
  }

  void add(const nb::dlpack::dltensor& tensor) {
    add(tensor.ndim);
    add(std::bit_cast<std::int32_t>(tensor.dtype));
    add(std::bit_cast<std::int64_t>(tensor.device));
    for (int axis = 0; axis < tensor.ndim; ++axis) {
      add(tensor.shape[axis]);
      add(tensor.strides[axis]);
    }
  }

  /// The type comes first, since 1, 1.0 and True pass different checks.
  bool add_option(nb::handle value, bool may_be_list) {
    PyObject* object = value.ptr();
    add(std::bit_cast<std::intptr_t>(Py_TYPE(object)));
    if (object == Py_None || PyBool_Check(object)) {
      add(object == Py_True);
    } else if (PyUnicode_CheckExact(object)) {
      add(PyObject_Hash(object));  // 64 bits, which the string has already worked out.
    } else if (PyLong_CheckExact(object)) {
      int overflow = 0;
      add(PyLong_AsLongLongAndOverflow(object, &overflow));
      return overflow == 0;
    } else if (PyFloat_CheckExact(object)) {
      add(std::bit_cast<std::int64_t>(PyFloat_AsDouble(object)));
    } else if (may_be_list && (PyTuple_Check(object) || PyList_Check(object))) {
      add(static_cast<std::int64_t>(nb::len(value)));
      for (const nb::handle item : value) {
        if (!add_option(item, false)) return false;
      }
    } else {
      return false;
    }
    return true;
  }

  nb::object bytes() const {
    if (size_ > words_.size()) return nb::none();
    return nb::bytes(words_.data(), size_ * sizeof(words_[0]));
  }

 private:
  std::array<std::int64_t, 512> words_;
  std::size_t size_ = 0;
};

bool has_memory(const View& view) { return view.data || view.elements() == 0; }

}  // namespace

Exporter::Exporter(std::vector<nb::object> types, const nb::object& exchange_api,
                   nb::object to_dlpack, nb::object is_lazy)
    : types_(std::move(types)), to_dlpack_(std::move(to_dlpack)), is_lazy_(std::move(is_lazy)) {
  if (exchange_api.is_none()) return;
  const auto* api = static_cast<const ExchangeApi*>(
      nb::cast<nb::capsule>(exchange_api).data("dlpack_exchange_api"));
  if (api->major_version == 1 && api->tensor_from_object) exchange_ = api;
}

Context Exporter::with_own_allocator(const Context& context) const {
  // In deterministic mode, PyTorch would fill each new block.
  if (!exchange_ || !context.is_cuda() || context.deterministic()) return context;
  const nb::dlpack::device device{nb::device::cuda::value, context.device_index()};
  return context.with_allocator([api = exchange_, device](std::size_t bytes) {
    auto size = static_cast<std::int64_t>(bytes);
    nb::dlpack::dltensor prototype{
        .device = device, .ndim = 1, .dtype = nb::dtype<std::uint8_t>(), .shape = &size};
    ManagedTensor* block = nullptr;
    std::string error;
    const auto set_error = [](void* text, const char*, const char* message) {
      *static_cast<std::string*>(text) = message;
    };
    if (api->allocate(&prototype, &block, &error, set_error) != 0) throw OutOfDeviceMemory(error);
    return std::shared_ptr<void>(static_cast<char*>(block->tensor.data) + block->tensor.byte_offset,
                                 [block](void*) { block->deleter(block); });
  });
}

bool Exporter::describe(nb::handle array, nb::dlpack::dltensor& tensor, Borrowed& borrowed) const {
  const auto is_its_type = [&](nb::handle type) { return array.type().is(type); };
  if (std::none_of(types_.begin(), types_.end(), is_its_type)) return false;
  if (exchange_) {
    if (exchange_->tensor_from_object(array.ptr(), &tensor) == 0) return true;
  } else {
    const nb::object source =
        to_dlpack_.is_none()
            ? nb::borrow(array)
            : nb::steal(PyObject_CallFunctionObjArgs(to_dlpack_.ptr(), array.ptr(), nullptr));
    if (source && nb::try_cast(source, borrowed.capsules.emplace_back(), false)) {
      tensor = dlpack_of(borrowed.capsules.back());
      return true;
    }
  }
  PyErr_Clear();  // The library refuses arrays without memory, such as PyTorch's meta tensors.
  return false;
}

std::optional<int> Exporter::locate(nb::handle array, View& view, Borrowed& borrowed) const {
  nb::dlpack::dltensor tensor;
  if (!describe(array, tensor, borrowed)) return std::nullopt;
  const std::optional<DType> dtype = dtype_from(tensor.dtype);
  if (!dtype || tensor.ndim > kMaxRank) return std::nullopt;
  view = view_of(tensor, *dtype);
  return device_from(tensor.device);
}

std::optional<int> Exporter::output(nb::handle array, View& view, Borrowed& borrowed) const {
  const std::optional<int> device = locate(array, view, borrowed);
  return has_memory(view) ? device : std::nullopt;
}

std::optional<int> Exporter::input(nb::handle array, View& view, Borrowed& borrowed) const {
  const std::optional<int> device = locate(array, view, borrowed);
  if (!device || is_lazy_.is_none()) return device;
  if (has_memory(view) && !is_lazy_(array).is(Py_True)) return device;
  return output(borrowed.clones.emplace_back(array.attr("clone")()), view, borrowed);
}

nb::object Exporter::signature(const nb::tuple& inputs, const nb::dict& options,
                               bool differentiated) const {
  constexpr std::int64_t kAbsent = -1;
  Signature signature;
  Borrowed borrowed;
  signature.add(differentiated);
  signature.add(static_cast<std::int64_t>(inputs.size()));
  for (const nb::handle array : inputs) {
    if (nb::dlpack::dltensor tensor; array.is_none()) {
      signature.add(kAbsent);
    } else if (describe(array, tensor, borrowed) && device_from(tensor.device)) {
      signature.add(tensor);
    } else {
      return nb::none();
    }
  }
  for (const auto [name, value] : options) {
    signature.add(PyObject_Hash(name.ptr()));
    if (!signature.add_option(value, true)) return nb::none();
  }
  return signature.bytes();
}

}  // namespace mipgrad::python
