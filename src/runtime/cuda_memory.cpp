// A GPU's memory, and the copies that are queued on a stream.
#include <cuda_runtime_api.h>
#include <mipgrad/error.h>

#include <cstdint>
#include <limits>
#include <map>
#include <mutex>

#include "runtime/cuda_device.h"

namespace mipgrad::cuda {
namespace {

cudaStream_t stream_of(const Context& context) {
  return static_cast<cudaStream_t>(context.stream());
}

cudaMemPool_t pool_of(const Context& context) {
  return static_cast<cudaMemPool_t>(context.resources());
}

/// For deleters, which must not throw.
template <class Release>
void release_on(int device_index, const Release& release) {
  try {
    const DeviceGuard guard(device_index);
    release();
  } catch (const Error&) {
    return;  // The process is exiting, and the driver has taken its memory back.
  }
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

std::shared_ptr<void> create_pool(int device_index) {
  int has_pools = 0;
  check(cudaDeviceGetAttribute(&has_pools, cudaDevAttrMemoryPoolsSupported, device_index),
        "asking about memory pools");
  if (has_pools == 0) return nullptr;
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
    release_on(device_index, [&] {
      keep_freed_memory(done, false);
      cudaMemPoolTrimTo(done, 0);
    });
    IdlePools::instance().give_back(device_index, done);
  });
  check(keep_freed_memory(pool, true), "creating a memory pool");
  return owner;
}

std::shared_ptr<void> allocate(const Context& context, std::size_t bytes) {
  const DeviceGuard guard(context.device_index());
  const cudaMemPool_t pool = pool_of(context);
  void* memory = nullptr;
  check(pool != nullptr ? cudaMallocFromPoolAsync(&memory, bytes, pool, stream_of(context))
                        : cudaMalloc(&memory, bytes),
        "allocating memory");
  return {memory, [context](void* block) {
            release_on(context.device_index(), [&] {
              if (pool_of(context) != nullptr) {
                cudaFreeAsync(block, stream_of(context));
              } else {
                cudaStreamSynchronize(stream_of(context));  // Queued work may still use the block.
                cudaFree(block);
              }
            });
          }};
}

std::size_t free_bytes(const Context& context) {
  const DeviceGuard guard(context.device_index());
  const cudaMemPool_t pool = pool_of(context);
  std::size_t free = 0, total = 0;
  std::uint64_t reserved = 0, used = 0;
  constexpr const char* kAction = "asking for the free memory";
  check(cudaMemGetInfo(&free, &total), kAction);
  if (pool == nullptr) return free;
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
