// What the photos show and the mesh lacks.
#include <numbers>

#include "fit/shots.h"

namespace mipgrad::testing {
namespace {

using OccludersTest = FitTest;
MIPGRAD_TEST_ON_BOTH_DEVICES(OccludersTest);

TEST_P(OccludersTest, OneClosePhotoDoesNotOutvoteFive) {
  const Quad quad = wall(grain(8, {0.28, 0.44, 0.35}));
  std::vector<fit::Camera> six;
  six.reserve(6);
  for (int i = 0; i < 5; ++i)
    six.push_back(looking(pinhole(kSide, kSide, 90),
                          {0.5 * std::cos(1.26 * i), 0.5 * std::sin(1.26 * i), -2}, {0, 0, 0}));
  six.push_back(looking(pinhole(kSide, kSide, 90), {0, 0, -0.3}, {0, 0, 0}));
  const scene::Capture capture =
      capture_of({quad}, six, [](int photo, glm::dvec2 pixel, glm::vec3& rgb) {
        if (photo == 5 && distance(pixel, glm::dvec2(48)) < 22) rgb = {0.6, 0.03, 0.03};
      });
  EXPECT_LT(worst_error(fitted(mesh_of({quad}), capture, {.size = 256}).model(kFloat), quad, 0.3),
            0.03);
}

TEST_P(OccludersTest, ACloseCleanPhotoAddsItsDetail) {
  const Quad quad = wall(grain(128));
  std::vector<fit::Camera> six = cameras({0, 2, 4, 6, 8});
  six.push_back(looking(pinhole(kSide, kSide, 90), {0, 0, -0.5}, {0, 0, 0}));
  const scene::Model model =
      fitted(mesh_of({quad}), capture_of({quad}, six), {.size = 512}).model(kFloat);
  EXPECT_GT(texture_psnr(model, quad, inset_by(0.41)), 38);
}

TEST_P(OccludersTest, OfTwoPhotosTheOneThatFitsItsSurroundingsWins) {
  const Quad quad = wall(plain(glm::dvec3(0.22)));
  for (const int spoiled : {0, 1}) {
    const scene::Capture capture =
        capture_of({quad}, cameras({3, 5}), [&](int photo, glm::dvec2 pixel, glm::vec3& rgb) {
          if (photo == spoiled && distance(pixel, glm::dvec2(45, 50)) < 11) rgb = {0.8, 0.02, 0.8};
        });
    EXPECT_LT(
        worst_error(fitted(mesh_of({quad}), capture, {.size = 128}).model(kFloat), quad, 0.05),
        0.02)
        << spoiled;
  }
}

TEST_P(OccludersTest, AnObjectThatTheMeshLacksLeavesNoStain) {
  const Quad ground = wall(grain(32));
  const Quad backrest{{-0.2, -0.25, -0.8}, {0.4, 0, 0}, {0, 0.45, 0}, grain(8, {0.45, 0.12, 0.03})};
  const scene::Capture capture = capture_of({ground, backrest}, nine_cameras(160));
  const fit::Optimizer optimizer = fitted(mesh_of({ground}), capture, {.size = 160});
  EXPECT_GT(texture_psnr(optimizer.model(kFloat), ground, inset_by(0.05)), 40);
  const std::vector<fit::PoorPlace> places =
      optimizer.agreement().value_or(fit::Agreement{}).poor_places;
  ASSERT_FALSE(places.empty());
  for (const fit::PoorPlace& place : places) EXPECT_LT(length(place.position), 1.1);
  const fit::Optimizer credulous =
      fitted(mesh_of({ground}), capture, {160, false, {.rejection = false}});
  EXPECT_LT(texture_psnr(credulous.model(kFloat), ground, inset_by(0.05)), 34);
}

TEST_P(OccludersTest, ABackdropDoesNotPaintAMeshThatIsTooFat) {
  const glm::dvec3 green(0.05, 0.4, 0.08);
  scene::Capture capture;
  for (int i = 0; i < 12; ++i) {
    const glm::dvec3 eye =
        4.0 * glm::dvec3(std::cos(i * std::numbers::pi / 6), 0, std::sin(i * std::numbers::pi / 6));
    const fit::Camera camera = looking(pinhole(kSide, kSide, 130), eye, {0, 0, 0});
    add_photo(capture, camera, std::vector<float>(3 * kSide * kSide),
              [&](int, glm::dvec2 pixel, glm::vec3& rgb) {
                const double outside = distance(pixel, glm::dvec2(48)) - 130 / std::sqrt(15.0);
                rgb = glm::mix(green, glm::dvec3(0.9), std::clamp(outside + 0.5, 0.0, 1.0));
              });
  }
  const fit::Optimizer optimizer = fitted(sphere(24, 1.03), capture, {.size = 256, .unwrap = true});
  const scene::Model model = optimizer.model(kFloat);
  double worst = 0;
  for (int face = 0; face < model.mesh.triangle_count(); ++face)
    worst = std::max(worst, distance(colour_of_face(model, face), green));
  EXPECT_LT(worst, 0.04);
}

}  // namespace
}  // namespace mipgrad::testing
