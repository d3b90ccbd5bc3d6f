#include <gtest/gtest.h>
#include <mipgrad/context.h>
#include <mipgrad/error.h>

#include <thread>

#include "mock_cuda.h"
#include "runtime/bytes.h"
#include "runtime/cuda_device.h"

namespace mipgrad::testing {
namespace {

using Calls = std::vector<std::string>;

class MockGpuTest : public ::testing::Test {
 protected:
  MockGpuTest() {
    mock_cuda = {};
    mock_contexts.clear();
  }

  static void expect_refused(int gpu, const std::string& words) {
    const std::string reason = Context::why_not_cuda(gpu);
    EXPECT_NE(reason.find(words), std::string::npos) << reason;
    EXPECT_EQ(reason.find('\n'), std::string::npos);
    EXPECT_EQ(mock_cuda.last_error, cudaSuccess);
    EXPECT_FALSE(mock_cuda.touched_gpus.contains(0));
    try {
      Context::cuda(gpu);
      ADD_FAILURE() << "nothing was thrown";
    } catch (const Error& error) {
      EXPECT_EQ(error.what(), "CUDA: " + reason);
    }
  }
};

TEST_F(MockGpuTest, WorkOnOneGpuTouchesNoOther) {
  EXPECT_EQ(Context::why_not_cuda(1), "");
  {
    const Context context = Context::cuda(1);
    std::shared_ptr<void> memory = context.allocate(4);
    std::thread([&] {
      int value = 0;
      clear_bytes(context, memory.get(), 4);
      context.download(&value, memory.get(), 4);
      EXPECT_EQ(cuda::free_bytes(context), 1000U);
      memory.reset();
      EXPECT_TRUE(mock_contexts.empty());
    }).join();
  }
  EXPECT_EQ(mock_cuda.memory_calls,
            Calls({"allocate from the pool", "fill", "copy", "wait", "free to the pool"}));
  EXPECT_EQ(mock_cuda.touched_gpus, std::set{1});
  EXPECT_EQ(mock_cuda.driver_errors, 0);
  EXPECT_TRUE(mock_contexts.empty());
}

TEST_F(MockGpuTest, TheCallersGpuStaysCurrent) {
  mock_contexts = {2};
  Context::cuda(1).allocate(4);
  EXPECT_EQ(mock_cuda.touched_gpus, std::set{1});
  Context::cuda(2).allocate(4);
  EXPECT_EQ(mock_cuda.touched_gpus, std::set({1, 2}));
  EXPECT_EQ(mock_contexts, std::vector{2});
}

TEST_F(MockGpuTest, AGpuWithoutPoolsAllocatesPlainly) {
  mock_cuda.has_pools = false;
  const Context context = Context::cuda(1);
  EXPECT_NE(context.allocate(4), nullptr);
  EXPECT_EQ(mock_cuda.memory_calls, Calls({"allocate", "wait", "free"}));
  EXPECT_EQ(cuda::free_bytes(context), 1000U);
}

TEST_F(MockGpuTest, HostWorkKeepsToTheCpuQuota) {
  EXPECT_EQ(Context::cuda(1).threads(), Context::cpu().threads());
}

TEST_F(MockGpuTest, SaysWhatIsWrongWithTheDriver) {
  mock_cuda.starting = cudaErrorInsufficientDriver;
  mock_cuda.driver_version = 0;
  expect_refused(0, "no NVIDIA driver is installed");
  mock_cuda.driver_version = 11080;
  expect_refused(0, "too old: it runs CUDA 11.8,");
  mock_cuda.starting = cudaErrorSystemDriverMismatch;
  expect_refused(0, "does not start: the mock failed");
  mock_cuda.starting = cudaSuccess;
  mock_cuda.loading = cudaErrorUnsupportedPtxVersion;
  expect_refused(1, "too old");
}

TEST_F(MockGpuTest, SaysWhatIsWrongWithTheGpu) {
  expect_refused(4, "there is no GPU 4");
  expect_refused(-1, "there is no GPU -1");
  mock_cuda.loading = cudaErrorNoKernelImageForDevice;
  expect_refused(1, "no code for GPU 1 (Mock): build it with CMAKE_CUDA_ARCHITECTURES=86");
  mock_cuda.opening = cudaErrorDevicesUnavailable;
  expect_refused(3, "GPU 3 can't be used");
  mock_cuda.starting = cudaErrorNoDevice;
  expect_refused(0, "finds no GPU");
}

}  // namespace
}  // namespace mipgrad::testing
