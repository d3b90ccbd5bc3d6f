#include "operator_test.h"

namespace mipgrad::testing {
namespace {

using Indices = std::vector<std::int64_t>;

Indices reference_winners(const Values& x, const Shape& in, const Shape& out,
                          const MaxPoolOptions& options) {
  Indices winners;
  for (std::int64_t o = 0; o < out.elements(); ++o) {
    const double* plane = &x[o / (out[2] * out[3]) * in[2] * in[3]];
    std::int64_t winner = -1;
    for (int j = 0; j < options.kernel_size[0]; ++j) {
      for (int i = 0; i < options.kernel_size[1]; ++i) {
        const auto position = [&](int axis, std::int64_t output, int tap) {
          return output * (*options.stride)[axis] - options.padding[axis] +
                 tap * options.dilation[axis];
        };
        const std::int64_t y = position(0, o / out[3] % out[2], j),
                           column = position(1, o % out[3], i);
        if (y < 0 || y >= in[2] || column < 0 || column >= in[3]) continue;
        const std::int64_t index = y * in[3] + column;
        if (winner < 0 || plane[index] > plane[winner] || std::isnan(plane[index])) winner = index;
      }
    }
    winners.push_back(winner);
  }
  return winners;
}

class MaxPool : public OperatorTest {
 protected:
  Indices read_indices(const Placed& indices) const {
    Indices all(indices.memory.view().elements()), ordered;
    context().download(all.data(), indices.memory.view().data, 8 * all.size());
    const Shape dense = indices.shape.dense_strides();
    for (std::int64_t i = 0; i < indices.elements(); ++i) {
      std::int64_t at = indices.as<std::int64_t>() - indices.memory.view().as<std::int64_t>();
      for (int axis = 0; axis < indices.rank(); ++axis) {
        at += i / dense[axis] % indices.shape[axis] * indices.strides[axis];
      }
      ordered.push_back(all[at]);
    }
    return ordered;
  }

  void check(const Shape& in, const MaxPoolOptions& options, Layout layout, int turn) {
    const DType dtype = kTypes[turn % 4];
    SCOPED_TRACE(describe(in) + ", turn " + std::to_string(turn));
    use_instruction_set(turn);
    const Shape out = max_pool2d_shape(in, options);
    Values x(in.elements());  // Few distinct values, for many ties.
    for (double& value : x) {
      const int draw = random_int(random, 0, 40);
      value = draw == 0 ? NAN : draw < (turn % 6 == 0 ? 38 : 3) ? -INFINITY : draw % 5 - 2.0;
    }
    const Values g = exact_values(random, out.elements());
    const Write how = turn % 5 == 4 ? Write::accumulate : Write::overwrite;
    const Layout other = turn % 7 == 6 ? kLayouts[random_int(random, 0, 3)] : layout;
    const Placed input = place(dtype, in, layout, x), grad_input = place(dtype, in, layout, how);
    const Placed output = place(dtype, out, other), indices = place(DType::int64, out, other);
    const Placed alone = place(dtype, out, other);
    max_pool2d(context(), input, output, options, indices);
    max_pool2d(context(), input, alone, options);
    max_pool2d_backward(context(), place(dtype, out, other, g), indices, grad_input, options, how);

    const Indices winners = reference_winners(x, in, out, options);
    ASSERT_TRUE(read_indices(indices) == winners);
    const Values y = read(output), y_alone = read(alone);
    Values dx(in.elements(), held_by(how));
    for (std::size_t o = 0; o < winners.size(); ++o) {
      const std::size_t i = o / (out[2] * out[3]) * in[2] * in[3] + winners[o];
      const double best = winners[o] < 0 ? -INFINITY : x[i];
      for (const double actual : {y[o], y_alone[o]}) {
        ASSERT_TRUE(actual == best || (std::isnan(actual) && std::isnan(best))) << o;
      }
      if (winners[o] >= 0) dx[i] += g[o];
    }
    expect_values(grad_input, dx, tolerance_of(dtype));

    const Placed again = place(dtype, in, layout, how);
    Placed low_bits = place(DType::float16, out, other);
    low_bits.dtype = DType::uint16;
    if (options.dilation[0] > in[2] || options.dilation[1] > in[3] ||
        (options.kernel_size[0] * options.dilation[0] + 2) * in[3] > 1 << 16) {
      ASSERT_THROW(max_pool2d(context(), input, output, options, low_bits), InvalidArgument);
      return;
    }
    max_pool2d(context(), input, output, options, low_bits);
    max_pool2d_backward(context(), place(dtype, out, other, g), low_bits, again, options, how);
    expect_values(again, dx, tolerance_of(dtype));
  }

  std::mt19937 random{5};
};
MIPGRAD_TEST_ON_BOTH_DEVICES(MaxPool);

TEST_P(MaxPool, RandomOptionsMatchTheReference) {
  for (int turn = 0; turn < 300; ++turn) {
    Shape in{random_int(random, 1, 2), random_int(random, 1, 6)};
    MaxPoolOptions options{.stride = std::array{random_int(random, 1, 4), random_int(random, 1, 4)},
                           .ceil_mode = random_int(random, 0, 1) == 1};
    for (int axis = 0; axis < 2; ++axis) {
      const int kernel = options.kernel_size[axis] = random_int(random, 1, turn % 2 == 0 ? 3 : 6);
      const int dilation = options.dilation[axis] = std::max(1, random_int(random, -2, 4));
      options.padding[axis] = random_int(random, 0, kernel / 2);
      const int least = std::max(1, (kernel - 1) * dilation + 1 - 2 * options.padding[axis]);
      in.push_back(least + std::max(0, random_int(random, -6, 24)));
    }
    check(in, options, kLayouts[random_int(random, 0, 3)], turn);
  }
}

TEST_P(MaxPool, LargeImagesMatchTheReference) {
  int turn = 0;
  for (const Layout layout : {Layout::first, Layout::last}) {
    check({1, 1, 60, 2100}, {{3, 3}, {{2, 2}}, {1, 1}}, layout, turn++);
    check({1, 70, 30, 36}, {{3, 3}, {{2, 2}}, {1, 1}}, layout, turn++);
    check({1, 4, 50, 300}, {{3, 3}, {{1, 1}}, {1, 1}, {2, 2}}, layout, turn++);
    check({1, 2, 77, 1000}, {{3, 2}, {{3, 1}}, {1, 0}, {3, 5}, true}, layout, turn++);
    check({1, 1, 16, 13107}, {{3, 3}, {{1, 4}}, {1, 1}}, layout, turn++);
    check({1, 1, 4, 13108}, {{3, 3}, {{1, 4}}, {1, 1}}, layout, turn++);
  }
}

// A GPU's thread takes a stack of such windows, or of the inputs under them.
TEST_P(MaxPool, TallImagesWithSmallWindowsMatchTheReference) {
  for (int turn = 0; turn < 96; ++turn) {
    const int stride = random_int(random, 1, 2),
              dilation = stride == 1 ? random_int(random, 1, 3) : 1;
    const MaxPoolOptions options{{random_int(random, 2, 3), random_int(random, 2, 3)},
                                 {{stride, random_int(random, stride, 2)}},
                                 {random_int(random, 0, 1), random_int(random, 0, 1)},
                                 {dilation, random_int(random, 1, dilation)},
                                 random_int(random, 0, 1) == 1};
    check({1, 2, random_int(random, 8 * dilation, 60), random_int(random, 7, 12)}, options,
          kLayouts[random_int(random, 0, 3)], turn);
  }
}

TEST_P(MaxPool, TakesUnbatchedAndEmptyInput) {
  const Tensor output = poisoned(DType::float32, {2, 1, 1});
  max_pool2d(context(), tensor(DType::float32, {2, 1, 2}, {1, 4, 3, 2}), output, {{1, 2}});
  EXPECT_EQ(read(output), (Values{4, 3}));
  max_pool2d(context(), Tensor(context(), DType::float32, {0, 3, 4, 4}),
             Tensor(context(), DType::float32, {0, 3, 2, 2}), {{2, 2}});
}

TEST(MaxPoolShape, NoWindowStartsBeyondTheInput) {
  EXPECT_EQ(
      max_pool2d_shape({1, 6, 7}, {.kernel_size = {1, 1}, .stride = {{2, 2}}, .ceil_mode = true}),
      (Shape{1, 3, 4}));
}

TEST(MaxPoolShape, NamesBadArguments) {
  const auto refused = [](const Shape& input, const MaxPoolOptions& options) {
    return refusal([&] { max_pool2d_shape(input, options); });
  };
  EXPECT_EQ(refused({4, 4}, {{2, 2}}),
            "max_pool2d: input: expected (N, C, H, W) or (C, H, W), got (4, 4)");
  EXPECT_EQ(refused({1, 4, 4}, {{3, 3}, {}, {2, 0}}),
            "max_pool2d: padding: expected 0 to 1, got 2");
  EXPECT_EQ(refused({1, 4, 4}, {{2, 5}}),
            "max_pool2d: kernel_size: expected a window no longer than 4 for the input's width of "
            "4, got 5");
}

}  // namespace
}  // namespace mipgrad::testing
