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

#if !MIPGRAD_WITH_CUDA
TEST(ContextTest, ABuildWithoutCudaSaysSo) {
  EXPECT_EQ(Context::why_not_cuda(), "this mipgrad was built without the CUDA Toolkit");
  EXPECT_THROW(Context::cuda(), Error);
}
#endif

}  // namespace
}  // namespace mipgrad
