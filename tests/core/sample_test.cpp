// The sampler's values and gradients on ordinary input.
#include <mipgrad/math/lookup.h>

#include <utility>

#include "core/sample_fixture.h"

namespace mipgrad::testing {
namespace {

MIPGRAD_TEST_ON_BOTH_DEVICES(SampleTest);

Problem random_problem(int number, std::mt19937& random) {
  const std::vector<reference::Size> kSizes[] = {
      {{32, 32}, {16, 16}, {8, 8}, {4, 4}, {2, 2}, {1, 1}},
      {{13, 22}, {6, 11}, {3, 5}},
      {{9, 1}, {4, 1}, {2, 1}},
      {{20, 17}, {23, 5}, {2, 9}},  // Levels need not halve.
      {{7, 9}}};
  constexpr int kChannels[] = {1, 2, 3, 3, 4, 4, 5, 8, 12, 16, 40};
  Problem p{kSizes[random() % 5],          1 + number % 2, 3, 7, kChannels[random() % 11],
            options_number(number, random)};
  p.randomize(random);
  return p;
}

TEST_P(SampleTest, MatchesTheReferenceInEveryTypeAndLayout) {
  std::mt19937 random(1);
  const std::pair<DType, double> kTolerances[] = {{DType::float64, 1e-7},
                                                  {DType::float32, 2e-5},
                                                  {DType::float16, 6e-4},
                                                  {DType::bfloat16, 5e-3}};
  for (int i = 0; i < 4 * kOptionCombinations; ++i) {
    SCOPED_TRACE(i);
    const Problem p = random_problem(i, random);
    const Results expected = run_reference(p), exact = run(p, {DType::float64});
    for (const auto& [dtype, tolerance] : kTolerances) {
      const Results actual = run(p, {dtype, i % 5 == 0});
      EXPECT_LT(relative_error(actual.output, expected.output), tolerance) << name_of(dtype);
      EXPECT_LT(relative_error(actual.texels, expected.texels), tolerance) << name_of(dtype);
      EXPECT_LT(relative_error(actual.uv, exact.uv, 1), 1e-4) << name_of(dtype);
      EXPECT_LT(relative_error(actual.jacobian, exact.jacobian, 1), 1e-4) << name_of(dtype);
      EXPECT_LT(relative_error(actual.bias, exact.bias, 1), 1e-4) << name_of(dtype);
    }
  }
}

TEST_P(SampleTest, CoordinateGradientsMatchFiniteDifferencesOfTheReference) {
  std::mt19937 random(2);
  for (int i = 0; i < 2 * kOptionCombinations; ++i) {
    SCOPED_TRACE(i);
    const Problem p = random_problem(i, random);
    // Samples are independent, so one coordinate of all of them can move at once.
    const auto differences = [&](Values Problem::*coordinates, int per_sample) {
      constexpr double kStep = 1e-8;
      Values slopes(p.samples() * per_sample);
      for (int k = 0; k < 2 * per_sample; ++k) {
        const double step = k % 2 ? kStep : -kStep;
        Problem moved = p;
        for (int s = 0; s < p.samples(); ++s) (moved.*coordinates)[s * per_sample + k / 2] += step;
        const Values output = run_reference(moved).output;
        for (std::size_t e = 0; e < output.size(); ++e) {
          slopes[e / p.channels * per_sample + k / 2] += output[e] * p.grad_output[e] / (2 * step);
        }
      }
      return slopes;
    };
    const Results actual = run(p, {DType::float64});
    EXPECT_LT(relative_error(actual.uv, differences(&Problem::uv, 2), 1), 1e-5);
    EXPECT_LT(relative_error(actual.jacobian, differences(&Problem::jacobian, 4), 1), 1e-5);
    EXPECT_LT(relative_error(actual.bias, differences(&Problem::bias, 1), 1), 1e-5);
  }
}

TEST_P(SampleTest, TheTexelGradientIsTheAdjoint) {
  std::mt19937 random(3);
  for (int i = 0; i < kOptionCombinations; ++i) {
    const Problem p = random_problem(i, random);
    const Results results = run(p, {DType::float64});
    EXPECT_NEAR(dot(results.output, p.grad_output), dot(results.texels, p.texels), 1e-11) << i;
  }
}

Problem smooth_problem(int number, std::mt19937& random) {
  constexpr double kTexelsPerPixel[] = {0.04, 0.3, 1.1, 2.7, 6.3};
  constexpr int kChannels[] = {3, 4, 1, 16, 6, 8, 36};
  Problem p{{{150, 201}, {75, 100}, {37, 50}, {18, 25}},
            1,
            67,
            75,
            kChannels[number % 7],
            options_number(number, random)};
  if (p.options.filter == Filter::nearest) p.options.filter = Filter::bilinear;
  p.options.force_max_taps = false;
  p.randomize(random);
  p.make_smooth(kTexelsPerPixel[number % 5]);
  return p;
}

TEST_P(SampleTest, ImagesMatchTheReferenceWhicheverGradientsAreWanted) {
  std::mt19937 random(4);
  for (int i = 0; i < kOptionCombinations; ++i) {
    SCOPED_TRACE(i);
    const Problem p = smooth_problem(i, random);
    const Results expected = run_reference(p), all = run(p);
    EXPECT_LT(relative_error(all.output, expected.output), 1e-4);
    EXPECT_LT(relative_error(all.texels, expected.texels), 1e-4);
    EXPECT_LT(relative_error(run(p, {.uv = false, .shape = false}).texels, expected.texels), 1e-4);
    const Results with_uv = run(p, {.shape = false});
    EXPECT_LT(relative_error(with_uv.texels, expected.texels), 1e-4);
    EXPECT_LT(relative_error(with_uv.uv, all.uv), 1e-5);
    EXPECT_LT(relative_error(run(p, {.texels = false, .uv = false}).jacobian, all.jacobian), 1e-5);
  }
}

TEST_P(SampleTest, EveryTunedLayoutMatchesFloat64) {
  std::mt19937 random(10);
  constexpr int kChannels[] = {3, 4, 8, 32, 12};
  for (int i = 0; i < 30; ++i) {
    SCOPED_TRACE(i);
    const SampleOptions options{.footprint = static_cast<Footprint>(i / 5 % 3),
                                .max_anisotropy = i < 15 ? 1 : 4};
    // Odd rows start at every alignment. Three rows count as a list.
    Problem p{{{77, 101}, {38, 50}, {19, 25}},
              1 + i % 2,
              i % 4 == 3 ? 3 : 19,
              37,
              kChannels[i % 5],
              options};
    p.randomize(random);
    if (i % 3 != 0) p.make_smooth(i % 3 == 1 ? 0.1 : 1.4);
    const Results expected = run(p, {DType::float64});
    for (const bool deterministic : {false, true}) {
      const Results actual =
          run(p, {.shape = i % 4 < 2, .context = context().with_deterministic(deterministic)});
      EXPECT_LT(relative_error(actual.output, expected.output), 1e-4);
      EXPECT_LT(relative_error(actual.texels, expected.texels), 1e-4);
      EXPECT_LT(relative_error(actual.uv, expected.uv), 1e-3);
      if (i % 4 < 2) {
        EXPECT_LT(relative_error(actual.jacobian, expected.jacobian, 1), 1e-3);
      }
    }
  }
}

TEST_P(SampleTest, ALargeImageGivesWhatItsListOfSamplesDoes) {
  if (!context().is_cuda()) GTEST_SKIP() << "GPU test skipped: only a GPU reorders an image";
  std::mt19937 random(11);
  for (const auto& [channels, side] : {std::pair{4, 1471}, {8, 1013}}) {
    Problem p{{{1201, 1203}, {600, 601}}, channels / 4, side, side + 30, channels};
    p.randomize(random);
    p.make_smooth(1.7);
    p.uv[2 * (4 * p.columns + 16)] = NAN;  // Where the first tile is asked for its place.
    p.mask.assign(p.samples(), 1);
    p.mask[4 * p.columns + 16] = 0;
    const Results image = run(p, {.shape = false});
    p.columns *= std::exchange(p.rows, 1);
    const Results list = run(p, {.shape = false});
    EXPECT_TRUE(image.output == list.output && image.uv == list.uv);
    EXPECT_LT(relative_error(image.texels, list.texels), 1e-5);
  }
}

// Enough to be sorted, which float64 never is, and on the CPU to make several parts.
TEST_P(SampleTest, ScatteredSamplesMatchFloat64) {
  std::mt19937 random(12);
  const bool is_cuda = context().is_cuda();
  for (const int channels : {3, 4, 8}) {
    const int side = is_cuda ? 1400 : 400;
    Problem p{{{side, side + 3}, {side / 2, side / 2 + 1}, {side / 4, side / 4}},
              channels == 4 ? 2 : 1,
              channels == 3 ? 1 : 181,
              0,
              channels};
    p.columns = (is_cuda || channels == 3 ? 600'000 : 33'000) / p.rows;
    p.randomize(random);
    p.mask.assign(p.samples(), 1);
    for (std::int64_t i = 0; i < p.samples(); i += 11) p.mask[i] = 0, p.uv[2 * i] = NAN;
    const Results actual = run(p), expected = run(p, {DType::float64});
    EXPECT_LT(relative_error(actual.output, expected.output), 1e-3) << channels;
    EXPECT_LT(relative_error(actual.texels, expected.texels), 1e-3) << channels;
    // A slope jumps where rounding moves a tap across a texel's centre.
    EXPECT_LT(relative_error(actual.uv, expected.uv), 3e-2) << channels;
    EXPECT_LT(relative_error(actual.jacobian, expected.jacobian), 3e-2) << channels;
    EXPECT_LT(relative_error(actual.bias, expected.bias), 3e-2) << channels;
    if (is_cuda) continue;
    EXPECT_TRUE(run(p, {.context = Context::cpu(1)}).texels == actual.texels) << channels;
  }
}

TEST_P(SampleTest, ABackgroundAtOneCornerMatchesTheReference) {
  std::mt19937 random(13);
  for (int number = 0; number < 7; ++number) {
    Problem p = smooth_problem(number, random);
    for (std::int64_t i = 0; i < p.samples(); ++i) {
      if (i % p.columns > p.columns * 2 / 3 || i % 701 == 0) continue;
      p.uv[2 * i] = p.uv[2 * i + 1] = 0;
      std::fill_n(&p.jacobian[4 * i], 4, 0);
      if (!p.bias.empty()) p.bias[i] = 0;
    }
    EXPECT_LT(relative_error(run(p).texels, run_reference(p).texels), 1e-4) << number;
  }
}

TEST_P(SampleTest, GradientsOfAnyMagnitudeKeepTheirPrecision) {
  std::mt19937 random(5);
  Problem p = smooth_problem(3, random);
  p.make_smooth(1.1);
  const Values ordinary = p.grad_output;
  for (const double scale : {1e-33, 1e-12, 1e12, 1e33}) {
    for (std::size_t i = 0; i < ordinary.size(); ++i) p.grad_output[i] = ordinary[i] * scale;
    EXPECT_LT(relative_error(run(p).texels, run_reference(p).texels, 0), 1e-4) << scale;
  }
  // One huge or infinite gradient must not round away its neighbours'.
  p.grad_output = ordinary;
  const Values without = run_reference(p).texels;
  p.grad_output[p.channels * (20 * p.columns + 20)] = 1e9;
  const Values with = run_reference(p).texels;
  for (const double outlier : {1e9, HUGE_VAL}) {
    p.grad_output[p.channels * (20 * p.columns + 20)] = outlier;
    const Values actual = run(p, {.shape = false}).texels;
    for (std::size_t i = 0; i < actual.size(); ++i) {
      if (with[i] != without[i]) continue;
      ASSERT_NEAR(actual[i], without[i], 1e-3) << outlier;
    }
  }
}

TEST_P(SampleTest, GradientsAccumulate) {
  std::mt19937 random(6);
  const Problem p = random_problem(3, random);
  for (const DType dtype : {DType::float32, DType::float16}) {
    const Results fresh = run(p, {dtype}),
                  added = run(p, {.dtype = dtype, .write = Write::accumulate});
    for (Values Results::*part :
         {&Results::texels, &Results::uv, &Results::jacobian, &Results::bias}) {
      Values expected = fresh.*part;
      for (double& value : expected) value += 1;
      EXPECT_LT(relative_error(added.*part, expected), 1e-3);
    }
  }
}

TEST_P(SampleTest, TheEllipseIsContinuousInTheJacobian) {
  std::mt19937 random(7);
  Problem p{{{64, 64}, {32, 32}, {16, 16}, {8, 8}}, 1, 1, 20000};
  p.randomize(random);
  // Through a circle, where the major axis jumps by 90°, and on through every tap count.
  for (std::int64_t i = 0; i < p.samples(); ++i) {
    const double stretch = std::exp2(-1 + 6.0 * i / p.samples()), s = 2.5 / 64;
    const reference::Matrix j{0.8 * s * stretch, 0.6 * s * stretch, -0.6 * s, 0.8 * s};
    std::copy(j.begin(), j.end(), &p.jacobian[4 * i]);
    p.uv[2 * i] = p.uv[2 * i + 1] = 0.47;
    p.bias[i] = 0;
  }
  const auto largest_step = [&](Footprint footprint) {
    p.options.footprint = footprint;
    const Values output = run(p).output;
    double largest = 0;
    for (std::size_t i = 1; i < output.size(); ++i) {
      largest = std::max(largest, std::abs(output[i] - output[i - 1]));
    }
    return largest;
  };
  EXPECT_LT(largest_step(Footprint::ellipse), 1e-3);
  EXPECT_LT(largest_step(Footprint::box), 1e-3);
  EXPECT_GT(largest_step(Footprint::opengl), 1e-2);  // So this test would see a jump.
}

class CpuSampleTest : public SampleTest {};
INSTANTIATE_TEST_SUITE_P(, CpuSampleTest, ::testing::Values(Device::cpu),
                         [](const auto&) { return "cpu"; });

TEST_P(CpuSampleTest, ThreadsChangeNoBit) {
  std::mt19937 random(8);
  for (int i = 0; i < kOptionCombinations; ++i) {
    Problem p = smooth_problem(i, random);
    if (i % 2) p.randomize(random);
    EXPECT_TRUE(run(p).texels == run(p, {.context = Context::cpu(1)}).texels) << i;
  }
}

TEST_P(CpuSampleTest, SingleLookupsMatchTheKernels) {
  std::mt19937 random(9);
  for (int i = 0; i < kOptionCombinations; ++i) {
    Problem p{{{13, 22}, {6, 11}, {3, 5}}, 1, 1, 20, 2, options_number(i, random)};
    p.randomize(random);
    Results actual{{}, Values(p.texels.size()), {}, {}, {}};
    std::vector<View> levels, grad_levels;
    for (std::size_t level = 0; level < p.sizes.size(); ++level) {
      levels.emplace_back(&p.texels[p.level_start(level)], p.level_shape(level));
      grad_levels.emplace_back(&actual.texels[p.level_start(level)], p.level_shape(level));
    }
    const auto texels = math::pyramid_view<const double>(levels);
    const auto sums = math::pyramid_view<double>(grad_levels);
    for (std::int64_t s = 0; s < p.samples(); ++s) {
      const double* j = &p.jacobian[4 * s];
      const math::Lookup<double> at{
          p.uv[2 * s], p.uv[2 * s + 1], {j[0], j[1], j[2], j[3]}, p.bias[s]};
      const math::Values<double, 2> incoming{{p.grad_output[2 * s], p.grad_output[2 * s + 1]}};
      const auto value = math::lookup<2>(texels, at, p.options);
      math::scatter_lookup(sums, at, incoming, p.options);
      const auto [u, v, by, bias] = math::lookup_gradient(texels, at, incoming, p.options);
      actual.output.insert(actual.output.end(), {value[0], value[1]});
      actual.uv.insert(actual.uv.end(), {u, v});
      actual.jacobian.insert(actual.jacobian.end(), {by.du_dx, by.dv_dx, by.du_dy, by.dv_dy});
      actual.bias.push_back(bias);
    }
    const Results expected = run(p, {DType::float64});
    for (Values Results::*part :
         {&Results::output, &Results::texels, &Results::uv, &Results::jacobian, &Results::bias}) {
      EXPECT_LT(relative_error(actual.*part, expected.*part, 1), 1e-10) << i;
    }
  }
}

}  // namespace
}  // namespace mipgrad::testing
