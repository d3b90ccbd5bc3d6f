#include "exporter.h"

#include <algorithm>

namespace mipgrad::python {

/// DLPackExchangeAPI, as dlpack.h lays it out in major version 1.
struct ExchangeApi {
  std::uint32_t major_version, minor_version;
  const void* previous;
  void *allocate, *managed_from_object, *managed_to_object;
  int (*tensor_from_object)(void* object, nb::dlpack::dltensor* tensor);
};

namespace {

std::optional<Exported> from_dlpack(const nb::dlpack::dltensor& tensor, Array owner) {
  const std::optional<DType> dtype = dtype_from(tensor.dtype);
  const std::optional<int> device = device_from(tensor.device);
  if (!dtype || !device || tensor.ndim > kMaxRank) return std::nullopt;
  return Exported{view_of(tensor, *dtype), *device, std::move(owner)};
}

template <class T>
void append(std::string& key, const T& value) {
  key.append(reinterpret_cast<const char*>(&value), sizeof value);
}

/// The type is part of the key, since 1, 1.0 and True pass different checks.
bool append_option(std::string& key, nb::handle value) {
  PyObject* object = value.ptr();
  if (object == Py_None || object == Py_True || object == Py_False) {
    key += object == Py_None ? 'N' : object == Py_True ? 'T' : 'F';
  } else if (PyUnicode_CheckExact(object)) {
    std::string_view text;
    if (!nb::try_cast(value, text)) return false;
    append(key += 's', text.size());
    key += text;
  } else if (PyLong_CheckExact(object)) {
    std::int64_t whole = 0;
    if (!nb::try_cast(value, whole)) return false;
    append(key += 'i', whole);
  } else if (PyFloat_CheckExact(object)) {
    append(key += 'f', PyFloat_AsDouble(object));
  } else if (PyTuple_Check(object) || PyList_Check(object)) {
    key += '(';
    for (const nb::handle item : value) {
      if (PyTuple_Check(item.ptr()) || PyList_Check(item.ptr())) return false;
      if (!append_option(key, item)) return false;
    }
    key += ')';
  } else {
    return false;
  }
  return true;
}

}  // namespace

Exporter::Exporter(nb::tuple types, const nb::object& exchange_api, nb::object to_dlpack,
                   nb::object is_lazy)
    : types_(std::move(types)), to_dlpack_(std::move(to_dlpack)), is_lazy_(std::move(is_lazy)) {
  if (exchange_api.is_none()) return;
  const auto* api = static_cast<const ExchangeApi*>(
      nb::cast<nb::capsule>(exchange_api).data("dlpack_exchange_api"));
  if (api->major_version == 1 && api->tensor_from_object) exchange_ = api;
}

std::optional<Exported> Exporter::layout(nb::handle array) const {
  const auto is_its_type = [&](nb::handle type) { return array.type().is(type); };
  if (!is_its_type(types_[0]) && std::none_of(types_.begin(), types_.end(), is_its_type)) {
    return std::nullopt;
  }
  if (exchange_) {
    nb::dlpack::dltensor tensor;
    if (exchange_->tensor_from_object(array.ptr(), &tensor) == 0) return from_dlpack(tensor, {});
  } else if (const nb::object source = to_dlpack_.is_none()
                                           ? nb::borrow(array)
                                           : nb::steal(PyObject_CallFunctionObjArgs(
                                                 to_dlpack_.ptr(), array.ptr(), NULL))) {
    if (Array owner; nb::try_cast(source, owner, false))
      return from_dlpack(dlpack_of(owner), owner);
  }
  PyErr_Clear();  // The library refuses arrays without memory, such as PyTorch's meta tensors.
  return std::nullopt;
}

std::optional<Exported> Exporter::values(nb::handle array, std::vector<nb::object>& clones) const {
  const auto lacks_memory = [](const View& view) { return !view.data && view.elements() > 0; };
  std::optional<Exported> exported = layout(array);
  if (!exported || is_lazy_.is_none()) return exported;
  if (lacks_memory(exported->view) || is_lazy_(array).is(Py_True)) {
    exported = layout(clones.emplace_back(array.attr("clone")()));
    if (exported && lacks_memory(exported->view)) exported.reset();
  }
  return exported;
}

nb::object Exporter::signature(const nb::tuple& inputs, const nb::dict& options,
                               bool differentiated) const {
  std::string key;
  key.reserve(512);
  key += differentiated ? 'T' : 'F';
  for (const nb::handle input : inputs) {
    if (input.is_none()) {
      key += 'N';
      continue;
    }
    const std::optional<Exported> exported = layout(input);
    if (!exported) return nb::none();
    const View& view = exported->view;
    append(key += 'a', std::array{exported->device, static_cast<int>(view.dtype), view.rank()});
    for (const Shape* numbers : {&view.shape, &view.strides}) {
      key.append(reinterpret_cast<const char*>(numbers->begin()),
                 view.rank() * sizeof(std::int64_t));
    }
  }
  for (const auto [name, value] : options) {
    if (!append_option(key, name) || !append_option(key, value)) return nb::none();
  }
  return nb::bytes(key.data(), key.size());
}

}  // namespace mipgrad::python
