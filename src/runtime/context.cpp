#include <mipgrad/context.h>
#include <mipgrad/error.h>
#include <tbb/task_arena.h>

#include <algorithm>
#include <cstring>

#include "cores.h"
#include "platform/pages.h"
#include "runtime/cuda_device.h"

namespace mipgrad {

Context Context::cpu(int threads) {
  if (threads < 0) {
    throw InvalidArgument("Context::cpu: threads: expected 0 or more, got " +
                          std::to_string(threads));
  }
  Context context;
  const int cores = usable_cores();
  context.threads_ = threads == 0 ? cores : std::min(threads, cores);
  if (context.threads_ > 1 && context.threads_ < cores) {
    context.resources_ = std::make_shared<tbb::task_arena>(context.threads_);
  }
  return context;
}

Context Context::cuda(int device_index, void* stream) {
  if (const std::string reason = why_not_cuda(device_index); !reason.empty()) {
    throw Error("CUDA: " + reason);
  }
  Context context;
  context.device_ = Device::cuda;
  context.device_index_ = device_index;
  context.threads_ = usable_cores();
  context.stream_ = stream;
  context.resources_ = cuda::create_pool(device_index);
  return context;
}

int Context::cuda_device_count() { return cuda::device_count(); }

std::string Context::why_not_cuda(int device_index) { return cuda::why_unusable(device_index); }

Context Context::on_stream(void* stream) const {
  Context context = *this;
  context.stream_ = stream;
  return context;
}

Context Context::with_deterministic(bool deterministic) const {
  Context context = *this;
  context.deterministic_ = deterministic;
  return context;
}

Context Context::with_allocator(Allocator allocator) const {
  Context context = *this;
  context.allocator_ = allocator ? std::make_shared<Allocator>(std::move(allocator)) : nullptr;
  return context;
}

std::string Context::description() const {
  if (is_cuda()) return cuda::device_name(device_index_);
  return "CPU, " + std::to_string(threads_) + (threads_ == 1 ? " thread" : " threads");
}

std::shared_ptr<void> Context::allocate(std::size_t bytes) const {
  if (bytes == 0) return nullptr;
  if (allocator_) return (*allocator_)(bytes);
  return is_cuda() ? cuda::allocate(*this, bytes) : platform::allocate(bytes);
}

void Context::upload(void* device, const void* host, std::size_t bytes) const {
  if (bytes == 0) return;
  if (is_cuda()) return cuda::copy_async(*this, device, host, bytes);
  std::memcpy(device, host, bytes);
}

void Context::download(void* host, const void* device, std::size_t bytes) const {
  upload(host, device, bytes);  // The runtime infers the direction.
  synchronize();
}

void Context::synchronize() const {
  if (is_cuda()) cuda::synchronize(*this);
}

}  // namespace mipgrad
