// The CUDA runtime, without its headers. In a build without CUDA there are simply no devices.
#pragma once

#include <mipgrad/context.h>

#include <cstddef>
#include <memory>
#include <string>

namespace mipgrad::cuda {

int device_count();
std::string device_name(int device_index);
/// Empty if the device can run our kernels.
std::string why_unusable(int device_index);

/// Throws if `status`, a cudaError_t, is a failure.
void check(int status, const char* action);

/// Makes a device current, and afterwards leaves the thread as it was. No other device is touched.
class DeviceGuard {
 public:
  explicit DeviceGuard(int device_index);
  DeviceGuard(const DeviceGuard&) = delete;
  DeviceGuard& operator=(const DeviceGuard&) = delete;
  ~DeviceGuard();

 private:
  bool pushed_ = false;
};

/// Null for a device without memory pools.
std::shared_ptr<void> create_pool(int device_index);
std::shared_ptr<void> allocate(const Context& context, std::size_t bytes);
/// What the context could still allocate.
std::size_t free_bytes(const Context& context);
void copy_async(const Context& context, void* target, const void* source, std::size_t bytes);
void fill_async(const Context& context, void* target, int value, std::size_t bytes);
void synchronize(const Context& context);

}  // namespace mipgrad::cuda
