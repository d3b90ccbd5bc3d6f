#include "runtime/cuda_device.h"

#include <cuda_runtime_api.h>
#include <mipgrad/error.h>

#include <cstdint>
#include <limits>

namespace mipgrad::cuda {
namespace {

cudaStream_t stream_of(const Context& context) {
  return static_cast<cudaStream_t>(context.stream());
}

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
  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location.type = cudaMemLocationTypeDevice;
  properties.location.id = device_index;
  cudaMemPool_t pool = nullptr;
  check(cudaMemPoolCreate(&pool, &properties), "creating a memory pool");
  // The driver defers this until the pool's last allocation is freed.
  const std::shared_ptr<CUmemPoolHandle_st> owner(pool, cudaMemPoolDestroy);
  std::uint64_t keep = std::numeric_limits<std::uint64_t>::max();
  check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep),
        "creating a memory pool");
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

void copy_bytes(const Context& context, void* target, const void* source, std::size_t bytes) {
  const DeviceGuard guard(context.device_index());
  check(cudaMemcpyAsync(target, source, bytes, cudaMemcpyDefault, stream_of(context)), "copying");
}

void clear_bytes(const Context& context, void* target, std::size_t bytes) {
  const DeviceGuard guard(context.device_index());
  check(cudaMemsetAsync(target, 0, bytes, stream_of(context)), "clearing memory");
}

void synchronize(const Context& context) {
  const DeviceGuard guard(context.device_index());
  check(cudaStreamSynchronize(stream_of(context)), "running kernels");
}

}  // namespace mipgrad::cuda
