// tests/python/test_environment.py has the error against a sum over every texel.
#include <numbers>

#include <mipgrad/environment.h>
#include <mipgrad/math/environment.h>
#include <mipgrad/math/ggx.h>
#include <mipgrad/sample.h>

#include "support/device_test.h"
#include "support/instruction_sets.h"

namespace mipgrad::testing {
namespace {

class Environment : public DeviceTest {
 protected:
  std::vector<View> random_levels(DType dtype, const Shape& cube) {
    std::vector<View> levels;
    for (const Shape& shape : ggx_level_shapes(cube)) levels.push_back(random_view(dtype, shape));
    return levels;
  }

  View random_view(DType dtype, const Shape& shape, double low = -1) {
    return kept_.emplace_back(tensor(dtype, shape, random_values(random_, shape.elements(), low)));
  }

  void prefilter(const std::vector<View>& levels) const {
    prefilter_ggx(context(), levels[0], std::span(levels).subspan(1));
  }

  /// A copy for the inline lookups, which these tests call on the host.
  static View on_host(Values& values, const View& like) { return {values.data(), like.shape}; }

 private:
  std::mt19937 random_{1};
  std::vector<Tensor> kept_;
};

TEST_P(Environment, BackwardIsTheAdjointAcrossInstructionSets) {
  int turn = 0;
  for (const Shape& cube : {Shape{12, 3, 3, 1}, Shape{6, 11, 11, 4}, Shape{6, 47, 47, 2}}) {
    const std::vector<View> levels = random_levels(DType::float64, cube);
    const std::vector<View> grads = random_levels(DType::float64, cube);
    const Tensor grad_cube = poisoned(DType::float64, cube);
    prefilter(levels);
    use_instruction_set(++turn);
    prefilter_ggx_backward(context(), grads, grad_cube);
    double forward = 0;
    for (std::size_t i = 0; i < levels.size(); ++i) forward += dot(read(levels[i]), read(grads[i]));
    EXPECT_NEAR(dot(read(levels[0]), read(grad_cube)), forward, 1e-10) << cube[1];
  }
}

TEST_P(Environment, BackwardAccumulatesOrWorksInPlace) {
  const Shape cube{6, 5, 5, 2};
  const std::vector<View> grads = random_levels(DType::float32, cube);
  const View sum = random_view(DType::float32, cube);
  Values expected = read(sum);
  prefilter_ggx_backward(context(), grads, sum, Write::accumulate);
  prefilter_ggx_backward(context(), grads, grads[0]);
  const Values gradient = read(grads[0]);
  for (std::size_t i = 0; i < expected.size(); ++i) expected[i] += gradient[i];
  EXPECT_LT(relative_error(read(sum), expected), 1e-6);
}

TEST_P(Environment, TakesAnyStrides) {
  const std::vector<View> dense = random_levels(DType::float32, {6, 9, 9, 2});
  std::vector<View> planar;
  for (const View& level : dense) {
    const Shape& shape = level.shape;
    planar.push_back(
        random_view(level.dtype, {shape[3], shape[0], shape[1], shape[2]}).permuted({1, 2, 3, 0}));
  }
  copy(context(), dense[0], planar[0]);
  prefilter(dense);
  prefilter(planar);
  for (std::size_t i = 0; i < dense.size(); ++i) EXPECT_EQ(read(planar[i]), read(dense[i]));
}

TEST_P(Environment, InlineLookupsAgreeWithSample) {
  constexpr int kCount = 40;
  const Shape cube{6, 7, 7, 2};
  const DType real = DType::float64;
  const std::vector<View> levels = random_levels(real, cube), grads = random_levels(real, cube);
  const int count = static_cast<int>(levels.size());
  const View directions = random_view(real, {1, kCount, 3}),
             grad_directions = random_view(real, {1, kCount, 3});
  const View roughness = random_view(real, {1, kCount}, 0), bias = random_view(real, {1, kCount});
  const View grad_bias = random_view(real, {1, kCount}),
             grad_roughness = random_view(real, {1, kCount});
  const View output = random_view(real, {1, kCount, 2}),
             grad_output = random_view(real, {1, kCount, 2});
  const SamplePoints points{.uv = directions, .lod_bias = bias};
  const SampleOptions options{.wrap = Wrap::cube};
  roughness_to_level(context(), roughness, count, bias);
  sample(context(), levels, points, output, options);
  sample_backward(context(), levels, points, grad_output,
                  {.levels = grads, .uv = grad_directions, .lod_bias = grad_bias}, options);
  roughness_to_level_backward(context(), roughness, count, grad_bias, grad_roughness);

  std::vector<Values> texels(count), sums(count);
  std::vector<View> host_levels, host_grads;
  for (int i = 0; i < count; ++i) {
    texels[i] = read(levels[i]);
    sums[i].resize(texels[i].size());
    host_levels.push_back(on_host(texels[i], levels[i]));
    host_grads.push_back(on_host(sums[i], levels[i]));
  }
  const auto light = math::pyramid_view<const double>(host_levels);
  const Values d = read(directions), r = read(roughness), g = read(grad_output);
  Values colours, by_direction, by_roughness;
  for (int i = 0; i < kCount; ++i) {
    const math::EnvironmentLookup<double> at{{d[3 * i], d[3 * i + 1], d[3 * i + 2]}, r[i]};
    const math::Values<double, 2> incoming{{g[2 * i], g[2 * i + 1]}};
    const auto colour = math::environment_lookup<2>(light, at);
    const auto [slope, of_roughness] = math::environment_lookup_gradient<2>(light, at, incoming);
    math::scatter_environment_lookup<2>(math::pyramid_view<double>(host_grads), at, incoming);
    colours.insert(colours.end(), {colour[0], colour[1]});
    by_direction.insert(by_direction.end(), {slope.x, slope.y, slope.z});
    by_roughness.push_back(of_roughness);
  }
  EXPECT_LT(relative_error(colours, read(output)), 1e-12);
  EXPECT_LT(relative_error(by_direction, read(grad_directions)), 1e-12);
  EXPECT_LT(relative_error(by_roughness, read(grad_roughness)), 1e-12);
  for (int i = 0; i < count; ++i) EXPECT_LT(relative_error(sums[i], read(grads[i])), 1e-12);
}

TEST_P(Environment, RefusalsNameTheArgument) {
  std::vector<View> levels = random_levels(DType::float32, {6, 4, 4, 1});
  const View numbers = random_view(DType::float32, {3});
  EXPECT_EQ(refusal([] {
              ggx_level_shapes({5, 4, 4, 1});
            }),
            "ggx_level_shapes: cube: expected shape (6 N, S, S, C) with S of 1 to 2^15, got (5, 4, "
            "4, 1)");
  EXPECT_EQ(refusal([&] { prefilter_ggx(context(), levels[0], levels); }),
            "prefilter_ggx: rougher: expected 11 levels, got 12");
  EXPECT_EQ(refusal([&] { roughness_to_level(context(), numbers, 0, numbers); }),
            "roughness_to_level: level_count: expected 1 to 32, got 0");
  levels[1] = random_view(DType::float64, levels[1].shape);
  EXPECT_EQ(refusal([&] { prefilter_ggx_backward(context(), levels, levels[0]); }),
            "prefilter_ggx_backward: grad_levels: expected float32, got float64");
  levels[1] = levels[0];
  EXPECT_EQ(refusal([&] { prefilter(levels); }),
            "prefilter_ggx: rougher: expected shape (6, 32, 32, 1), got (6, 4, 4, 1)");
}

MIPGRAD_TEST_ON_BOTH_DEVICES(Environment);

TEST(GgxBand, BandsAddUpToTheLobe) {
  const double bounds[] = {0, 0.1, 0.35, 1, INFINITY};
  for (const double alpha : {0.01, 0.3, 1.0}) {
    for (int degrees = 0; degrees <= 180; degrees += 3) {
      const double angle = degrees * std::numbers::pi / 180, half_cosine = std::cos(angle / 2);
      const double peak_share =
          alpha * alpha / (half_cosine * half_cosine * (alpha * alpha - 1) + 1);
      double sum = 0;
      for (int k = 0; k < 4; ++k) {
        const math::GgxBand<double> band(math::ggx_falloff(alpha), bounds[k], bounds[k + 1]);
        const double weight = band.weight(2 - 2 * std::cos(angle));
        EXPECT_GT(weight, -1e-15);
        sum += weight;
      }
      EXPECT_NEAR(sum, peak_share * peak_share * std::max(std::cos(angle), 0.0), 1e-11);
    }
  }
}

TEST(GgxLevels, EachLevelLiesAtItsRoughnessAtAnySize) {
  for (const std::int64_t size : {1, 33, 512, 4096, 1 << 15}) {
    const int count = static_cast<int>(ggx_level_shapes({6, size, size, 3}).size());
    EXPECT_LE(count, kMaxLevels);
    for (int level = 1; level < count; ++level) {
      const double roughness = std::pow(2, (level + 1 - count) / 6.0);
      EXPECT_NEAR(math::roughness_level(roughness, count).level, level, 1e-12);
      EXPECT_NEAR(math::roughness_level(roughness - 1e-10, count).level, level, 1e-6);
    }
  }
}

}  // namespace
}  // namespace mipgrad::testing
