#include <mipgrad/derivatives.h>
#include <mipgrad/math/cube_lookup.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "support/device_test.h"

namespace mipgrad::testing {
namespace {

using Point = std::array<double, 3>;

/// The specification's table, backwards: the point of a face with coordinates s and t in [−1, 1].
Point on_face(int face, double s, double t) {
  const Point points[] = {{1, -t, -s}, {-1, -t, s}, {s, 1, t},
                          {s, -1, -t}, {s, -t, 1},  {-s, -t, -1}};
  return points[face];
}

Point texel_centre(int size, int face, int column, int row) {
  return on_face(face, (2.0 * column + 1) / size - 1, (2.0 * row + 1) / size - 1);
}

/// Bilinear filtering where a missing texel is the mean of the nearest ones on other faces and,
/// past a corner, of the face's own too.
double reference_bilinear(const Values& texels, int size, int face, double s, double t) {
  const auto texel = [&](int column, int row) {
    const Point wanted = texel_centre(size, face, column, row);
    const int own =
        (face * size + std::clamp(row, 0, size - 1)) * size + std::clamp(column, 0, size - 1);
    const int edges = (column < 0 || column >= size) + (row < 0 || row >= size);
    if (edges == 0) return texels[own];
    std::vector<std::pair<double, double>> others;
    for (int i = 0; i < 6 * size * size; ++i) {
      const Point p = texel_centre(size, i / size / size, i % size, i / size % size);
      const double distance = std::hypot(p[0] - wanted[0], p[1] - wanted[1], p[2] - wanted[2]);
      if (i / size / size != face) others.emplace_back(distance, texels[i]);
    }
    std::ranges::sort(others);
    return edges == 1 ? others[0].second : (others[0].second + others[1].second + texels[own]) / 3;
  };
  const double x = (s + 1) / 2 * size - 0.5, y = (t + 1) / 2 * size - 0.5;
  const int column = std::floor(x), row = std::floor(y);
  return std::lerp(std::lerp(texel(column, row), texel(column + 1, row), x - column),
                   std::lerp(texel(column, row + 1), texel(column + 1, row + 1), x - column),
                   y - row);
}

class CubeTest : public DeviceTest {
 protected:
  /// A direction, its two derivatives and a bias for each sample, each kind in a list of its own.
  using Coordinates = std::array<Values, 3>;

  struct Staged {
    Tensor uv, jacobian, bias;
    SamplePoints points() const { return {uv, jacobian, bias}; }
  };

  Staged stage(const Coordinates& c) const {
    const std::int64_t n = std::ssize(c[2]);
    return {tensor(DType::float64, {1, n, 3}, c[0]), tensor(DType::float64, {1, n, 2, 3}, c[1]),
            tensor(DType::float64, {1, n}, c[2])};
  }

  Pyramid random_cube(std::int64_t size) {
    const Shape shape{6, size, size, 1};
    return {context(), tensor(DType::float64, shape, random_values(random_, shape.elements()))};
  }

  /// Points near edges and corners, where `gap` sets how near.
  Coordinates near_edges(int count, double gap) {
    Coordinates c{
        {{}, random_values(random_, 6 * count, -0.6, 0.6), random_values(random_, count)}};
    for (int i = 0; i < count; ++i) {
      Values d = random_values(random_, 3);
      for (int k = 0; k < 3; ++k) {
        if (k != i % 4) d[k] = (random_() % 2 ? 1 : -1) * (1 + gap * d[k]);
      }
      c[0].insert(c[0].end(), d.begin(), d.end());
    }
    return c;
  }

  Values run(Levels levels, const Coordinates& c, SampleOptions options) const {
    options.wrap = Wrap::cube;
    const Tensor output = poisoned(DType::float64, {1, std::ssize(c[2]), 1});
    sample(context(), levels, stage(c).points(), output, options);
    return read(output);
  }

  /// The coordinates' gradients. The levels' go to `grad_levels`.
  Coordinates run_backward(Levels levels, const Coordinates& c, const Values& grad_output,
                           const Pyramid& grad_levels, SampleOptions options) const {
    options.wrap = Wrap::cube;
    const Staged g = stage(c);
    sample_backward(context(), levels, stage(c).points(),
                    tensor(DType::float64, {1, std::ssize(c[2]), 1}, grad_output),
                    {grad_levels.levels(), g.uv, g.jacobian, g.bias}, options);
    return {read(g.uv), read(g.jacobian), read(g.bias)};
  }

  std::mt19937 random_{7};
};
MIPGRAD_TEST_ON_BOTH_DEVICES(CubeTest);

const SampleOptions kSmoothOptions[] = {{},
                                        {.filter = Filter::bicubic},
                                        {.footprint = Footprint::box},
                                        {.max_anisotropy = 3, .force_max_taps = true}};

TEST_P(CubeTest, FacesFollowOpenGLAndFilterAcrossEdges) {
  for (const int size : {1, 2, 5}) {
    const Pyramid cube = random_cube(size);
    const Values texels = read(cube[0]);
    Coordinates c;
    Values bilinear, nearest;
    for (int i = 0; i < 300; ++i) {
      const Values st = random_values(random_, 2);
      for (const double x : on_face(i % 6, st[0], st[1])) c[0].push_back(x * (0.01 + i));
      bilinear.push_back(reference_bilinear(texels, size, i % 6, st[0], st[1]));
      const auto cell = [&](double s) { return static_cast<int>((s + 1) / 2 * size); };
      nearest.push_back(texels[(i % 6 * size + cell(st[1])) * size + cell(st[0])]);
    }
    c[1].resize(6 * bilinear.size());
    c[2].resize(bilinear.size());
    EXPECT_LT(relative_error(run(cube, c, {}), bilinear), 1e-12);
    EXPECT_LT(relative_error(run(cube, c, {.filter = Filter::nearest}), nearest), 1e-12);
  }
}

TEST_P(CubeTest, NothingJumpsAtEdgesOrCorners) {
  for (const SampleOptions& options : kSmoothOptions) {
    const Pyramid cube = random_cube(5);
    const Coordinates c = near_edges(400, 1e-9);
    Coordinates moved = c;
    for (double& x : moved[0]) x += random_values(random_, 1)[0] * 1e-8;
    EXPECT_LT(relative_error(run(cube, moved, options), run(cube, c, options)), 1e-6);
  }
}

TEST_P(CubeTest, LongFootprintsReachTheNextFace) {
  Values texels(6 * 32 * 32);
  std::fill_n(texels.begin(), 32 * 32, 1);  // Only +x is lit.
  const Pyramid cube(context(), tensor(DType::float64, {6, 32, 32, 1}, texels));
  // On +z, three texels from +x, with a footprint of twelve texels across or along that edge.
  const Values lit =
      run(cube,
          {{{0.8125, 0, 1, 0.8125, 0, 1}, {0.75, 0, 0, 0, 0, 0, 0, 0.75, 0, 0, 0, 0}, {0, 0}}}, {});
  EXPECT_NEAR(lit[0], 0.25, 0.02);
  EXPECT_EQ(lit[1], 0);
}

TEST_P(CubeTest, GradientsMatchDifferencesAndTheAdjoint) {
  for (const SampleOptions& options : kSmoothOptions) {
    constexpr int kCount = 2500;  // Enough for the CPU to split the scatter.
    const Pyramid cube = random_cube(6), grad_levels(context(), DType::float64, {6, 6, 6, 1});
    const Coordinates c = near_edges(kCount, 0.15);
    const Values weights = random_values(random_, kCount);
    const Coordinates gradients = run_backward(cube, c, weights, grad_levels, options);

    double through_levels = 0;
    for (int i = 0; i < cube.size(); ++i)
      through_levels += dot(read(cube[i]), read(grad_levels[i]));
    EXPECT_NEAR(through_levels, dot(run(cube, c, options), weights), 1e-10);

    for (int kind = 0; kind < 3; ++kind) {
      constexpr double kStep = 1e-9;
      const Values direction = random_values(random_, std::ssize(c[kind]));
      Coordinates ahead = c, behind = c;
      for (std::size_t i = 0; i < direction.size(); ++i) {
        ahead[kind][i] += kStep * direction[i];
        behind[kind][i] -= kStep * direction[i];
      }
      const double rise =
          dot(run(cube, ahead, options), weights) - dot(run(cube, behind, options), weights);
      EXPECT_NEAR(dot(gradients[kind], direction), rise / (2 * kStep), 1e-4) << kind;
    }
  }
}

// On a GPU, float32 and float16 have kernels of their own for the samples that stay within a face.
TEST_P(CubeTest, NarrowerTypesMatchFloat64) {
  constexpr std::int64_t kCubes = 2, kRows = 45, kColumns = 70,
                         kSamples = kCubes * kRows * kColumns;
  for (int turn = 0; turn < 12; ++turn) {
    SCOPED_TRACE(turn);
    const std::int64_t channels = 3 + turn % 2;
    const SampleOptions options{.footprint = turn < 10 ? Footprint::ellipse : Footprint::opengl,
                                .wrap = Wrap::cube,
                                .max_anisotropy = turn / 2 % 2 ? 1 : 16};
    const bool has_jacobian = turn / 2 != 4;
    const Shape cube{6 * kCubes, 64, 64, channels};
    const Values texels = random_values(random_, cube.elements());
    const Values incoming = random_values(random_, kSamples * channels);
    Coordinates c{random_values(random_, 3 * kSamples),
                  random_values(random_, 6 * kSamples, -0.06, 0.06),
                  random_values(random_, kSamples)};
    for (std::int64_t i = 0; i < kSamples && turn < 4; ++i) {
      const double x = 0.021 * (i % kColumns), y = 0.017 * static_cast<int>(i / kColumns);
      c[0][3 * i] = std::cos(x), c[0][3 * i + 1] = y - 0.703, c[0][3 * i + 2] = std::sin(x);
    }
    std::fill_n(&c[0][30], 3, 0.0);
    std::vector<std::uint8_t> wanted(kSamples, 1);
    wanted[7] = 0, c[0][21] = NAN;
    const Tensor mask(context(), DType::uint8, {kCubes, kRows, kColumns});
    context().upload(mask.view().data, wanted.data(), wanted.size());

    const auto results = [&](DType dtype) {
      const DType real = arithmetic_dtype(dtype);
      const Shape shapes[] = {
          {kCubes, kRows, kColumns, 3}, {kCubes, kRows, kColumns, 2, 3}, {kCubes, kRows, kColumns}};
      const auto staged = [&] {
        return Staged{tensor(real, shapes[0], c[0]), tensor(real, shapes[1], c[1]),
                      tensor(real, shapes[2], c[2])};
      };
      const Staged given = staged(), by = staged();
      const Pyramid levels(context(), tensor(dtype, cube, texels)), sums(context(), dtype, cube);
      SamplePoints points{given.uv, given.jacobian, given.bias, mask};
      SampleGradients gradients{sums.levels(), by.uv, by.jacobian, by.bias};
      if (!has_jacobian) points.jacobian.reset(), gradients.jacobian.reset();
      const Tensor output = poisoned(dtype, {kCubes, kRows, kColumns, channels});
      sample(context(), levels, points, output, options);
      sample_backward(context(), levels, points, tensor(dtype, output.view().shape, incoming),
                      gradients, options);
      return std::array{read(output), read(sums.levels()[0]), read(sums.levels()[1]),
                        read(by.uv),  read(by.jacobian),      read(by.bias)};
    };
    const auto expected = results(DType::float64);
    for (const auto& [dtype, tolerance] :
         {std::pair{DType::float32, 1e-4}, {DType::float16, 2e-3}}) {
      const auto actual = results(dtype);
      for (int k = 0; k < 6; ++k) {
        EXPECT_LT(relative_error(actual[k], expected[k]), k < 3 ? tolerance : 1e-2)
            << name_of(dtype) << ' ' << k;
      }
    }
  }
}

TEST_P(CubeTest, ADirectionThatPointsNowhereGivesZeroAndNoGradient) {
  const Pyramid cube = random_cube(4), grad_levels(context(), DType::float64, {6, 4, 4, 1});
  const Coordinates c{
      {{0, 0, 0, -0.0, 0, 0, 1, 0, -INFINITY, INFINITY, 1, 0}, Values(24, 0.1), Values(4)}};
  EXPECT_EQ(run(cube, c, {}), Values(4));
  EXPECT_EQ(run_backward(cube, c, Values(4, 1), grad_levels, {}),
            (Coordinates{Values(12), Values(24), Values(4)}));
  for (const View& level : grad_levels.levels()) EXPECT_EQ(read(level), Values(level.elements()));
}

TEST_P(CubeTest, HugeFootprintsStayOnTheCube) {
  const Pyramid cube(context(), tensor(DType::float64, {6, 3, 3, 1}, Values(54, 2)));
  Coordinates c = near_edges(40, 0.5);
  for (double& x : c[1]) x *= 1e30;
  for (const SampleOptions& options : kSmoothOptions) {
    EXPECT_LT(relative_error(run(cube, c, options), Values(40, 2)), 1e-12);
  }
}

TEST_P(CubeTest, SingleLookupsAgreeWithTheOperation) {
  if (context().is_cuda()) GTEST_SKIP() << "The host can't read the GPU's texels";
  const Pyramid cube = random_cube(8);
  const Pyramid expected(context(), DType::float64, {6, 8, 8, 1});
  const Pyramid sums(context(), tensor(DType::float64, {6, 8, 8, 1}, Values(384)));
  const Coordinates c = near_edges(1, 0.01);
  const Values &d = c[0], &j = c[1];
  const math::CubeLookup<double> at{
      {d[0], d[1], d[2]}, {j[0], j[1], j[2]}, {j[3], j[4], j[5]}, c[2][0]};
  const auto view = math::pyramid_view<const double>(cube);
  EXPECT_NEAR(math::cube_lookup<1>(view, at)[0], run(cube, c, {})[0], 1e-14);
  EXPECT_NEAR(math::cube_lookup_gradient<1>(view, at, {3}).by_y.z,
              run_backward(cube, c, {3}, expected, {})[1][5], 1e-13);
  math::scatter_cube_lookup<1>(math::pyramid_view<double>(sums), at, {3.0});
  for (int i = 0; i < cube.size(); ++i)
    EXPECT_LT(relative_error(read(sums[i]), read(expected[i])), 1e-14);
}

TEST_P(CubeTest, ForwardModeIsTheBackwardsTranspose) {
  const Pyramid cube = random_cube(6), unused(context(), DType::float64, {6, 6, 6, 1});
  const Coordinates c = near_edges(50, 0.1), direction = near_edges(50, 1);
  const Values weights = random_values(random_, 50);
  const Coordinates gradients = run_backward(cube, c, weights, unused, {});
  const Staged at = stage(c), along = stage(direction);
  const std::vector<SampleDirection> directions(3, {along.uv, along.jacobian, along.bias});
  const Tensor tangent = poisoned(DType::float64, {1, 50, 1});
  const auto differentiate = [&](int order) {
    sample_derivative(context(), cube, at.points(), std::span(directions).first(order), tangent,
                      {.wrap = Wrap::cube});
  };
  differentiate(1);
  EXPECT_NEAR(dot(read(tangent), weights),
              std::inner_product(gradients.begin(), gradients.end(), direction.begin(), 0.0,
                                 std::plus(), dot),
              1e-10);
  EXPECT_EQ(refusal([&] { differentiate(3); }),
            "sample: the number of directions: expected 0 to 2, got 3");
}

TEST_P(CubeTest, ErrorsNameTheArgument) {
  const Tensor five(context(), DType::float64, {5, 2, 2, 1});
  EXPECT_EQ(refusal([&] { run(five.view(), near_edges(1, 0), {}); }),
            "sample: levels[0]: expected cube faces, (6 N, S, S, C), got (5, 2, 2, 1)");
}

}  // namespace
}  // namespace mipgrad::testing
