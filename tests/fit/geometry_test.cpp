// Meshes, atlases and cameras of unusual kinds.
#include <numbers>

#include "fit/shots.h"

namespace mipgrad::testing {
namespace {

using GeometryTest = FitTest;
MIPGRAD_TEST_ON_BOTH_DEVICES(GeometryTest);

/// Its opposite edges differ as much as they can.
glm::dvec3 corners(glm::dvec2 p) { return {0.05 + 0.7 * p.x, 0.05 + 0.7 * p.y, 0.3}; }

TEST_P(GeometryTest, AChartThatFillsItsPageBlendsWithNoOtherEdge) {
  const Quad left{{-1, -1, 0}, {0.9, 0, 0}, {0, 2, 0}, corners, glm::dvec2(0), glm::dvec2(1)};
  Quad right = left;
  right.corner.x = 0.1, right.page = 1;
  for (const std::vector<Quad>& quads : {std::vector{left}, std::vector{left, right}}) {
    const scene::Model model =
        fitted(mesh_of(quads), capture_of(quads, nine_cameras()), {.size = 32}).model(kFloat);
    for (const Quad& quad : quads) EXPECT_LT(worst_error(model, quad), 0.04) << quads.size();
  }
}

TEST_P(GeometryTest, UvsThatTileStillRepeat) {
  const Paint tile = [](glm::dvec2 p) {
    return glm::dvec3(0.3 + 0.2 * std::sin(2 * std::numbers::pi * p.x) *
                                std::cos(2 * std::numbers::pi * p.y));
  };
  const Quad quad{{-1, -1, 0},   {2, 0, 0},
                  {0, 2, 0},     [&](glm::dvec2 p) { return tile(3.0 * p); },
                  glm::dvec2(0), glm::dvec2(3)};
  const fit::Optimizer optimizer =
      fitted(mesh_of({quad}), capture_of({quad}, nine_cameras()), {.size = 32});
  EXPECT_FALSE(optimizer.atlas().unwrapped);
  EXPECT_LT(worst_error(optimizer.model(kFloat), quad), 0.01);
}

TEST_P(GeometryTest, FarCoordinatesAndFarUvsChangeNothing) {
  const Quad quad = wall(grain(16));
  const scene::Capture capture = capture_of({quad}, nine_cameras());
  const auto psnr = [&](const scene::Mesh& mesh, const scene::Capture& photos) {
    return texture_psnr(fitted(mesh, photos, {.size = 128}).model(kFloat), quad, inset_by(0.05));
  };
  const double near = psnr(mesh_of({quad}, 4), capture);
  EXPECT_GT(near, 48);

  scene::Mesh mesh = mesh_of({quad}, 4);
  for (glm::dvec2& uv : mesh.uvs) uv += 999'990;
  EXPECT_NEAR(psnr(mesh, capture), near, 0.2);

  const glm::dvec3 offset(5e5, 5e6, 300);
  mesh = mesh_of({quad, {-offset, {0.1, 0, 0}, {0, 0.1, 0}, {}, {0.97, 0.97}, {0.02, 0.02}}}, 4);
  for (glm::dvec3& position : mesh.positions) position += offset;
  scene::Capture moved = capture;
  for (scene::Photo& photo : moved.photos) photo.translation -= photo.rotation * offset;
  EXPECT_NEAR(psnr(mesh, moved), near, 0.2);
}

class SphereTest : public FitTest {
 protected:
  static glm::dvec3 paint(glm::dvec3 point) {
    return 0.35 + 0.25 * sin(7.0 * point + 2.0 * sin(5.0 * glm::dvec3(point.y, point.z, point.x)));
  }

  /// Of the unit sphere, from outside or from inside.
  static void add_view(scene::Capture& capture, glm::dvec3 eye, glm::dvec3 target = glm::dvec3(0)) {
    const fit::Camera camera = looking(pinhole(kSide, kSide, 115), eye, target);
    add_photo(
        capture, camera, std::vector<float>(3 * kSide * kSide),
        [&](int, glm::dvec2 pixel, glm::vec3& rgb) {
          for (int k = 0; k < 16; ++k) {
            const glm::dvec2 at = pixel + (glm::dvec2(k % 4, k / 4) - 1.5) / 4.0;
            const glm::dvec3 ray = normalize(glm::dvec3((at - 48.0) / 115.0, 1)) * camera.rotation;
            const double along = -dot(eye, ray), half_chord2 = 1 - dot(eye, eye) + along * along;
            if (half_chord2 > 0) rgb += paint(eye + (along - std::sqrt(half_chord2)) * ray) / 16.0;
          }
        });
  }
  static scene::Capture six_views() {
    scene::Capture capture;
    for (const glm::dvec3 eye : {glm::dvec3(3, 0, 0), glm::dvec3(0, 3, 0.1), glm::dvec3(0, 0, 3)})
      add_view(capture, eye), add_view(capture, -eye);
    return capture;
  }
  static double psnr(const fit::Optimizer& optimizer) {
    const scene::Model model = optimizer.model(kFloat);
    const scene::Mesh& mesh = model.mesh;
    glm::dvec2 sum(0);
    for (int face = 0; face < mesh.triangle_count(); ++face) {
      const glm::dvec3 centre =
          mesh.position(face, 0) + mesh.position(face, 1) + mesh.position(face, 2);
      const glm::dvec3 error = colour_of_face(model, face) - paint(normalize(centre));
      sum += glm::dvec2(dot(error, error) / 3, 1) *
             length(cross(mesh.position(face, 1) - mesh.position(face, 0),
                          mesh.position(face, 2) - mesh.position(face, 0)));
    }
    return -10 * std::log10(sum.x / sum.y);
  }
};
MIPGRAD_TEST_ON_BOTH_DEVICES(SphereTest);

TEST_P(SphereTest, ADenserMeshGivesTheSameTexture) {
  const scene::Capture capture = six_views();
  const fit::Optimizer light = fitted(sphere(71, 1), capture, {}),
                       dense = fitted(sphere(317, 1), capture, {});
  EXPECT_GT(psnr(light), 50);
  EXPECT_NEAR(psnr(dense), psnr(light), 0.5);
  EXPECT_GT(light.surface_seen(), 0.97);
  EXPECT_NEAR(dense.surface_seen(), light.surface_seen(), 0.01);
  // New UVs cut a dense mesh into more charts.
  EXPECT_GT(psnr(fitted(sphere(317, 1), capture, {.unwrap = true})), 50);
}

TEST_P(SphereTest, ACameraInsideTheMeshIsLeftOutAndNamed) {
  scene::Capture capture = six_views();
  const double clean = psnr(fitted(sphere(71, 1), capture, {}));
  add_view(capture, {0.2, 0.1, 0}, {2, 0.3, 0.2});
  const fit::Optimizer optimizer = fitted(sphere(71, 1), capture, {});
  EXPECT_NEAR(psnr(optimizer), clean, 0.1);
  EXPECT_EQ(optimizer.photo_state(6).fault, fit::PhotoFault::misplaced);
}

TEST_P(GeometryTest, AMeshOfThinPartsIsFitted) {
  std::vector<Quad> slats;
  slats.reserve(12);
  for (int i = 0; i < 12; ++i)
    slats.push_back({{-1 + i / 6.0, -1, 0},
                     {0.06, 0, 0},
                     {0, 2, 0},
                     plain({0.6, 0.3, 0.1}),
                     {0.02 + 0.08 * i, 0.05},
                     {0.05, 0.9}});
  const scene::Model model =
      fitted(mesh_of(slats), capture_of(slats, cameras({0, 2, 6, 8}, 64)), {.size = 128})
          .model(kFloat);
  for (const Quad& slat : slats)
    EXPECT_LT(distance(colour_at(model, slat, {0.5, 0.5}), slat.paint({})), 0.2);
}

TEST_P(GeometryTest, OrthographicPhotosWithExtraChannelsAreFitted) {
  const Quad quad = wall(grain(16));
  Quad extra = quad;
  extra.paint = [](glm::dvec2 p) { return glm::dvec3(p.x - 0.5, 40 * p.y, std::sin(9 * p.x)); };
  scene::Capture capture;
  for (fit::Camera camera : cameras({0, 2, 4, 6, 8})) {
    camera.lens = scene::make_lens(scene::LensModel::orthographic, kSide, kSide,
                                   std::vector{38.0, 38.0, 48.0, 48.0});
    add_photo(capture, camera, photograph({quad}, camera));
    scene::PhotoPixels pixels = capture.photos.back().source();
    const std::vector<float> three = photograph({extra}, camera);
    for (std::size_t i = 0; i < three.size(); i += 3)
      pixels.extra.insert(pixels.extra.end(), {three[i], three[i + 1], three[i + 2], -2});
    capture.photos.back().source = [pixels] { return pixels; };
    capture.photos.back().extra_channels = 4;
  }
  capture.photos[1].translation.x += 0.03;
  fit::Optimizer optimizer = fitted(mesh_of({quad}), capture, {.size = 128});
  EXPECT_NEAR(optimizer.photo_state(1).offset_before, 0.03 * 38, 0.35);
  EXPECT_GT(texture_psnr(optimizer.model(kFloat), quad, inset_by(0.05)), 38);
  const std::vector<float> channels = optimizer.extra_channels();
  ASSERT_EQ(channels.size(), 4U * 128 * 128);
  for (int k = 16; k < 112; k += 5) {
    const glm::dvec4 truth(
        extra.paint(((glm::dvec2(k, 127 - k) + 0.5) / 128.0 - quad.uv_corner) / quad.uv_size), -2);
    for (int c = 0; c < 4; ++c)
      EXPECT_NEAR(channels[4 * ((127 - k) * 128 + k) + c], truth[c], c == 1 ? 0.3 : 0.05) << k;
  }
}

TEST_P(GeometryTest, PixelsThatAHeldOutPhotosAlphaCutsOutAreNotScored) {
  const Quad quad = wall(grain(16));
  scene::Capture capture = capture_of({quad}, nine_cameras());
  capture.photos[4].held_out = true;
  const scene::Model model = fitted(mesh_of({quad}), capture, {.size = 128}).model(kFloat);
  const auto psnr = [&] {
    return fit::Renderer(context(), model).score(capture).value_or(fit::Score{}).psnr;
  };
  const double whole = psnr();
  scene::PhotoPixels pixels = capture.photos[4].source();
  pixels.alpha.assign(kSide * kSide, 255);
  std::fill_n(pixels.alpha.begin(), 40 * kSide, 0);
  std::fill_n(pixels.rgb.bytes.begin(), 3 * 40 * kSide, 0);
  capture.photos[4].source = [&] { return pixels; };
  EXPECT_GT(whole, 45);
  EXPECT_NEAR(psnr(), whole, 1);
}

}  // namespace
}  // namespace mipgrad::testing
