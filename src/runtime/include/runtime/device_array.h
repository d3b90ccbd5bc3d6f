#pragma once

#include <mipgrad/context.h>
#include <mipgrad/view.h>

#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "runtime/bytes.h"
#include "runtime/large_vector.h"

namespace mipgrad {

/// Plain items on a context's device. It keeps its memory when it shrinks, because most are
/// refilled for every photo.
template <class T>
class DeviceArray {
 public:
  DeviceArray() = default;
  DeviceArray(const Context& context, std::span<const T> items) { assign(context, items); }

  /// What it held is lost. Returns data().
  T* resize(const Context& context, std::int64_t size) {
    if (size > capacity_) {
      memory_.reset();
      const std::int64_t wanted = size + size / 32;
      capacity_ = size_ = 0;
      memory_ = context.allocate(wanted * sizeof(T));
      capacity_ = wanted;
    }
    size_ = size;
    return data();
  }

  /// The same, with all bytes 0.
  T* resize_cleared(const Context& context, std::int64_t size) {
    clear_bytes(context, resize(context, size), size * sizeof(T));
    return data();
  }

  void assign(const Context& context, std::span<const T> items) {
    context.upload(resize(context, std::ssize(items)), items.data(), items.size_bytes());
  }

  std::vector<T> download(const Context& context) const {
    std::vector<T> items;
    assign_large(context, items, size_);
    context.download(items.data(), data(), size_ * sizeof(T));
    return items;
  }

  T* data() const { return static_cast<T*>(memory_.get()); }
  std::int64_t size() const { return size_; }
  /// The first items, as a tensor of floats.
  View floats(const Shape& shape) const { return {data(), DType::float32, shape}; }

 private:
  std::shared_ptr<void> memory_;
  std::int64_t size_ = 0, capacity_ = 0;
};

template <class T>
void append_from_device(const Context& context, std::vector<T>& items, const void* device,
                        std::int64_t count) {
  items.resize(items.size() + count);
  context.download(items.data() + items.size() - count, device, count * sizeof(T));
}

}  // namespace mipgrad
