#include "mock_cuda.h"

#include <cuda.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <map>
#include <utility>

#include "cuda_probe.h"
#include "platform/shared_library.h"

using mipgrad::testing::mock_contexts;
using mipgrad::testing::mock_cuda;

namespace {

/// A context or a pool is the address of its GPU's number.
std::array<int, 4> gpus = {0, 1, 2, 3};

cudaError_t report(cudaError_t status) {
  if (status != cudaSuccess) mock_cuda.last_error = status;
  return status;
}

cudaError_t use_current_gpu() {
  if (mock_contexts.empty()) mock_contexts.push_back(0);
  mock_cuda.touched_gpus.insert(mock_contexts.back());
  return cudaSuccess;
}

cudaError_t memory_call(const char* name) {
  mock_cuda.memory_calls.emplace_back(name);
  return use_current_gpu();
}

CUresult get_device(CUdevice* device, int index) {
  *device = index;
  return CUDA_SUCCESS;
}

CUresult get_current_context(CUcontext* context) {
  *context =
      mock_contexts.empty() ? nullptr : reinterpret_cast<CUcontext>(&gpus.at(mock_contexts.back()));
  return CUDA_SUCCESS;
}

CUresult get_current_device(CUdevice* device) {
  if (mock_contexts.empty()) {
    ++mock_cuda.driver_errors;
    return CUDA_ERROR_INVALID_CONTEXT;
  }
  *device = mock_contexts.back();
  return CUDA_SUCCESS;
}

CUresult retain(CUcontext* context, CUdevice device) {
  if (mock_cuda.opening != cudaSuccess) return static_cast<CUresult>(mock_cuda.opening);
  mock_cuda.touched_gpus.insert(device);
  *context = reinterpret_cast<CUcontext>(&gpus.at(device));
  return CUDA_SUCCESS;
}

CUresult push(CUcontext context) {
  mock_contexts.push_back(*reinterpret_cast<int*>(context));
  return CUDA_SUCCESS;
}

CUresult pop(CUcontext*) {
  mock_contexts.pop_back();
  return CUDA_SUCCESS;
}

}  // namespace

void* mipgrad::platform::library_function(Library, const char* name) {
  const std::map<std::string, void*> driver = {
      {"cuDeviceGet", reinterpret_cast<void*>(get_device)},
      {"cuCtxGetCurrent", reinterpret_cast<void*>(get_current_context)},
      {"cuCtxGetDevice", reinterpret_cast<void*>(get_current_device)},
      {"cuDevicePrimaryCtxRetain", reinterpret_cast<void*>(retain)},
      {"cuCtxPushCurrent_v2", reinterpret_cast<void*>(push)},
      {"cuCtxPopCurrent_v2", reinterpret_cast<void*>(pop)}};
  return driver.at(name);
}

const void* mipgrad::cuda::probe_kernel() { return &gpus; }

cudaError_t cudaGetLastError() { return std::exchange(mock_cuda.last_error, cudaSuccess); }
const char* cudaGetErrorString(cudaError_t) { return "the mock failed"; }

cudaError_t cudaDriverGetVersion(int* version) {
  *version = mock_cuda.driver_version;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  *count = gpus.size();
  return report(mock_cuda.starting);
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int) {
  std::strcpy(properties->name, "Mock");
  properties->major = 8;
  properties->minor = 6;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int) {
  *value = attribute == cudaDevAttrMemoryPoolsSupported && mock_cuda.has_pools;
  return cudaSuccess;
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes*, const void*) {
  use_current_gpu();
  return report(mock_cuda.loading);
}

cudaError_t cudaMemPoolCreate(cudaMemPool_t* pool, const cudaMemPoolProps* properties) {
  if (!mock_cuda.has_pools) return report(cudaErrorNotSupported);
  *pool = reinterpret_cast<cudaMemPool_t>(&gpus.at(properties->location.id));
  return use_current_gpu();
}

cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t pool, cudaMemPoolAttr, void*) {
  return pool != nullptr ? use_current_gpu() : report(cudaErrorInvalidValue);
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t, cudaMemPoolAttr, void*) {
  return use_current_gpu();
}

cudaError_t cudaMemPoolTrimTo(cudaMemPool_t, std::size_t) { return use_current_gpu(); }

cudaError_t cudaMemGetInfo(std::size_t* free, std::size_t* total) {
  *free = *total = 1000;
  return use_current_gpu();
}

cudaError_t cudaMalloc(void** memory, std::size_t bytes) {
  *memory = std::malloc(bytes);
  return memory_call("allocate");
}

cudaError_t cudaMallocFromPoolAsync(void** memory, std::size_t bytes, cudaMemPool_t, cudaStream_t) {
  *memory = std::malloc(bytes);
  return memory_call("allocate from the pool");
}

cudaError_t cudaFree(void* memory) {
  std::free(memory);
  return memory_call("free");
}

cudaError_t cudaFreeAsync(void* memory, cudaStream_t) {
  std::free(memory);
  return memory_call("free to the pool");
}

cudaError_t cudaMemcpyAsync(void*, const void*, std::size_t, cudaMemcpyKind, cudaStream_t) {
  return memory_call("copy");
}

cudaError_t cudaMemsetAsync(void*, int, std::size_t, cudaStream_t) { return memory_call("fill"); }
cudaError_t cudaStreamSynchronize(cudaStream_t) { return memory_call("wait"); }
