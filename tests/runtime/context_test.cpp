#include <gtest/gtest.h>
#include <mipgrad/context.h>
#include <mipgrad/error.h>

#include <algorithm>
#include <thread>

#include "platform/control_groups.h"

namespace mipgrad {

/// Linked in place of the library's: this program runs in a container with half of the cores.
int platform::cpu_quota(const std::filesystem::path&) {
  return static_cast<int>(std::max(std::thread::hardware_concurrency() / 2, 1U));
}

namespace {

TEST(ContextTest, ACpuQuotaLimitsTheThreads) {
  EXPECT_LE(Context::cpu().threads(), platform::cpu_quota());
  EXPECT_EQ(Context::cpu(1 << 20).threads(), Context::cpu().threads());
}

TEST(ContextTest, AnAllocatorServesTheContextAndItsCopies) {
  alignas(64) char block[64];
  std::size_t in_use = 0;
  const Context plain = Context::cpu();
  const Context lent = plain.with_allocator([&](std::size_t bytes) {
    in_use += bytes;
    return std::shared_ptr<void>(block, [&, bytes](void*) { in_use -= bytes; });
  });
  std::shared_ptr<void> memory = lent.with_deterministic().allocate(40);
  EXPECT_EQ(memory.get(), block);
  EXPECT_NE(plain.allocate(8).get(), block);
  EXPECT_EQ(in_use, 40U);
  memory.reset();
  EXPECT_EQ(in_use, 0U);
}

#if !MIPGRAD_WITH_CUDA
TEST(ContextTest, ABuildWithoutCudaSaysSo) {
  EXPECT_EQ(Context::why_not_cuda(), "this mipgrad was built without the CUDA Toolkit");
  EXPECT_THROW(Context::cuda(), Error);
}
#endif

}  // namespace
}  // namespace mipgrad
