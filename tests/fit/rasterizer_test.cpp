#include "fit/quads.h"
#include "support/device_test.h"
#include "support/instruction_sets.h"

namespace mipgrad::testing {
namespace {

using scene::LensModel;

class RasterizerTest : public DeviceTest {
 protected:
  /// Every pixel that isn't on an outline has the ray caster's uv, to a twentieth of a pixel.
  void expect_matches(const std::vector<Quad>& quads, int cuts, const fit::Camera& camera) {
    const fit::GBuffer buffer = fit::Rasterizer(context(), mesh_of(quads, cuts)).rasterize(camera);
    const Values uv = read(buffer.uv), jacobian = read(buffer.jacobian), mask = read(buffer.mask);
    int compared = 0;
    for (std::size_t i = 0; i < mask.size(); ++i) {
      const glm::dvec2 pixel = glm::dvec2(i % camera.lens.width, i / camera.lens.width) + 0.5;
      const auto hit = [&](double dx, double dy) {
        return cast(quads, camera, pixel + glm::dvec2(dx, dy));
      };
      const auto quad = [&](double dx, double dy) {
        const auto found = hit(dx, dy);
        return found ? found->quad : nullptr;
      };
      constexpr double kStep = 0.1;
      const Quad* seen = quad(0, 0);
      if (quad(-kStep, -kStep) != seen || quad(kStep, -kStep) != seen ||
          quad(-kStep, kStep) != seen || quad(kStep, kStep) != seen)
        continue;
      ASSERT_EQ(mask[i], seen != nullptr) << pixel.x << ", " << pixel.y;
      // At a panorama's poles, a pixel's width is next to no angle at all.
      const bool at_pole =
          camera.lens.model == LensModel::equirectangular && pixel.y > camera.lens.height - 16;
      if (seen == nullptr || at_pole) continue;
      const glm::dmat2 expected((hit(kStep, 0)->uv() - hit(-kStep, 0)->uv()) / (2 * kStep),
                                (hit(0, kStep)->uv() - hit(0, -kStep)->uv()) / (2 * kStep));
      const glm::dvec2 miss =
          glm::inverse(expected) * (glm::dvec2(uv[2 * i], uv[2 * i + 1]) - hit(0, 0)->uv());
      ASSERT_LT(glm::length(miss), 0.05) << pixel.x << ", " << pixel.y;
      const Values actual(&jacobian[4 * i], &jacobian[4 * i] + 4);
      ASSERT_LT(
          relative_error(actual, {expected[0].x, expected[0].y, expected[1].x, expected[1].y}),
          0.03);
      ++compared;
    }
    EXPECT_GT(compared, std::ssize(mask) / 5);
  }
};
MIPGRAD_TEST_ON_BOTH_DEVICES(RasterizerTest);

TEST_P(RasterizerTest, EveryInstructionSetDrawsTheSame) {
  for (int turn = kInstructionSets - 1; turn >= 0; --turn) {
    use_instruction_set(turn);
    expect_matches({{{-1, -1, 0}, {2, 0, 0.3}, {0, 2, 0}}}, 9,
                   looking(pinhole(61, 47, 60), {0.4, 0.2, -3}, {0, 0, 0}));
  }
}

/// A floor that runs on behind the camera, and a panel that stands on it.
std::vector<Quad> room(glm::dvec3 origin = {}) {
  return {
      {origin + glm::dvec3(-6, 1, -5), {12, 0, 0}, {0, 0, 12}},
      {origin + glm::dvec3(-1, -0.7, 2), {1.6, 0, 0.8}, {0, 1.7, 0}, {}, {0.5, 0.2}, {0.3, 0.7}}};
}

TEST_P(RasterizerTest, MatchesARayCasterThroughEveryKindOfLens) {
  const scene::Lens lenses[] = {
      pinhole(101, 75, 60),
      scene::make_lens(LensModel::opencv, 160, 120,
                       Values{130, 135, 77, 62, -0.2, 0.04, 0.004, -0.003}),
      scene::make_lens(LensModel::opencv_fisheye, 240, 200,
                       Values{95, 95, 120, 100, 0.02, -0.004, 0, 0}),
      scene::make_lens(LensModel::equirectangular, 1024, 512, Values{1024, 512})};
  for (const scene::Lens& lens : lenses) {
    SCOPED_TRACE(static_cast<int>(lens.model));
    expect_matches(room(), 1, looking(lens, {0.2, -0.1, 0}, {0, 0.5, 3}));
  }
}

TEST_P(RasterizerTest, TrianglesSmallerThanAPixelLeaveNoCracks) {
  expect_matches(room(), 200, looking(pinhole(64, 48, 50), {0.2, -0.1, 0}, {0, 0.5, 3}));
}

TEST_P(RasterizerTest, GeoreferencedCoordinatesLoseNothing) {
  const glm::dvec3 origin(4.5e6, 310, -6.1e5);
  expect_matches(room(origin), 3,
                 looking(pinhole(64, 48, 50), origin, origin + glm::dvec3(0, 0.5, 3)));
}

TEST_P(RasterizerTest, ManyLayersAreSorted) {
  std::vector<Quad> layers(40);
  for (int i = 0; i < 40; ++i)
    layers[i] = {{-30, -30, 2 + (i * 7 + 3) % 40 * 0.1}, {60, 0, 0}, {0, 60, 0}};
  expect_matches(layers, 1, looking(pinhole(96, 64, 50), {0, 0, 0}, {0.3, 0, 3}));
}

TEST_P(RasterizerTest, RendersAverageInLinearLightAndReportCoverage) {
  // A quad over the left 2½ pixels, with texels of black and white too fine to see.
  scene::Model model{mesh_of({{{-10, -10, 1}, {9.85, 0, 0}, {0, 20, 0}}}),
                     {scene::blank_image(4096, 4096, 1, scene::SampleType::srgb8)}};
  for (std::size_t i = 0; i < model.textures[0].bytes.size(); i += 2)
    model.textures[0].bytes[i] = 255;
  const scene::Image image = fit::Renderer(context(), model).render({pinhole(8, 8, 10)});
  const auto pixel = [&](int x) {
    return std::vector<int>(&image.bytes[4 * x], &image.bytes[4 * x + 4]);
  };
  EXPECT_EQ(pixel(1), (std::vector{188, 188, 188, 255}));
  EXPECT_EQ(pixel(2), (std::vector{188, 188, 188, 128}));
  EXPECT_EQ(pixel(3), (std::vector{0, 0, 0, 0}));
}

}  // namespace
}  // namespace mipgrad::testing
