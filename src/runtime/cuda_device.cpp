#include "runtime/cuda_device.h"

#include <cuda_runtime_api.h>
#include <mipgrad/error.h>

#include <cstdint>
#include <limits>
#include <map>
#include <mutex>

namespace mipgrad::cuda {
namespace {

cudaStream_t stream_of(const Context& context) {
  return static_cast<cudaStream_t>(context.stream());
}

cudaError_t keep_freed_memory(cudaMemPool_t pool, bool keep) {
  std::uint64_t bytes = keep ? std::numeric_limits<std::uint64_t>::max() : 0;
  return cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &bytes);
}

/// Pools are emptied and used again, never destroyed. Destroying one whose frees are still queued
/// crashed the next pool's user with driver 580, and waiting for them would be a hidden
/// synchronization.
class IdlePools {
 public:
  static IdlePools& instance() {
    static auto* const pools = new IdlePools;  // Outlives contexts with static storage.
    return *pools;
  }

  /// Null if the device has none.
  cudaMemPool_t take(int device_index) {
    const std::lock_guard lock(mutex_);
    const auto entry = pools_.extract(device_index);
    return entry ? entry.mapped() : nullptr;
  }

  void give_back(int device_index, cudaMemPool_t pool) {
    const std::lock_guard lock(mutex_);
    pools_.emplace(device_index, pool);
  }

 private:
  std::mutex mutex_;
  std::multimap<int, cudaMemPool_t> pools_;
};

}  // namespace

void check(int status, const char* action) {
  const auto error = static_cast<cudaError_t>(status);
  if (error == cudaSuccess) return;
  cudaGetLastError();  // Reported here, so it must not surface again in the caller's code.
  const std::string message = std::string("CUDA, ") + action + ": " + cudaGetErrorString(error);
  if (error == cudaErrorMemoryAllocation) throw OutOfDeviceMemory(message);
  throw Error(message);
}

int device_count() {
  int count = 0;
  if (cudaGetDeviceCount(&count) == cudaSuccess) return count;
  cudaGetLastError();
  return 0;
}

std::string device_name(int device_index) {
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, device_index), "reading the GPU's name");
  return properties.name;
}

DeviceGuard::DeviceGuard(int device_index) {
  check(cudaGetDevice(&previous_), "looking for a GPU");
  changed_ = previous_ != device_index;
  if (changed_) check(cudaSetDevice(device_index), "choosing the GPU");
}

DeviceGuard::~DeviceGuard() {
  if (changed_) cudaSetDevice(previous_);
}

std::shared_ptr<void> create_pool(int device_index) {
  const DeviceGuard guard(device_index);
  cudaMemPool_t pool = IdlePools::instance().take(device_index);
  if (pool == nullptr) {
    cudaMemPoolProps properties{};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location.type = cudaMemLocationTypeDevice;
    properties.location.id = device_index;
    check(cudaMemPoolCreate(&pool, &properties), "creating a memory pool");
  }
  std::shared_ptr<void> owner(pool, [device_index](cudaMemPool_t done) {
    keep_freed_memory(done, false);
    cudaMemPoolTrimTo(done, 0);
    IdlePools::instance().give_back(device_index, done);
  });
  check(keep_freed_memory(pool, true), "creating a memory pool");
  return owner;
}

std::shared_ptr<void> allocate(const Context& context, std::size_t bytes) {
  const DeviceGuard guard(context.device_index());
  void* memory = nullptr;
  check(cudaMallocFromPoolAsync(&memory, bytes, static_cast<cudaMemPool_t>(context.resources()),
                                stream_of(context)),
        "allocating memory");
  return {memory, [context](void* block) {
            // No DeviceGuard: a deleter must not throw, even while the process exits.
            int previous = context.device_index();
            cudaGetDevice(&previous);
            if (previous != context.device_index()) cudaSetDevice(context.device_index());
            cudaFreeAsync(block, stream_of(context));
            if (previous != context.device_index()) cudaSetDevice(previous);
          }};
}

std::size_t free_bytes(const Context& context) {
  const DeviceGuard guard(context.device_index());
  const auto pool = static_cast<cudaMemPool_t>(context.resources());
  std::size_t free = 0, total = 0;
  std::uint64_t reserved = 0, used = 0;
  constexpr const char* kAction = "asking for the free memory";
  check(cudaMemGetInfo(&free, &total), kAction);
  check(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrReservedMemCurrent, &reserved), kAction);
  check(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrUsedMemCurrent, &used), kAction);
  return free + reserved - used;
}

void copy_async(const Context& context, void* target, const void* source, std::size_t bytes) {
  const DeviceGuard guard(context.device_index());
  check(cudaMemcpyAsync(target, source, bytes, cudaMemcpyDefault, stream_of(context)), "copying");
}

void fill_async(const Context& context, void* target, int value, std::size_t bytes) {
  const DeviceGuard guard(context.device_index());
  check(cudaMemsetAsync(target, value, bytes, stream_of(context)), "clearing memory");
}

void synchronize(const Context& context) {
  const DeviceGuard guard(context.device_index());
  check(cudaStreamSynchronize(stream_of(context)), "running kernels");
}

}  // namespace mipgrad::cuda
