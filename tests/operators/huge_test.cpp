// Tensors past 2³¹ elements. All images but the last are 0, and that one lies beyond what 32 bits
// address, so it must give what it gives alone.
#include "operator_test.h"

namespace mipgrad::testing {
namespace {

constexpr std::int64_t kChannels = 4, kSide = 256;
constexpr std::int64_t kBatch = (std::int64_t{1} << 31) / (kChannels * kSide * kSide) + 2;

class Huge : public OperatorTest {
 protected:
  /// run(x, y) reads x and writes y. Both are (batch, kChannels, kSide or so, kSide or so).
  template <class Run>
  void check(std::int64_t x_side, std::int64_t y_side, const Run& run) {
    const Shape x_image{1, kChannels, x_side, x_side}, y_image{1, kChannels, y_side, y_side};
    std::mt19937 random(1);
    const Values values = exact_values(random, x_image.elements());
    const Tensor expected = poisoned(DType::float16, y_image);
    run(tensor(DType::float16, x_image, values), expected);
    for (const bool last : {false, true}) {
      try {
        const Placed x = zeros(x_side, last), y = zeros(y_side, last);
        write(x.sliced(0, kBatch - 1, 1), values);
        run(x, y);
        EXPECT_LT(relative_error(read(y.sliced(0, kBatch - 1, 1)), read(expected)), 1e-3);
        EXPECT_EQ(read(y.sliced(0, 1, 1)), Values(y_image.elements()));
      } catch (const OutOfDeviceMemory&) {
        GTEST_SKIP() << "GPU test skipped: it needs up to 32 GB of memory";
      }
    }
  }

 private:
  Placed zeros(std::int64_t side, bool channels_last) const {
    const Tensor memory(context(), DType::float16, {kBatch, side, side, kChannels});
    clear(context(), memory);
    const View last = memory.view().permuted({0, 3, 1, 2});
    return {channels_last ? last : View(last.data, last.dtype, last.shape), memory};
  }
};
INSTANTIATE_TEST_SUITE_P(, Huge, ::testing::Values(Device::cuda),
                         [](const auto&) { return "cuda"; });

TEST_P(Huge, Interpolate) {
  const InterpolateOptions options{.mode = Interpolation::linear};
  check(kSide, kSide + 44,
        [&](const View& x, const View& y) { interpolate(context(), x, y, options); });
  check(kSide + 44, kSide,
        [&](const View& g, const View& dx) { interpolate_backward(context(), g, dx, options); });
}

TEST_P(Huge, AveragePool) {
  const AvgPoolOptions options{{3, 3}, {{1, 1}}, {1, 1}};
  check(kSide, kSide, [&](const View& x, const View& y) { avg_pool2d(context(), x, y, options); });
  check(kSide, kSide,
        [&](const View& g, const View& dx) { avg_pool2d_backward(context(), g, dx, options); });
}

TEST_P(Huge, MaxPool) {
  const MaxPoolOptions options{{3, 3}, {{1, 1}}, {1, 1}};
  check(kSide, kSide, [&](const View& x, const View& dx) {
    const Tensor y(context(), x.dtype, x.shape), indices(context(), DType::int64, x.shape);
    max_pool2d(context(), x, y, options, indices);
    max_pool2d_backward(context(), y, indices, dx, options);
  });
}

TEST_P(Huge, GridSample) {
  Values points;
  for (int i = 0; i < kSide * kSide; ++i) {
    points.insert(points.end(), {i % kSide * 1.9 / kSide - 1, i * 1.9 / (kSide * kSide) - 1});
  }
  const Tensor one_grid = tensor(DType::float32, {1, kSide, kSide, 2}, points);
  check(kSide, kSide, [&](const View& x, const View& dx) {
    View grid = one_grid;
    grid.shape[0] = x.shape[0];
    grid.strides[0] = 0;
    const Tensor y(context(), x.dtype, x.shape);
    grid_sample(context(), x, grid, y);
    grid_sample_backward(context(), x, grid, y, {dx});
  });
}

}  // namespace
}  // namespace mipgrad::testing
