// The runtime can't put a thread back as it was. It reports GPU 0 for a thread that has no context,
// and since CUDA 12 choosing a GPU opens one there. The driver's stack of contexts is exact.
#include <cuda.h>

#include <map>
#include <mutex>

#include "platform/shared_library.h"
#include "runtime/cuda_device.h"

namespace mipgrad::cuda {
namespace {

constexpr const char* kAction = "choosing the GPU";

/// Found at run time, so that a CUDA build also starts where there is no driver.
template <class... Parameters>
class DriverFunction {
 public:
  explicit DriverFunction(const char* name)
      : function_(reinterpret_cast<Pointer>(
            platform::library_function(platform::Library::cuda_driver, name))) {}

  CUresult operator()(Parameters... arguments) const { return function_(arguments...); }

 private:
  using Pointer = CUresult (*)(Parameters...);
  Pointer function_;
};

/// The driver's error codes are also the runtime's.
class Driver {
 public:
  static Driver& instance() {
    static auto* const driver = new Driver;  // Outlives contexts with static storage.
    return *driver;
  }

  bool is_current(int device_index) const {
    // Without a context, asking for its device is an error that compute-sanitizer would report.
    CUcontext context = nullptr;
    if (get_current_context_(&context) != CUDA_SUCCESS || context == nullptr) return false;
    CUdevice current = 0;
    return get_current_device_(&current) == CUDA_SUCCESS && current == device(device_index);
  }

  void push(int device_index) { check(push_(primary_context(device_index)), kAction); }

  void pop() const {
    CUcontext popped = nullptr;
    pop_(&popped);
  }

 private:
  CUdevice device(int device_index) const {
    CUdevice handle = 0;
    check(get_device_(&handle, device_index), kAction);
    return handle;
  }

  /// The context that the runtime uses. Like the runtime, we hold it until the process ends.
  CUcontext primary_context(int device_index) {
    const std::lock_guard lock(mutex_);
    CUcontext& context = primary_contexts_[device_index];
    if (context == nullptr) check(retain_(&context, device(device_index)), kAction);
    return context;
  }

  DriverFunction<CUdevice*, int> get_device_{"cuDeviceGet"};
  DriverFunction<CUcontext*> get_current_context_{"cuCtxGetCurrent"};
  DriverFunction<CUdevice*> get_current_device_{"cuCtxGetDevice"};
  DriverFunction<CUcontext*, CUdevice> retain_{"cuDevicePrimaryCtxRetain"};
  DriverFunction<CUcontext> push_{"cuCtxPushCurrent_v2"};
  DriverFunction<CUcontext*> pop_{"cuCtxPopCurrent_v2"};
  std::mutex mutex_;
  std::map<int, CUcontext> primary_contexts_;
};

}  // namespace

DeviceGuard::DeviceGuard(int device_index) : pushed_(!Driver::instance().is_current(device_index)) {
  if (pushed_) Driver::instance().push(device_index);
}

DeviceGuard::~DeviceGuard() {
  if (pushed_) Driver::instance().pop();
}

}  // namespace mipgrad::cuda
