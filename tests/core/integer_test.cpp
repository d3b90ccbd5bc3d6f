// int32 is as wide as float32, so only the checks keep its bits from being read as numbers.
#include <mipgrad/derivatives.h>
#include <mipgrad/mipgrad.h>

#include <functional>

#include "support/device_test.h"

namespace mipgrad::testing {
namespace {

using Views = const std::vector<View>&;

class IntegerTest : public DeviceTest {
 protected:
  /// The call works on float32 views of these shapes. It refuses int32 in each place, and in all.
  void expect_refused(const std::vector<Shape>& shapes, const std::function<void(Views)>& call) {
    std::vector<Tensor> tensors;
    tensors.reserve(shapes.size());
    for (const Shape& shape : shapes) {
      tensors.push_back(tensor(DType::float32, shape, Values(shape.elements(), 0.5)));
    }
    const std::vector<View> floats(tensors.begin(), tensors.end());
    EXPECT_NO_THROW(call(floats));
    std::vector<View> all = floats;
    for (std::size_t i = 0; i < floats.size(); ++i) {
      std::vector<View> one = floats;
      one[i].dtype = all[i].dtype = DType::int32;
      const std::string message = refusal([&] { call(one); });
      EXPECT_TRUE(message.ends_with("got int32")) << "view " << i << ": " << message;
    }
    const std::string message = refusal([&] { call(all); });
    EXPECT_TRUE(message.ends_with("got int32")) << message;
  }

  const Shape fine{1, 4, 4, 4}, coarse{1, 2, 2, 4}, pooled{1, 4, 2, 2};
  const Shape uv{1, 2, 2, 2}, jacobian{1, 2, 2, 2, 2}, bias{1, 2, 2};
};

TEST_P(IntegerTest, TheSamplerRefusesThem) {
  expect_refused({fine, uv, jacobian, bias, coarse}, [&](Views v) {
    sample(context(), v[0], {v[1], v[2], v[3]}, v[4]);
  });
  expect_refused({fine, uv, jacobian, bias, coarse, fine, uv, jacobian, bias}, [&](Views v) {
    sample_backward(context(), v[0], {v[1], v[2], v[3]}, v[4],
                    {std::span(v).subspan(5, 1), v[6], v[7], v[8]});
  });
  expect_refused({fine, uv, uv, coarse}, [&](Views v) {
    const SampleDirection direction{v[2]};
    sample_derivative(context(), v[0], {v[1]}, {&direction, 1}, v[3]);
  });
}

TEST_P(IntegerTest, ThePyramidRefusesThem) {
  expect_refused({fine, coarse},
                 [&](Views v) { build_pyramid(context(), v[0], std::span(v).last(1)); });
  expect_refused({fine, coarse, fine},
                 [&](Views v) { build_pyramid_backward(context(), std::span(v).first(2), v[2]); });
}

TEST_P(IntegerTest, GridSampleRefusesThem) {
  expect_refused({fine, uv, pooled}, [&](Views v) { grid_sample(context(), v[0], v[1], v[2]); });
  expect_refused({fine, uv, pooled, fine, uv}, [&](Views v) {
    grid_sample_backward(context(), v[0], v[1], v[2], {v[3], v[4]});
  });
  expect_refused({fine, uv, uv, pooled}, [&](Views v) {
    const ConstView direction = v[2];
    grid_sample_derivative(context(), v[0], v[1], {&direction, 1}, v[3]);
  });
}

TEST_P(IntegerTest, ResizingAndPoolingRefuseThem) {
  expect_refused({fine, pooled}, [&](Views v) { interpolate(context(), v[0], v[1]); });
  expect_refused({pooled, fine}, [&](Views v) { interpolate_backward(context(), v[0], v[1]); });
  const AvgPoolOptions mean{.kernel_size = {2, 2}};
  expect_refused({fine, pooled}, [&](Views v) { avg_pool2d(context(), v[0], v[1], mean); });
  expect_refused({pooled, fine},
                 [&](Views v) { avg_pool2d_backward(context(), v[0], v[1], mean); });
  const MaxPoolOptions most{.kernel_size = {2, 2}};
  const Tensor indices(context(), DType::int64, pooled);
  expect_refused({fine, pooled},
                 [&](Views v) { max_pool2d(context(), v[0], v[1], most, indices); });
  expect_refused({pooled, fine},
                 [&](Views v) { max_pool2d_backward(context(), v[0], indices, v[1], most); });
}

MIPGRAD_TEST_ON_BOTH_DEVICES(IntegerTest);

}  // namespace
}  // namespace mipgrad::testing
