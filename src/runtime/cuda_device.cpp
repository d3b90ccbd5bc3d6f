// Which GPUs there are, and whether they can run our kernels.
#include "runtime/cuda_device.h"

#include <cuda_runtime_api.h>
#include <mipgrad/error.h>

#include "cuda_probe.h"

namespace mipgrad::cuda {
namespace {

/// A failure that we report must not surface again in the caller's code.
cudaError_t handled(cudaError_t status) {
  if (status != cudaSuccess) cudaGetLastError();
  return status;
}

std::string version_name(int version) {
  return std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10);
}

std::string why_driver_fails() {
  int version = 0;
  handled(cudaDriverGetVersion(&version));
  if (version == 0) return "no NVIDIA driver is installed";
  return "the NVIDIA driver is too old: it runs CUDA " + version_name(version) +
         ", and this mipgrad was built with CUDA " + version_name(CUDART_VERSION);
}

cudaDeviceProp properties_of(int device_index) {
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, device_index), "reading the GPU's name");
  return properties;
}

/// Only the driver knows which machine code a GPU runs and which PTX it can compile, so it is asked
/// to load a kernel.
std::string why_kernels_fail(int device_index) {
  const DeviceGuard guard(device_index);
  cudaFuncAttributes attributes{};
  const cudaError_t status = handled(cudaFuncGetAttributes(&attributes, probe_kernel()));
  if (status == cudaErrorUnsupportedPtxVersion) return why_driver_fails();
  if (status == cudaErrorNoKernelImageForDevice || status == cudaErrorInvalidDeviceFunction) {
    const cudaDeviceProp gpu = properties_of(device_index);
    const std::string architecture = std::to_string(gpu.major * 10 + gpu.minor);
    return "this mipgrad has no code for GPU " + std::to_string(device_index) + " (" + gpu.name +
           "): build it with CMAKE_CUDA_ARCHITECTURES=" + architecture;
  }
  check(status, "loading a kernel");
  return {};
}

}  // namespace

void check(int status, const char* action) {
  const cudaError_t error = handled(static_cast<cudaError_t>(status));
  if (error == cudaSuccess) return;
  const std::string message = std::string("CUDA, ") + action + ": " + cudaGetErrorString(error);
  if (error == cudaErrorMemoryAllocation) throw OutOfDeviceMemory(message);
  throw Error(message);
}

int device_count() {
  int count = 0;
  return handled(cudaGetDeviceCount(&count)) == cudaSuccess ? count : 0;
}

std::string device_name(int device_index) { return properties_of(device_index).name; }

std::string why_unusable(int device_index) {
  int count = 0;
  const cudaError_t status = handled(cudaGetDeviceCount(&count));
  if (status == cudaErrorInsufficientDriver) return why_driver_fails();
  if (status == cudaErrorNoDevice) return "the NVIDIA driver finds no GPU";
  if (status != cudaSuccess) {
    return std::string("the NVIDIA driver does not start: ") + cudaGetErrorString(status);
  }
  const std::string gpu = "GPU " + std::to_string(device_index);
  if (device_index < 0 || device_index >= count) {
    return "there is no " + gpu + ": the NVIDIA driver finds " + std::to_string(count);
  }
  try {
    return why_kernels_fail(device_index);
  } catch (const Error& error) {
    return gpu + " can't be used (" + error.what() + ")";
  }
}

}  // namespace mipgrad::cuda
