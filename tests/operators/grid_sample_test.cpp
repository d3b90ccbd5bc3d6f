#include "operator_test.h"

namespace mipgrad::testing {
namespace {

using Taps = std::vector<std::pair<std::int64_t, double>>;

double folded(double x, int size, bool aligned) {
  const double low = aligned ? 0 : -0.5, high = size - 1 - low;
  if (low == high) return 0;
  while (x < low || x > high) x = x < low ? 2 * low - x : 2 * high - x;
  return x;
}

Taps reference_taps(double coordinate, int size, const GridSampleOptions& options) {
  const double unit = (coordinate + 1) / 2;
  const double x = options.align_corners ? unit * (size - 1) : unit * size - 0.5;
  Taps taps;
  const int left = static_cast<int>(std::floor(x));
  for (int i = left - 1; i <= left + 2; ++i) {
    const double d = std::abs(i - x);
    const double cubic =
        d < 1 ? 1.25 * d * d * d - 2.25 * d * d + 1 : -0.75 * d * d * d + 3.75 * d * d - 6 * d + 3;
    const double weight = options.filter == Filter::bicubic    ? cubic
                          : options.filter == Filter::bilinear ? std::max(0.0, 1 - d)
                                                               : d < 0.5;
    int index = i;
    if (options.wrap == Wrap::repeat) index = (i % size + size) % size;
    if (options.wrap == Wrap::border) index = std::clamp(i, 0, size - 1);
    if (options.wrap == Wrap::reflection) index = folded(i, size, options.align_corners);
    if (weight != 0 && index >= 0 && index < size) taps.emplace_back(index, weight);
  }
  return taps;
}

/// The texels of one plane that a point reads.
Taps reference_taps(const double* point, const Shape& in, const GridSampleOptions& options) {
  Taps taps{{0, 1}};
  for (int axis = 2; axis < in.rank(); ++axis) {
    Taps longer;
    for (const auto& [i, w] : reference_taps(point[in.rank() - 1 - axis], in[axis], options)) {
      for (const auto& [index, weight] : taps)
        longer.emplace_back(index * in[axis] + i, weight * w);
    }
    taps = std::move(longer);
  }
  return taps;
}

struct Results {
  Values output, grad_input, grad_grid;
};

/// The grid's gradient is by central differences.
Results reference(const Values& x, const Shape& in, Values grid, const Values& g, const Shape& out,
                  const GridSampleOptions& options) {
  Results results{Values(g.size()), Values(x.size()), Values(grid.size())};
  const std::int64_t texels = in.dense_strides()[1], points = out.dense_strides()[1];
  const int axes = in.rank() - 2;
  for (std::int64_t p = 0; p < in[0] * points; ++p) {
    const auto for_each_product = [&](const auto& visit) {
      for (const auto& [index, weight] : reference_taps(&grid[p * axes], in, options)) {
        for (std::int64_t plane = p / points * in[1]; plane < (p / points + 1) * in[1]; ++plane) {
          visit(plane * texels + index, plane * points + p % points, weight);
        }
      }
    };
    for_each_product([&](std::int64_t i, std::int64_t o, double weight) {
      results.output[o] += weight * x[i];
      results.grad_input[i] += weight * g[o];
    });
    for (std::int64_t k = p * axes; k < (p + 1) * axes; ++k) {
      const double centre = grid[k];
      for (const double step : {-0x1p-24, 0x1p-24}) {
        grid[k] = centre + step;
        for_each_product([&](std::int64_t i, std::int64_t o, double weight) {
          results.grad_grid[k] += weight * x[i] * g[o] / (2 * step);
        });
      }
      grid[k] = centre;
    }
  }
  return results;
}

class GridSample : public OperatorTest {
 protected:
  /// A smooth warp that overshoots the edges, or else random points. Every type holds these
  /// coordinates, and with sides under 64 none is on a texel's centre or edge.
  Values make_grid(const Shape& shape, bool smooth) {
    Values grid(shape.elements());
    const Shape strides = shape.dense_strides();
    for (std::int64_t k = 0; k < shape.elements(); ++k) {
      const int axis = shape.rank() - 2 - static_cast<int>(k % shape[-1]);
      const double along = (k / strides[axis] % shape[axis] + 0.5) / shape[axis];
      const double value = smooth ? 2.2 * along - 1.1 + 0.05 * std::sin(0.01 * k)
                                  : random_int(random, -190, 190) / 100.0;
      grid[k] = (2 * std::floor(value * 64) + 1) / 128;
    }
    return grid;
  }

  void check(const Shape& in, const Shape& grid_shape, const GridSampleOptions& options,
             Layout layout, bool smooth, int turn) {
    const DType dtype = kTypes[turn % 4];
    SCOPED_TRACE(describe(in) + " at " + describe(grid_shape) + ", turn " + std::to_string(turn));
    use_instruction_set(turn);
    const auto either_type = [&] { return random() % 2 == 0 ? dtype : arithmetic_dtype(dtype); };
    const auto any_layout = [&](Layout usual) {
      return random() % 6 == 0 ? kLayouts[random() % 4] : usual;
    };
    const Shape out = grid_sample_shape(in, grid_shape);
    const Values x = exact_values(random, in.elements()), g = exact_values(random, out.elements());
    const Values points = make_grid(grid_shape, smooth);
    const Results expected = reference(x, in, points, g, out, options);

    const Placed input = place(dtype, in, layout, x),
                 output = place(dtype, out, any_layout(layout));
    const Placed grid = place(either_type(), grid_shape, any_layout(Layout::first), points);
    grid_sample(context(), input, grid, output, options);
    expect_values(output, expected.output, tolerance_of(dtype));

    GridSampleGradients wanted{.write = turn % 5 == 4 ? Write::accumulate : Write::overwrite};
    const Placed grad_input = place(either_type(), in, any_layout(layout), wanted.write);
    const Placed grad_grid = place(grid.dtype, grid_shape, any_layout(Layout::first), wanted.write);
    if (turn % 11 != 9) wanted.input = grad_input;
    if (turn % 11 != 10) wanted.grid = grad_grid;
    grid_sample_backward(context(), input, grid, place(dtype, out, any_layout(layout), g), wanted,
                         options);
    if (wanted.input) {
      expect_values(grad_input, plus(expected.grad_input, held_by(wanted.write)),
                    tolerance_of(grad_input.dtype));
    }
    if (wanted.grid) {
      expect_values(grad_grid, plus(expected.grad_grid, held_by(wanted.write)),
                    std::max(tolerance_of(grad_grid.dtype), 1e-6));
    }
  }

  double sample_one(const Shape& in, const Values& x, const Values& point,
                    const GridSampleOptions& options) {
    const Tensor input = tensor(DType::float32, in, x),
                 output = poisoned(DType::float32, {1, 1, 1, 1});
    const Tensor grid = tensor(DType::float32, {1, 1, 1, 2}, point);
    grid_sample(context(), input, grid, output, options);
    const Tensor grad_input = poisoned(DType::float32, in);
    grid_sample_backward(context(), input, grid, tensor(DType::float32, {1, 1, 1, 1}, {1}),
                         {.input = grad_input}, options);
    EXPECT_NEAR(dot(read(grad_input), x), read(output)[0], 1e-5);
    return read(output)[0];
  }

  std::mt19937 random{7};
};
MIPGRAD_TEST_ON_BOTH_DEVICES(GridSample);

TEST_P(GridSample, RandomOptionsMatchTheReference) {
  constexpr int kChannels[] = {1, 2, 3, 4, 5, 8, 16, 36};
  for (int turn = 0; turn < 300; ++turn) {
    const int axes = random_int(random, 2, 3);
    Shape in{random_int(random, 1, 3), kChannels[random() % 8]}, grid{in[0]};
    for (int axis = 0; axis < axes; ++axis) {
      in.push_back(random_int(random, 1, axes == 2 ? 12 : 6));
      grid.push_back(random_int(random, 1, axes == 2 ? 10 : 5));
    }
    grid.push_back(axes);
    const GridSampleOptions options{static_cast<Filter>(random_int(random, 0, axes == 2 ? 2 : 1)),
                                    static_cast<Wrap>(random() % 4), random() % 2 == 0};
    check(in, grid, options, kLayouts[random() % 4], false, turn);
  }
}

// Smooth grids are summed in shared memory, and scattered ones over a large input are not.
TEST_P(GridSample, EverySchedulingMatchesTheReference) {
  const std::tuple<Shape, Shape, Filter> cases[] = {
      {{1, 3, 45, 61}, {1, 37, 150, 2}, Filter::bilinear},
      {{1, 4, 45, 61}, {1, 20, 70, 2}, Filter::bicubic},
      {{1, 136, 9, 11}, {1, 7, 21, 2}, Filter::bilinear},
      {{2, 7, 41, 43}, {2, 700, 1, 2}, Filter::nearest},
      {{1, 8, 13, 15, 19}, {1, 9, 10, 23, 3}, Filter::bilinear}};
  int turn = 0;
  for (const auto& [in, grid, filter] : cases) {
    for (const Layout layout : {Layout::first, Layout::last}) {
      check(in, grid, {filter, Wrap::zeros}, layout, true, turn++);
      check(in, grid, {filter, Wrap::reflection}, layout, false, turn++);
    }
    ++turn;
  }
}

// A GPU's boxes reach past the input, move whole quads where rows allow, and may lack room for the
// last rows of a tile.
TEST_P(GridSample, BoxesMatchTheReferenceUnderEveryWrap) {
  const std::tuple<Shape, Shape, Filter> cases[] = {
      {{1, 3, 22, 36}, {1, 27, 41, 2}, Filter::bilinear},
      {{2, 5, 12, 20}, {2, 13, 70, 2}, Filter::bilinear},
      {{1, 3, 18, 28}, {1, 21, 35, 2}, Filter::bicubic},
      {{1, 20, 10, 12}, {1, 9, 11, 2}, Filter::bicubic},
      {{1, 2, 30, 44}, {1, 9, 19, 2}, Filter::bilinear},
      {{1, 1, 1, 8}, {1, 9, 19, 2}, Filter::bilinear},
      {{1, 3, 6, 7, 12}, {1, 7, 9, 13, 3}, Filter::bilinear}};
  int turn = 0;
  for (const auto& [in, grid, filter] : cases) {
    for (const Layout layout : {Layout::first, Layout::last}) {
      for (const Wrap wrap : {Wrap::zeros, Wrap::border, Wrap::reflection, Wrap::repeat}) {
        check(in, grid, {filter, wrap, turn / 4 % 3 == 0}, layout, true, turn);
        check(in, grid, {filter, wrap, turn / 4 % 3 == 1}, layout, true, turn + 1);
        turn += 3;
      }
    }
  }
}

TEST_P(GridSample, GivesTheRightResultsWhereOtherToolsFailed) {
  const Values nine{9, 8, 7, 6, 5, 4, 3, 2, 1};
  for (const Filter filter : {Filter::nearest, Filter::bilinear, Filter::bicubic}) {
    EXPECT_EQ(sample_one({1, 1, 3, 3}, nine, {INFINITY, 0}, {filter, Wrap::zeros}), 0);
    EXPECT_EQ(sample_one({1, 1, 3, 3}, nine, {INFINITY, 0}, {filter, Wrap::border}), 4);
    for (const Wrap wrap : {Wrap::reflection, Wrap::repeat}) {
      EXPECT_TRUE(
          std::isfinite(sample_one({1, 1, 3, 3}, nine, {INFINITY, -INFINITY}, {filter, wrap})));
    }
  }
  EXPECT_EQ(sample_one({1, 1, 480, 640}, Values(480 * 640, 1), {-1e7, 7e7}, {}), 0);
  EXPECT_EQ(sample_one({1, 1, 1, 2}, {10, 20}, {0, 0}, {Filter::nearest, Wrap::zeros, true}), 10);
}

// A GPU sums in fixed point, which must lose neither tiny gradients beside huge ones nor infinity.
TEST_P(GridSample, KeepsGradientsOfEveryMagnitude) {
  const Shape shape{1, 2, 32, 32};
  Values points, g(shape.elements());
  for (int i = 0; i < 32 * 32; ++i) {
    const int row = i / 32, column = i % 32;
    points.insert(points.end(), {(column + 0.5) / 16 - 1, (row + 0.5) / 16 - 1});
  }
  const Tensor grid = tensor(DType::float32, {1, 32, 32, 2}, points);
  const Tensor input = poisoned(DType::float32, shape),
               grad_input = poisoned(DType::float32, shape);
  for (const auto& [low, high] : {std::pair{-120, 120}, {-125, -115}, {110, 126}, {-8, 8}}) {
    for (double& value : g) value = std::ldexp(1.2345, random_int(random, low, high));
    g[5] = INFINITY;
    grid_sample_backward(context(), input, grid, tensor(DType::float32, shape, g), {grad_input},
                         {Filter::nearest});
    const Values sums = read(grad_input);
    for (std::size_t i = 0; i < g.size(); ++i) {
      ASSERT_TRUE(sums[i] == g[i] || std::abs(sums[i] / g[i] - 1) < 1e-3) << i << " of " << low;
    }
  }
}

TEST_P(GridSample, NoPointsGiveAGradientOfZero) {
  const Tensor input = tensor(DType::float32, {1, 1, 1, 2}, {1, 2});
  const Tensor grid(context(), DType::float32, {1, 0, 5, 2});
  const Tensor output(context(), DType::float32, {1, 1, 0, 5});
  const Tensor grad_input = poisoned(DType::float32, {1, 1, 1, 2});
  grid_sample(context(), input, grid, output);
  grid_sample_backward(context(), input, grid, output, {grad_input, grid});
  EXPECT_EQ(read(grad_input), (Values{0, 0}));
}

TEST_P(GridSample, NamesBadArguments) {
  const Tensor volume(context(), DType::float32, {1, 1, 2, 2, 2});
  const Tensor grid(context(), DType::float32, {1, 2, 2, 2, 3});
  EXPECT_EQ(refusal([&] { grid_sample(context(), volume, volume, volume); }),
            "grid_sample: grid: expected shape (1, d, h, w, 3), got (1, 1, 2, 2, 2)");
  EXPECT_EQ(refusal([&] { grid_sample(context(), volume, grid, volume, {Filter::bicubic}); }),
            "grid_sample: filter: expected nearest or bilinear for a 3-D input, got bicubic");
}

TEST(GridSampleOnTheCpu, BackwardIsTheSameOnAnyThreadCount) {
  std::mt19937 random(1);
  const Shape in{1, 3, 20, 30}, grid{1, 90, 90, 2}, out{1, 3, 90, 90};
  const Values x(in.elements()), points = random_values(random, grid.elements());
  const Values g = random_values(random, out.elements());
  Values alone = x, together = x;
  for (Values* result : {&alone, &together}) {
    grid_sample_backward(Context::cpu(result == &alone ? 1 : 0), {x.data(), in},
                         {points.data(), grid}, {g.data(), out}, {View(result->data(), in)});
  }
  EXPECT_EQ(alone, together);
}

}  // namespace
}  // namespace mipgrad::testing
