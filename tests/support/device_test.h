// Tests that run once per device, and tensors that tests read and write as doubles.
#pragma once

#include <gtest/gtest.h>
#include <mipgrad/tensor.h>

#include <cmath>
#include <optional>
#include <random>
#include <string>
#include <vector>

namespace mipgrad::testing {

using Values = std::vector<double>;

inline Values random_values(std::mt19937& random, std::int64_t count, double low = -1,
                            double high = 1) {
  std::uniform_real_distribution<double> uniform(low, high);
  Values values(count);
  for (double& value : values) value = uniform(random);
  return values;
}

inline double dot(const Values& a, const Values& b) {
  double sum = 0;
  for (std::size_t i = 0; i < a.size(); ++i) sum += a[i] * b.at(i);
  return sum;
}

/// ‖actual − expected‖ / max(‖expected‖, floor). NaN fails any EXPECT_LT.
inline double relative_error(const Values& actual, const Values& expected, double floor = 1e-30) {
  if (actual.size() != expected.size()) return INFINITY;
  Values difference = actual;
  for (std::size_t i = 0; i < actual.size(); ++i) difference[i] -= expected[i];
  return std::sqrt(dot(difference, difference)) /
         std::max(std::sqrt(dot(expected, expected)), floor);
}

class DeviceTest : public ::testing::TestWithParam<Device> {
 protected:
  void SetUp() override {
    if (GetParam() == Device::cuda && Context::cuda_device_count() == 0) {
      GTEST_SKIP() << "GPU test skipped: no CUDA device";
    }
    context_ = GetParam() == Device::cuda ? Context::cuda() : Context::cpu();
  }

  const Context& context() const { return *context_; }

  /// Stores row-major `values` in a view of any type and layout.
  void write(const View& view, const Values& values) const {
    ASSERT_EQ(view.elements(), static_cast<std::int64_t>(values.size()));
    const Tensor wide(context(), DType::float64, view.shape);
    context().upload(wide.view().data, values.data(), values.size() * sizeof(double));
    copy(context(), wide, view);
  }

  Values read(const ConstView& view) const {
    const Tensor wide(context(), DType::float64, view.shape);
    copy(context(), view, wide);
    Values values(view.elements());
    context().download(values.data(), wide.view().data, values.size() * sizeof(double));
    return values;
  }

  Tensor tensor(DType dtype, const Shape& shape, const Values& values) const {
    Tensor result(context(), dtype, shape);
    write(result, values);
    return result;
  }

  /// Full of NaN, so that an element left unwritten shows.
  Tensor poisoned(DType dtype, const Shape& shape) const {
    return tensor(dtype, shape, Values(shape.elements(), NAN));
  }

 private:
  std::optional<Context> context_;
};

/// The message of the InvalidArgument that `action` throws.
template <class Action>
std::string refusal(const Action& action) {
  try {
    action();
  } catch (const InvalidArgument& error) {
    return error.what();
  }
  return "nothing was thrown";
}

}  // namespace mipgrad::testing

#define MIPGRAD_TEST_ON_BOTH_DEVICES(Suite)                                                    \
  INSTANTIATE_TEST_SUITE_P(, Suite,                                                            \
                           ::testing::Values(::mipgrad::Device::cpu, ::mipgrad::Device::cuda), \
                           [](const auto& instance) {                                          \
                             return instance.param == ::mipgrad::Device::cpu ? "cpu" : "cuda"; \
                           })
