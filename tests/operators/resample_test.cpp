// interpolate and avg_pool2d, against one dense float64 matrix per axis.
#include <numbers>

#include "operator_test.h"

namespace mipgrad::testing {
namespace {

using Matrix = std::vector<Values>;  // [output][input]

double keys(double distance, double a) {
  const double d = std::abs(distance);
  if (d < 1) return (a + 2) * d * d * d - (a + 3) * d * d + 1;
  return d < 2 ? a * d * d * d - 5 * a * d * d + 8 * a * d - 4 * a : 0;
}

double lanczos(double distance) {
  const auto sinc = [](double x) { return x == 0 ? 1 : std::sin(x) / x; };
  const double angle = std::numbers::pi * distance;
  return std::abs(distance) < 3 ? sinc(angle) * sinc(angle / 3) : 0;
}

Values interpolation_row(int in, int out, int o, const InterpolateOptions& options) {
  Values row(in);
  const double aligned = out > 1 ? (in - 1.0) / (out - 1) : 0;
  const double ratio = options.align_corners ? aligned : 1.0 * in / out;
  const bool cubic = options.mode == Interpolation::cubic;
  if (in == out) {
    row[o] = 1;
    return row;
  }
  if (options.mode == Interpolation::nearest || options.mode == Interpolation::nearest_exact) {
    const double centre = options.mode == Interpolation::nearest ? o : o + 0.5;
    const double x = centre * static_cast<float>(ratio) + (options.align_corners ? 0.5 : 0);
    row[std::min(static_cast<int>(static_cast<float>(x)), in - 1)] = 1;
  } else if (options.mode == Interpolation::area) {
    for (int i = 0; i < in; ++i) row[i] = (i + 1) * out > o * in && i * out < (o + 1) * in;
  } else {
    const bool shifted = !options.align_corners && (cubic || options.align_mode == 0);
    const double x = shifted || options.antialias ? (o + 0.5) * ratio - 0.5 : o * ratio;
    const double width = options.antialias ? std::max(ratio, 1.0) : 1;
    const int margin = options.antialias ? 0 : 3;
    for (int i = -margin; i < in + margin; ++i) {
      const double d = (i - x) / width;
      row[std::clamp(i, 0, in - 1)] += options.mode == Interpolation::lanczos ? lanczos(d)
                                       : cubic ? keys(d, options.antialias ? -0.5 : -0.75)
                                               : std::max(0.0, 1 - std::abs(d));
    }
  }
  const double total = dot(row, Values(in, 1));
  for (double& weight : row) weight /= total;
  return row;
}

Values pooling_row(int in, int o, int axis, const AvgPoolOptions& options) {
  Values row(in);
  const int pad = options.padding[axis], start = o * (*options.stride)[axis] - pad;
  int count = 0;
  for (int i = start; i < start + options.kernel_size[axis] && i < in + pad; ++i) {
    if (i >= 0 && i < in) row[i] = 1;
    count += options.count_include_pad || (i >= 0 && i < in);
  }
  if (options.divisor_override) count = axis == 0 ? *options.divisor_override : 1;
  for (double& weight : row) weight /= count;
  return row;
}

/// Applies a matrix, or its transpose, along each spatial axis.
Values multiply(const std::vector<Matrix>& matrices, Values values, Shape shape, bool transposed) {
  for (int axis = 2; axis < shape.rank(); ++axis) {
    const Matrix& matrix = matrices[axis - 2];
    const std::int64_t inner = shape.dense_strides()[axis], from = shape[axis];
    const auto to = static_cast<std::int64_t>(transposed ? matrix[0].size() : matrix.size());
    const std::int64_t outer = shape.elements() / (from * inner);
    Values result(outer * to * inner);
    for (std::int64_t t = 0; t < to; ++t) {
      for (std::int64_t f = 0; f < from; ++f) {
        const double weight = transposed ? matrix[f][t] : matrix[t][f];
        for (std::int64_t n = 0; weight != 0 && n < outer; ++n) {
          for (std::int64_t i = 0; i < inner; ++i) {
            result[(n * to + t) * inner + i] += weight * values[(n * from + f) * inner + i];
          }
        }
      }
    }
    values = std::move(result);
    shape[axis] = to;
  }
  return values;
}

class Resample : public OperatorTest {
 protected:
  /// `turn` chooses the type, the instruction set and whether the backward accumulates.
  template <class Row, class Forward, class Backward>
  void check(const Shape& in, const Shape& out, Layout layout, int turn, const Row& row,
             const Forward& forward, const Backward& backward) {
    const DType dtype = kTypes[turn % 4];
    SCOPED_TRACE(describe(in) + " to " + describe(out) + " in " + name_of(dtype) + ", layout " +
                 std::to_string(static_cast<int>(layout)) + ", turn " + std::to_string(turn));
    use_instruction_set(turn);
    std::vector<Matrix> matrices(in.rank() - 2);
    for (int axis = 2; axis < in.rank(); ++axis) {
      for (int o = 0; o < out[axis]; ++o) matrices[axis - 2].push_back(row(axis, o));
    }
    const Layout other = turn % 7 == 6 ? kLayouts[random_int(random, 0, 3)] : layout;
    const Values x = exact_values(random, in.elements()), g = exact_values(random, out.elements());
    const Placed output = place(dtype, out, other);
    forward(place(dtype, in, layout, x), output);
    expect_values(output, multiply(matrices, x, in, false), tolerance_of(dtype));

    const Write how = turn % 5 == 4 ? Write::accumulate : Write::overwrite;
    const Placed grad_input = place(dtype, in, layout, how);
    backward(place(dtype, out, other, g), grad_input, how);
    expect_values(grad_input, plus(multiply(matrices, g, out, true), held_by(how)),
                  tolerance_of(dtype));
  }

  void check(const Shape& in, const Shape& out, const InterpolateOptions& options, Layout layout,
             int turn) {
    SCOPED_TRACE("mode " + std::to_string(static_cast<int>(options.mode)));
    check(
        in, out, layout, turn,
        [&](int axis, int o) { return interpolation_row(in[axis], out[axis], o, options); },
        [&](const View& x, const View& y) { interpolate(context(), x, y, options); },
        [&](const View& g, const View& dx, Write how) {
          interpolate_backward(context(), g, dx, options, how);
        });
  }

  void check(const Shape& in, const AvgPoolOptions& options, Layout layout, int turn) {
    check(
        in, avg_pool2d_shape(in, options), layout, turn,
        [&](int axis, int o) { return pooling_row(in[axis], o, axis - 2, options); },
        [&](const View& x, const View& y) { avg_pool2d(context(), x, y, options); },
        [&](const View& g, const View& dx, Write how) {
          avg_pool2d_backward(context(), g, dx, options, how);
        });
  }

  Values resized(DType dtype, const Shape& in, const Values& values, const Shape& out,
                 const InterpolateOptions& options, bool backward = false) {
    const Tensor source = tensor(dtype, in, values), result = poisoned(dtype, out);
    backward ? interpolate_backward(context(), source, result, options)
             : interpolate(context(), source, result, options);
    return read(result);
  }

  std::mt19937 random{3};
};
MIPGRAD_TEST_ON_BOTH_DEVICES(Resample);

TEST_P(Resample, RandomInterpolationsMatchTheReference) {
  for (int turn = 0; turn < 300; ++turn) {
    const int axes = random_int(random, 1, 3), longest = axes == 1 ? 300 : axes == 2 ? 60 : 16;
    Shape in{random_int(random, 1, 2), random_int(random, 1, 9)}, out = in;
    for (int axis = 0; axis < axes; ++axis) {
      for (Shape* shape : {&in, &out}) {
        shape->push_back(random_int(random, 1, random_int(random, 0, 4) == 0 ? 2 : longest));
      }
    }
    InterpolateOptions options{.mode = static_cast<Interpolation>(random_int(random, 0, 4))};
    const bool filters = options.mode >= Interpolation::linear;
    options.antialias = filters && random_int(random, 0, 2) == 0;
    options.align_corners =
        (filters || options.mode == Interpolation::nearest) && random_int(random, 0, 2) == 0;
    options.align_mode = !options.antialias && random_int(random, 0, 2) == 0;
    check(in, out, options, kLayouts[random_int(random, 0, 3)], turn);
  }
}

TEST_P(Resample, RandomLanczosInterpolationsMatchTheReference) {
  for (int turn = 0; turn < 90; ++turn) {
    const int axes = 1 + turn % 3, longest = axes == 1 ? 300 : axes == 2 ? 60 : 16;
    Shape in{random_int(random, 1, 2), random_int(random, 1, 9)}, out = in;
    for (int axis = 0; axis < axes; ++axis) {
      for (Shape* shape : {&in, &out}) {
        shape->push_back(random_int(random, 1, random_int(random, 0, 4) == 0 ? 2 : longest));
      }
    }
    check(in, out, {.mode = Interpolation::lanczos, .antialias = true},
          kLayouts[random_int(random, 0, 3)], turn);
  }
}

// Several tiles along each axis, aligned or not, in chunks of channels, and with long windows.
TEST_P(Resample, EverySchedulingMatchesTheReference) {
  const InterpolateOptions linear{.mode = Interpolation::linear};
  const InterpolateOptions cubic{.mode = Interpolation::cubic};
  const InterpolateOptions smooth{.mode = Interpolation::cubic, .antialias = true};
  const InterpolateOptions sharp{.mode = Interpolation::lanczos, .antialias = true};
  const std::tuple<Shape, Shape, InterpolateOptions> cases[] = {
      {{1, 2, 36, 280}, {1, 2, 72, 560}, linear},
      {{1, 3, 21, 200}, {1, 3, 42, 400}, cubic},
      {{1, 3, 19, 183}, {1, 3, 45, 371}, cubic},
      {{1, 64, 9, 20}, {1, 64, 18, 40}, {}},
      {{1, 76, 7, 18}, {1, 76, 14, 36}, linear},
      {{2, 37, 6, 19}, {2, 37, 11, 41}, linear},
      {{1, 3, 52, 720}, {1, 3, 13, 180}, smooth},
      {{1, 32, 40, 72}, {1, 32, 5, 9}, smooth},
      {{1, 2, 12, 300}, {1, 2, 40, 100}, cubic},
      {{1, 4, 5, 12, 20}, {1, 4, 10, 24, 40}, linear},
      {{2, 2, 3, 4}, {2, 2, 130, 200}, linear},
      {{1, 8, 5, 3}, {1, 8, 170, 140}, linear},
      {{1, 3, 300, 24}, {1, 3, 7, 12}, smooth},
      {{1, 3, 30, 2}, {1, 3, 61, 150}, cubic},
      {{1, 2, 50, 45, 48}, {1, 2, 1, 1, 1}, {.mode = Interpolation::area}},
      {{1, 2, 90, 200}, {1, 2, 7, 9}, linear},
      {{1, 2, 6, 7, 8}, {1, 2, 9, 10, 12}, cubic},
      {{1, 70, 8, 8}, {1, 70, 16, 16}, linear},
      {{1, 1, 70, 1200}, {1, 1, 35, 600}, {.mode = Interpolation::area}},
      {{3, 5, 400}, {3, 5, 1100}, {.mode = Interpolation::linear, .align_corners = true}},
      {{1, 3, 21, 200}, {1, 3, 42, 400}, sharp},
      {{1, 40, 9, 20}, {1, 40, 31, 47}, sharp},
      {{1, 3, 52, 720}, {1, 3, 13, 180}, sharp}};
  int turn = 0;
  for (const auto& [in, out, options] : cases) {
    for (const Layout layout : kLayouts) check(in, out, options, layout, turn++);
    ++turn;
  }
}

TEST_P(Resample, RandomAveragePoolsMatchTheReference) {
  for (int turn = 0; turn < 120; ++turn) {
    Shape in{random_int(random, 1, 2), random_int(random, 1, 8)};
    AvgPoolOptions options{.stride = std::array{random_int(random, 1, 4), random_int(random, 1, 4)},
                           .ceil_mode = random_int(random, 0, 1) == 1,
                           .count_include_pad = random_int(random, 0, 1) == 1};
    for (int axis = 0; axis < 2; ++axis) {
      const int kernel = options.kernel_size[axis] = random_int(random, 1, turn % 9 == 0 ? 50 : 5);
      options.padding[axis] = random_int(random, 0, kernel / 2);
      in.push_back(std::max(1, kernel - 2 * options.padding[axis]) + random_int(random, 0, 50));
    }
    if (random_int(random, 0, 3) == 0) options.divisor_override = turn % 2 == 0 ? 7 : -3;
    check(in, options, kLayouts[random_int(random, 0, 3)], turn);
  }
}

TEST_P(Resample, InfinityStaysInItsOwnWindow) {
  const Shape in{1, 1, 32, 32}, out{1, 1, 16, 16};
  Values values(in.elements(), 1), expected(out.elements(), 1);
  values[10 * 32 + 7] = expected[5 * 16 + 3] = INFINITY;
  EXPECT_EQ(resized(DType::float16, in, values, out, {.mode = Interpolation::area}), expected);
}

TEST_P(Resample, GivesTheRightResultsWhereOtherToolsFailed) {
  const InterpolateOptions barely{.mode = Interpolation::nearest_exact, .scale_factors = {1.00001}};
  EXPECT_EQ(
      resized(DType::float32, {1, 1, 2}, {1, 2}, interpolate_shape({1, 1, 2}, barely), barely),
      (Values{1, 2}));
  Values top_left(16);
  top_left[0] = 1;
  EXPECT_EQ(resized(DType::float32, {1, 1, 1, 1}, {1}, {1, 1, 4, 4},
                    {.scale_factors = {0.25, 0.25}}, true),
            top_left);
  EXPECT_EQ(resized(DType::float16, {1, 1, 128, 128}, Values(128 * 128, 1), {1, 1, 1, 1},
                    {.mode = Interpolation::cubic}, true),
            Values{16384});
}

TEST_P(Resample, BackwardRepeatsBitForBitOnAnyThreadCount) {
  const Shape in{2, 3, 70, 90}, out{2, 3, 190, 260};
  const Tensor g = tensor(DType::float32, out, random_values(random, out.elements()));
  const Tensor a = poisoned(DType::float32, in), b = poisoned(DType::float32, in);
  interpolate_backward(context(), g, a, {.mode = Interpolation::cubic});
  interpolate_backward(context().is_cuda() ? context() : Context::cpu(1), g, b,
                       {.mode = Interpolation::cubic});
  EXPECT_EQ(read(a), read(b));
}

TEST_P(Resample, TakesEmptyTensorsAndNamesBadArguments) {
  const auto floats = [&](const Shape& shape) { return Tensor(context(), DType::float32, shape); };
  interpolate(context(), floats({0, 3, 4}), floats({0, 3, 8}));
  avg_pool2d(context(), floats({0, 3, 4, 4}), floats({0, 3, 2, 2}), {.kernel_size = {2, 2}});
  EXPECT_EQ(resized(DType::float32, {1, 1, 0}, {}, {1, 1, 2}, {.mode = Interpolation::area}, true),
            (Values{0, 0}));

  const Tensor x = floats({1, 3, 4, 4});
  EXPECT_EQ(refusal([&] {
              interpolate(context(), x, floats({1, 2, 8, 8}));
            }),
            "interpolate: output: expected the rank, batch and channels of (1, 3, 4, 4), got "
            "(1, 2, 8, 8)");
  EXPECT_EQ(refusal([&] {
              interpolate(context(), x, x, {.scale_factors = {2, 2}});
            }),
            "interpolate: output: expected shape (1, 3, 8, 8), got (1, 3, 4, 4)");
  EXPECT_EQ(
      refusal([&] {
        interpolate_shape({1, 3, 4}, {.scale_factors = {0.1}});
      }),
      "interpolate: scale_factors: expected a factor that takes size 4 to 1 to 2^29, got 0.1");
  EXPECT_EQ(refusal([&] { interpolate(context(), x, x, {.antialias = true}); }),
            "interpolate: antialias: expected false unless the mode is linear, cubic or lanczos, "
            "got true");
  EXPECT_EQ(refusal([&] { interpolate(context(), x, x, {.mode = Interpolation::lanczos}); }),
            "interpolate: antialias: expected true when the mode is lanczos, got false");
  EXPECT_EQ(refusal([&] {
              interpolate(context(), x, x, {Interpolation::lanczos, true, true});
            }),
            "interpolate: align_corners: expected false unless the mode is nearest, linear or "
            "cubic, got true");
  EXPECT_EQ(refusal([&] {
              avg_pool2d(context(), x, x, {{1, 1}, {}, {0, 0}, false, true, 0});
            }),
            "avg_pool2d: divisor_override: expected a number other than 0, got 0");
}

}  // namespace
}  // namespace mipgrad::testing
