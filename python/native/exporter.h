// From an array library's arrays to the core's views, without copies.
#pragma once

#include "arrays.h"

namespace mipgrad::python {

struct ExchangeApi;

/// What must outlive the views that an Exporter gives.
struct Borrowed {
  std::vector<Array> capsules;
  std::vector<nb::object> clones;
};

class Exporter {
 public:
  /// Arrays of other than the plain `types` may not be what their memory says.
  /// `exchange_api` is the library's DLPack C exchange table, or None. Without one, arrays pass
  /// through `to_dlpack`, or if that is None too, through the Python protocols.
  /// `is_lazy(array)` says that an array must be cloned before its memory holds its values.
  Exporter(std::vector<nb::object> types, const nb::object& exchange_api, nb::object to_dlpack,
           nb::object is_lazy);

  /// Sets `view` and returns the array's device. Returns nothing if the array isn't plain memory of
  /// a type and on a device that the core has.
  std::optional<int> output(nb::handle array, View& view, Borrowed& borrowed) const;
  /// The same, with a lazy array's values written out.
  std::optional<int> input(nb::handle array, View& view, Borrowed& borrowed) const;

  /// On a GPU, with scratch memory from the library's cache where its exchange table lends that.
  /// The context's stream must be the library's current one.
  Context with_own_allocator(const Context& context) const;

  /// Bytes that are equal for calls that differ only in their arrays' addresses and values. None if
  /// an input isn't plain, or an option isn't made of plain numbers and strings.
  nb::object signature(const nb::tuple& inputs, const nb::dict& options, bool differentiated) const;

 private:
  bool describe(nb::handle array, nb::dlpack::dltensor& tensor, Borrowed& borrowed) const;
  std::optional<int> locate(nb::handle array, View& view, Borrowed& borrowed) const;

  std::vector<nb::object> types_;
  const ExchangeApi* exchange_ = nullptr;
  nb::object to_dlpack_, is_lazy_;
};

}  // namespace mipgrad::python
