// From an array library's arrays to the core's views, without copies.
#pragma once

#include "arrays.h"

namespace mipgrad::python {

struct ExchangeApi;

struct Exported {
  View view;
  int device = kHost;
  Array owner;  ///< Empty where the array itself keeps the memory alive.
};

class Exporter {
 public:
  /// Arrays of other than the plain `types` may not be what their memory says.
  /// `exchange_api` is the library's DLPack C exchange table, or None. Without one, arrays pass
  /// through `to_dlpack`, or if that is None too, through the Python protocols.
  /// `is_lazy(array)` says that an array must be cloned before its memory holds its values.
  Exporter(nb::tuple types, const nb::object& exchange_api, nb::object to_dlpack,
           nb::object is_lazy);

  /// Nothing if the array isn't plain memory of a type and on a device that the core has.
  std::optional<Exported> layout(nb::handle array) const;
  /// The same, with a lazy array's values written out.
  std::optional<Exported> values(nb::handle array, std::vector<nb::object>& clones) const;

  /// Bytes that are equal for calls that differ only in their arrays' addresses and values. None if
  /// an input has no layout, or an option isn't made of plain numbers and strings.
  nb::object signature(const nb::tuple& inputs, const nb::dict& options, bool differentiated) const;

 private:
  nb::tuple types_;
  const ExchangeApi* exchange_ = nullptr;
  nb::object to_dlpack_, is_lazy_;
};

}  // namespace mipgrad::python
