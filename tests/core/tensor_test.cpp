#include "support/device_test.h"

namespace mipgrad::testing {
namespace {

class TensorTest : public DeviceTest {};
MIPGRAD_TEST_ON_BOTH_DEVICES(TensorTest);

TEST_P(TensorTest, CopyTransposesConvertsAndAccumulates) {
  const Tensor source = tensor(DType::float32, {2, 3}, {1, 2, 3, 4, 5, 6});
  const Tensor target = tensor(DType::float16, {3, 2}, {10, 10, 10, 10, 10, 10});
  copy(context(), source.view().permuted({1, 0}), target, Write::accumulate);
  EXPECT_EQ(read(target), (Values{11, 14, 12, 15, 13, 16}));
}

TEST_P(TensorTest, ClearTouchesOnlyItsSlice) {
  const Tensor values = tensor(DType::bfloat16, {2, 3}, {1, 2, 3, 4, 5, 6});
  clear(context(), values.view().sliced(1, 1, 1));
  EXPECT_EQ(read(values), (Values{1, 0, 3, 4, 0, 6}));
}

TEST_P(TensorTest, HalfTypesRoundToNearestEven) {
  const Values wide = {2049, 2051, 65519, 65520, 0x1p-24, 0x1p-25, 0x3p-25, -INFINITY};
  EXPECT_EQ(read(tensor(DType::float16, {8}, wide)),
            (Values{2048, 2052, 65504, INFINITY, 0x1p-24, 0, 0x1p-23, -INFINITY}));
  EXPECT_EQ(read(tensor(DType::bfloat16, {2}, {257, 259})), (Values{256, 260}));
  EXPECT_TRUE(std::isnan(read(poisoned(DType::float16, {1}))[0]));
  EXPECT_TRUE(std::isnan(read(poisoned(DType::bfloat16, {1}))[0]));
}

TEST(Half, EveryNumberSurvivesARoundTrip) {
  for (unsigned bits = 0; bits < 0x10000; ++bits) {
    const float wide = math::widen(Half{static_cast<std::uint16_t>(bits)});
    ASSERT_TRUE(std::isnan(wide) ? (bits & 0x7FFF) > 0x7C00 : math::to_half(wide).bits == bits);
  }
}

TEST_P(TensorTest, ErrorsNameTheArgument) {
  const Tensor a(context(), DType::float32, {2, 3}), b(context(), DType::float32, {3, 2});
  EXPECT_EQ(refusal([&] { copy(context(), a, b); }),
            "copy: target: expected shape (2, 3), got (3, 2)");
  EXPECT_EQ(refusal([&] { return Tensor(context(), DType::float32, {-1}); }),
            "Tensor: shape: expected sizes of 0 or more, got (-1)");
}

}  // namespace
}  // namespace mipgrad::testing
