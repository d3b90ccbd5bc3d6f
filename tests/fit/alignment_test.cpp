// Photos that don't line up, and what each part of the fit does about it.
#include <numbers>

#include "fit/shots.h"

namespace mipgrad::testing {
namespace {

class AlignmentTest : public FitTest {
 protected:
  static constexpr int kLarge = 384;

  /// One whose pixel p shows what the camera has at p + shift.
  static void add_shifted(scene::Capture& capture, const std::vector<Quad>& quads,
                          const fit::Camera& camera,
                          const std::function<glm::dvec2(glm::dvec2)>& shift) {
    add_photo(capture, camera, std::vector<float>(3 * camera.lens.width * camera.lens.height),
              [&](int, glm::dvec2 pixel, glm::vec3& rgb) {
                for (int k = 0; k < 4; ++k) {
                  const glm::dvec2 at = pixel + glm::dvec2(k % 2, k / 2) / 2.0 - 0.25;
                  const std::optional<Hit> hit = cast(quads, camera, at + shift(at));
                  rgb += (hit ? hit->quad->paint(hit->place) : glm::dvec3(0.1)) / 4.0;
                }
              });
  }

  /// The fine contrast of the middle of the texture, over the paint's.
  static double detail(const scene::Model& model, const Quad& quad) {
    const double texel = 1 / (model.textures[0].width * quad.uv_size.x);
    glm::dvec2 sums(0);
    for (int i = 0; i < 10000; ++i) {
      const glm::dvec2 p = 0.3 + glm::dvec2(i % 100, i / 100) * 0.004,
                       q = p + glm::dvec2(2 * texel, 0);
      sums += abs(glm::dvec2(colour_at(model, quad, p).y - colour_at(model, quad, q).y,
                             quad.paint(p).y - quad.paint(q).y));
    }
    return sums.x / sums.y;
  }

  const Quad wide_{{-2, -2, 0}, {4, 0, 0}, {0, 4, 0}, grain(128)};
};
MIPGRAD_TEST_ON_BOTH_DEVICES(AlignmentTest);

TEST_P(AlignmentTest, CoarseLevelsReachAPhotoThatIsThirtyPixelsOff) {
  scene::Capture capture;
  for (const fit::Camera& camera : cameras({0, 2, 4, 6, 8}, kLarge)) {
    const bool is_off = capture.photos.size() == 2;
    add_shifted(capture, {wide_}, camera,
                [&](glm::dvec2) { return is_off ? glm::dvec2(24, -18) : glm::dvec2(0); });
  }
  const fit::Optimizer optimizer = fitted(mesh_of({wide_}), capture, {.size = 512});
  EXPECT_NEAR(optimizer.photo_state(2).offset_before, 30, 1.5);
  EXPECT_LT(optimizer.photo_state(2).offset_after, 0.1);
  EXPECT_GT(optimizer.photo_state(2).correlation, 0.95);
  EXPECT_EQ(optimizer.photo_state(2).fault, fit::PhotoFault::none);
  EXPECT_GT(texture_psnr(optimizer.model(kFloat), wide_, inset_by(0.25)), 36);

  const fit::Optimizer short_sighted =
      fitted(mesh_of({wide_}), capture, {512, false, {.coarse_to_fine = false}});
  EXPECT_LT(short_sighted.photo_state(2).correlation, 0.6);
  EXPECT_NE(short_sighted.photo_state(2).fault, fit::PhotoFault::none);
}

TEST_P(AlignmentTest, TheFlowAbsorbsWhatNoPoseCan) {
  scene::Capture capture;
  for (const fit::Camera& camera : cameras({0, 2, 4, 6, 8}, kLarge)) {
    const double phase = 2 * std::numbers::pi / 5 * static_cast<double>(capture.photos.size());
    add_shifted(capture, {wide_}, camera, [&](glm::dvec2 p) {
      return 5.0 * glm::dvec2(std::sin(p.y / 45 + phase), std::cos(p.x / 55 + phase));
    });
  }
  const auto error = [&](bool warp) {
    const fit::Optimizer optimizer =
        fitted(mesh_of({wide_}), capture, {512, false, {.warp = warp}});
    const fit::Agreement agreement = optimizer.agreement().value_or(fit::Agreement{});
    EXPECT_TRUE(!warp ||
                (agreement.before.offset_pixels > 3 && agreement.after.offset_pixels < 0.3));
    return optimizer.photo_state(2).error;
  };
  EXPECT_LT(error(true), 0.3 * error(false));
}

TEST_P(AlignmentTest, TheFlowBreaksAtADepthEdge) {
  Quad back = wide_, front{{-0.5, -0.45, -1},          {1, 0, 0},   {0, 0.9, 0},
                           grain(32, {0.2, 0.3, 0.2}), {0.72, 0.1}, {0.25, 0.25}};
  back.uv_size = {0.65, 0.9};
  scene::Capture capture;
  // In one photo, the paint of the front has slid by four pixels, and that of the back has not.
  for (const fit::Camera& camera : cameras({0, 2, 4, 6, 8}, kLarge)) {
    Quad slid = front;
    if (capture.photos.size() == 2)
      slid.paint = [&](glm::dvec2 p) { return front.paint(p + glm::dvec2(0.02, 0)); };
    add_shifted(capture, {back, slid}, camera, [](glm::dvec2) { return glm::dvec2(0); });
  }
  fit::Optimizer optimizer = fitted(mesh_of({back, front}), capture, {.size = 768});
  const scene::Image residual = optimizer.photo_pictures(2).residual;
  // Either side of the front's upper edge, which the slide runs along.
  for (const auto& [top, bottom] : {std::pair(84, 96), std::pair(108, 120)}) {
    double sum = 0;
    for (int i = 0; i < 140 * (bottom - top); ++i)
      sum += std::abs(residual.bytes[4 * ((top + i / 140) * kLarge + 120 + i % 140) + 1] - 127.5);
    EXPECT_LT(sum / (140 * (bottom - top)), 8) << top;
  }
}

TEST_P(AlignmentTest, WherePhotosCannotAgreeTheBestOnesGiveTheDetail) {
  // The fine grain is another in each photo, as that of grass or water is.
  const Paint coarse = grain(16), fine = grain(256, glm::dvec3(1)),
              middle = grain(64, glm::dvec3(1));
  const auto seen_in = [&](int photo) {
    Quad quad = wide_;
    quad.paint = [=](glm::dvec2 p) {
      return coarse(p) * fine(p + double(photo)) / middle(p + double(photo));
    };
    return quad;
  };
  scene::Capture capture;
  for (const fit::Camera& camera : nine_cameras(kLarge))
    add_shifted(capture, {seen_in(static_cast<int>(capture.photos.size()))}, camera,
                [](glm::dvec2) { return glm::dvec2(0); });
  const fit::Optimizer optimizer = fitted(mesh_of({wide_}), capture, {.size = 512});
  EXPECT_GT(optimizer.agreement().value_or(fit::Agreement{}).chosen, 0.8);
  // A mean of nine would keep a third.
  EXPECT_GT(detail(optimizer.model(kFloat), seen_in(0)), 0.55);
}

TEST_P(AlignmentTest, WherePhotosAgreeNoneIsChosen) {
  const Quad quad = wall(pattern);
  fit::Optimizer optimizer(context(), mesh_of({quad}), capture_of({quad}, nine_cameras()),
                           {.size = 128});
  EXPECT_FALSE(optimizer.agreement());
  while (!optimizer.done()) optimizer.step();
  const fit::Agreement agreement =
      optimizer.agreement().value_or(fit::Agreement{.before = {}, .after = {}, .chosen = 1});
  EXPECT_LT(agreement.chosen, 0.02);
  EXPECT_LT(agreement.before.offset_pixels, 0.1);
  EXPECT_TRUE(agreement.poor_places.empty());
  for (int i = 0; i < kPhotos; ++i)
    EXPECT_EQ(optimizer.photo_state(i).fault, fit::PhotoFault::none);
}

}  // namespace
}  // namespace mipgrad::testing
