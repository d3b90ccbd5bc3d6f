#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>

namespace mipgrad {

enum class Device : std::uint8_t { cpu, cuda };

/// Where operations run: a device, its threads or borrowed stream, and its scratch memory.
/// Copies are cheap and share that memory. Several threads may use one context at once.
///
/// CPU operations return when they are done. CUDA operations only queue work on the stream: they
/// never wait for it, and they can be captured in a CUDA graph. Both need a GPU with memory pools,
/// which some virtual GPUs lack.
class Context {
 public:
  /// Gives memory as allocate() does, or throws OutOfDeviceMemory.
  using Allocator = std::function<std::shared_ptr<void>(std::size_t bytes)>;

  /// `threads` = 0 uses every core, and so does any number above theirs. A container's CPU quota
  /// counts as that many cores.
  static Context cpu(int threads = 0);
  /// `stream` is a cudaStream_t of that device, which must outlive all that is allocated through
  /// this context. Throws Error, with the words of why_not_cuda(), if the device can't be used.
  static Context cuda(int device_index = 0, void* stream = nullptr);
  /// 0 if there is no driver, or if mipgrad was built without CUDA.
  static int cuda_device_count();
  /// Empty if that GPU can run this build's kernels, and otherwise one line that says why not.
  /// It touches no other GPU.
  static std::string why_not_cuda(int device_index = 0);

  /// The same device and scratch memory on another stream.
  Context on_stream(void* stream) const;
  /// The same, but every operation gives the same bits on every run. On CUDA, that changes the
  /// backwards of sample(), grid_sample() and the rasterizer: all else is always repeatable.
  Context with_deterministic(bool deterministic = true) const;
  /// The same, with its memory from the program's own allocator, so that only one of the two keeps
  /// a cache. On CUDA a block is released while work that uses it may still be queued on the
  /// stream.
  Context with_allocator(Allocator allocator) const;

  Device device() const { return device_; }
  bool is_cuda() const { return device_ == Device::cuda; }
  int device_index() const { return device_index_; }
  void* stream() const { return stream_; }
  /// The most threads that host work may use.
  int threads() const { return threads_; }
  bool deterministic() const { return deterministic_; }
  /// Such as "NVIDIA H100 80GB HBM3" or "CPU, 2 threads".
  std::string description() const;

  /// Uninitialized memory on the device, aligned to 64 bytes. On CUDA, both the allocation and its
  /// release are ordered on the stream, and released memory is kept for reuse.
  std::shared_ptr<void> allocate(std::size_t bytes) const;

  /// Host to device. `host` may be reused on return, unless it is pinned memory.
  void upload(void* device, const void* host, std::size_t bytes) const;
  /// Device to host. Waits for the stream.
  void download(void* host, const void* device, std::size_t bytes) const;
  /// Waits for the stream.
  void synchronize() const;

  /// The thread arena or memory pool, for mipgrad's own kernels.
  void* resources() const { return resources_.get(); }

 private:
  Context() = default;

  Device device_ = Device::cpu;
  bool deterministic_ = false;
  int device_index_ = 0;
  int threads_ = 1;
  void* stream_ = nullptr;
  std::shared_ptr<void> resources_;
  std::shared_ptr<const Allocator> allocator_;
};

}  // namespace mipgrad
