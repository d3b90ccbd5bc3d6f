// A build without CUDA. No CUDA context can be made, so only the first two are ever called.
#include <mipgrad/error.h>

#include "runtime/cuda_device.h"

namespace mipgrad::cuda {
namespace {

[[noreturn]] void refuse() { throw Error("CUDA: " + why_unusable(0)); }

}  // namespace

int device_count() { return 0; }
std::string why_unusable(int) { return "this mipgrad was built without the CUDA Toolkit"; }
std::shared_ptr<void> create_pool(int) { refuse(); }
std::string device_name(int) { refuse(); }
std::shared_ptr<void> allocate(const Context&, std::size_t) { refuse(); }
std::size_t free_bytes(const Context&) { refuse(); }
void copy_async(const Context&, void*, const void*, std::size_t) { refuse(); }
void fill_async(const Context&, void*, int, std::size_t) { refuse(); }
void synchronize(const Context&) { refuse(); }

}  // namespace mipgrad::cuda
