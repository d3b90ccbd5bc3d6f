#include <mipgrad/fit/renderer.h>
#include <mipgrad/sample.h>

#include <numeric>

#include "user.h"

namespace mipgrad::test {
namespace {

namespace fs = std::filesystem;
using viewer::Application;

/// The inspected pixel's numbers against those of sample() and sample_backward() on whole levels.
void expect_librarys_numbers(const viewer::Inspection& pixel, const Pyramid& page) {
  const Context cpu = Context::cpu();
  const math::Lookup<float>& at = pixel.point.lookup;
  const SamplePoints points{ConstView(&at.u, {1, 1, 2}),
                            ConstView(&at.jacobian.du_dx, {1, 1, 2, 2})};
  const Pyramid levels(cpu, DType::float32, page[0].shape),
      by_level(cpu, DType::float32, page[0].shape);
  for (int i = 0; i < page.size(); ++i) copy(cpu, page[i], levels[i]);
  glm::vec3 colour, mean(1.0F / 3);
  math::Lookup<float> slope{};
  sample(cpu, levels, points, View(&colour.r, {1, 1, 3}), pixel.options);
  sample_backward(
      cpu, levels, points, ConstView(&mean.r, {1, 1, 3}),
      {by_level.levels(), View(&slope.u, {1, 1, 2}), View(&slope.jacobian.du_dx, {1, 1, 2, 2})},
      pixel.options);

  EXPECT_LT(glm::distance(colour, pixel.colour), 1e-3);
  EXPECT_NEAR(pixel.gradient.u, slope.u, 1e-2 * std::abs(slope.u));
  EXPECT_NEAR(pixel.gradient.jacobian.dv_dy, slope.jacobian.dv_dy,
              1e-2 * std::abs(slope.jacobian.dv_dy));
  double total = 0;
  for (const viewer::LevelReading& reading : pixel.levels) {
    const View& level = by_level[reading.level];
    for (const auto& [texel, weight] : reading.weights) {
      EXPECT_NEAR(weight, 3 * level.as<float>()[texel.second * level.strides[1] + texel.first * 3],
                  1e-3);
      total += weight;
    }
  }
  EXPECT_NEAR(total, 1, 1e-5);
}

using Filtering = User;

TEST_F(Filtering, AClickedPixelHasTheLibrarysNumbersAndTheScreensColour) {
  open(kDemo / "truth.obj");
  const viewer::FilteringTab& tab = application.filtering();
  EXPECT_GT(tab.scores().against_reference[1], tab.scores().against_reference[0] + 5);
  const glm::vec2 point = point_in("Scene", {0.6F, 0.68F});
  click_at(point);
  const viewer::Inspection pixel = tab.pixel().value_or(viewer::Inspection{});
  ASSERT_EQ(pixel.method, viewer::Method::ellipse);
  EXPECT_GT(pixel.taps.size(), 1);
  expect_librarys_numbers(pixel, application.drawable()->subject().pages[0]);
  for (int c = 0; c < 3; ++c) {
    EXPECT_NEAR(colour_at(screenshot(), point)[c], 255 * scene::linear_to_srgb(pixel.colour[c]), 2);
  }

  // The Jacobian's second row is the step to the pixel below.
  click_at(point + glm::vec2(0, 30));
  click_at(point + glm::vec2(0, 1));
  const math::Lookup<float>&at = pixel.point.lookup,
        below = tab.pixel().value_or(viewer::Inspection{}).point.lookup;
  EXPECT_NEAR(below.v - at.v, at.jacobian.dv_dy, 0.02 * std::abs(at.jacobian.dv_dy));

  click_at(point_in("Scene", {0.1F, 0.15F}));
  EXPECT_FALSE(tab.pixel());
}

TEST_F(Filtering, AnOutlinesVisibilityGradientIsItsContrast) {
  const fs::path folder = desktop.folder();
  scene::save_image(Context::cpu(), folder / "a.png",
                    {1, 1, 3, scene::SampleType::srgb8, {255, 255, 0}});
  scene::write_file(folder / "m.mtl", "newmtl a\nmap_Kd a.png\n");
  scene::write_file(folder / "m.obj",
                    "mtllib m.mtl\nusemtl a\nv -1 -1 0\nv 1 -1 0\nv 1 1 0\nv -1 1 0\n"
                    "vt 0 0\nvt 1 0\nvt 1 1\nvt 0 1\nf 1/1 2/2 3/3 4/4\n");
  open(folder / "m.obj");
  const scene::Image before = screenshot();
  click("Visibility gradients");
  EXPECT_GT(changed_share(before, screenshot(), place_of("Scene")), 0.2);
  EXPECT_TRUE(shows("Boundary"));

  // Moving the right half of the outline a pixel to the right adds a yellow pixel to each row.
  const viewer::VisibilityView& view = application.filtering().visibility();
  const viewer::VisibilityGradients& found = view.gradients();
  const glm::ivec2 middle = found.size / 2;
  double gained = 0;
  glm::ivec2 edge(0);
  for (int y = middle.y - 40; y < middle.y + 40; ++y) {
    for (int x = middle.x; x < found.size.x; ++x) {
      gained += found.gradients[found.index({x, y})].x;
      if (y == middle.y && found.colours[found.index({x, y})].r > 0) edge = {x, y};
    }
  }
  EXPECT_NEAR(gained, 80 * 2.0 / 3, 1);
  const glm::ivec2 picked =
      view.pixel_at(glm::vec2(edge + glm::ivec2(3, 0)) / glm::vec2(found.size));
  EXPECT_NEAR(picked.x, edge.x, 1);
  EXPECT_EQ(found.gradients[found.index(middle)], glm::vec2(0));
  press("v");
  EXPECT_FALSE(shows("Boundary"));
}

TEST_F(Filtering, AModelHasItsOwnWrapAndTransparency) {
  // Two squares: one clamps a red and a green texel, and a clear blue one lies before it.
  const fs::path folder = desktop.folder();
  scene::save_image(Context::cpu(), folder / "a.png",
                    {2, 1, 3, scene::SampleType::srgb8, {255, 0, 0, 0, 255, 0}});
  scene::save_image(Context::cpu(), folder / "b.png",
                    {1, 1, 4, scene::SampleType::srgb8, {0, 0, 255, 0}});
  const std::array<float, 20> vertices{-1, -1, 0,    1, -1,   0, -1,   1, 0,    1,
                                       1,  0,  1.2F, 0, 1.3F, 0, 1.2F, 1, 1.3F, 1};
  scene::write_file(folder / "m.bin",
                    {reinterpret_cast<const char*>(vertices.data()), sizeof vertices});
  scene::write_file(folder / "m.gltf",
                    R"({"asset": {"version": "2.0"}, "scenes": [{"nodes": [0, 1]}],
    "nodes": [{"mesh": 0}, {"mesh": 1, "translation": [0, 0, 0.1]}],
    "meshes": [
      {"primitives": [{"attributes": {"POSITION": 0, "TEXCOORD_0": 1}, "mode": 5, "material": 0}]},
      {"primitives": [{"attributes": {"POSITION": 0, "TEXCOORD_0": 1}, "mode": 5, "material": 1}]}],
    "materials": [{"pbrMetallicRoughness": {"baseColorTexture": {"index": 0}}},
      {"pbrMetallicRoughness": {"baseColorTexture": {"index": 1}}, "alphaMode": "BLEND"}],
    "textures": [{"source": 0, "sampler": 0}, {"source": 1}], "samplers": [{"wrapS": 33071}],
    "images": [{"uri": "a.png"}, {"uri": "b.png"}], "buffers": [{"uri": "m.bin", "byteLength": 80}],
    "bufferViews": [{"buffer": 0, "byteLength": 80}],
    "accessors": [{"bufferView": 0, "count": 4, "type": "VEC3", "componentType": 5126},
      {"bufferView": 0, "byteOffset": 48, "count": 4, "type": "VEC2", "componentType": 5126}]})");
  open(folder / "m.gltf");
  const scene::Image shown = screenshot();
  for (const float across : {0.42F, 0.58F})
    EXPECT_EQ(colour_at(shown, point_in("Scene", {across, 0.58F})), glm::vec3(0, 255, 0));
}

TEST_F(Filtering, ThePointerMovesTheCameraAndTheWipe) {
  open(kDemo / "truth.obj");
  const viewer::FilteringTab& tab = application.filtering();
  const viewer::OrbitCamera home = tab.camera();
  const scene::Image before = screenshot();
  drag(point_in("Divider", {0.5F, 0.5F}), point_in("Scene", {0.9F, 0.5F}));
  const viewer::ui::Rect scene = place_of("Scene");
  EXPECT_GT(changed_share(before, screenshot(), {point_in("Scene", {0.6F, 0.55F}), {60, 60}}), 0.5);
  EXPECT_EQ(changed_share(before, screenshot(), {point_in("Scene", {0.2F, 0.55F}), {60, 60}}), 0);
  EXPECT_EQ(tab.camera(), home);

  drag(scene.center() - glm::vec2(60, 0), scene.center());
  EXPECT_LT(tab.camera().back.x, home.back.x - 0.2);
  drag(scene.center(), scene.center() + glm::vec2(0, 40), "3");
  EXPECT_GT(tab.camera().target.y, home.target.y + 0.1);
  act({"click", "4"});
  EXPECT_LT(tab.camera().distance, home.distance);
  press("f");
  EXPECT_EQ(tab.camera(), home);
}

TEST_F(Filtering, EveryMethodOptionAndOverlayShows) {
  open(kDemo / "test/00.png");
  const viewer::FilteringTab::Scores& scores = application.filtering().scores();
  std::map<std::string, double> quality;
  for (const char* method : viewer::kMethodNames) {
    choose("Left", method);
    quality[method] = scores.against_reference[0];
    EXPECT_EQ(std::isinf(scores.between), method == std::string("Ellipse")) << method;
  }
  EXPECT_GT(quality["Bilinear"], 10);
  EXPECT_GT(quality["GPU anisotropic"], quality["Bilinear"]);
  EXPECT_GT(quality["OpenGL rule"], quality["Trilinear"]);
  EXPECT_GT(quality["Ellipse"], quality["OpenGL rule"]);
  EXPECT_GT(quality["Box"], quality["Ellipse"]);
  EXPECT_TRUE(std::isinf(quality["Reference"]));

  const auto expect_change = [&, last = screenshot()](const char* cause) mutable {
    const scene::Image now = screenshot();
    EXPECT_GT(changed_share(last, now, place_of("Scene")), 0.02) << cause;
    last = now;
  };
  auto changes = expect_change;
  choose("Filter", "Nearest"), changes("filter");
  choose("Wrap", "Reflection"), changes("wrap");
  click("Force the most taps"), changes("forced taps");
  click_at(point_in("Anisotropy", {0.1F, 0.5F})), changes("anisotropy");
  click_at(point_in("Level bias", {0.8F, 0.5F})), changes("bias");
  for (int overlay = 0; overlay < 5; ++overlay) {
    press("o"), changes("overlay");
    EXPECT_EQ(shows("Legend: Mip level"), overlay == 0);
  }
  press("d"), changes("difference");
}

TEST_F(Filtering, ThePyramidsGradientAddsUpToTheViewsPixels) {
  open(kDemo / "test/00.png");
  // Seen from above, the floor covers every pixel.
  drag(point_in("Scene", {0.2F, 0.1F}), point_in("Scene", {0.2F, 0.9F}));
  const glm::vec2 size = place_of("Scene").size;
  click("Pyramid");
  const scene::Image texels = screenshot();
  click("Level 3");
  EXPECT_GT(changed_share(texels, screenshot(), place_of("Texture")), 0.2);
  click("Gradient of the level");
  const std::vector<double>& sums = application.pyramid().level_sums();
  EXPECT_NEAR(std::accumulate(sums.begin(), sums.end(), 0.0), size.x * size.y, 10);
  EXPECT_TRUE(shows("Legend: Gradient, in pixels per texel"));
}

using Files = User;

TEST_F(Files, ComeFromADropOrTheDialogAndABadOneLosesNothing) {
  const fs::path picture = desktop.folder() / "tea %s ## é.PNG",
                 broken = desktop.folder() / "broken.obj";
  fs::copy_file(kDemo / "test/00.png", picture);
  scene::write_file(broken, "v 0 0 0\nf 1 2 3\n");
  const GLFWdropfun drop = glfwSetDropCallback(window.handle(), nullptr);
  const char* dropped = picture.c_str();
  drop(window.handle(), 1, &dropped);
  until([&] { return application.drawable() != nullptr; });
  EXPECT_EQ(application.drawable()->subject().name, picture.filename());

  click("Open…");
  type(broken);
  press("Return");
  until([&] { return !application.loading(); });
  EXPECT_NE(application.error().find("broken.obj"), std::string::npos) << application.error();
  EXPECT_EQ(application.drawable()->subject().name, picture.filename());
  click("Dismiss");
  EXPECT_FALSE(shows("Dismiss"));

  press("ctrl+o");
  type(kDemo.string() + "/");
  press("Return");
  click("Entry truth.obj");
  click("Open");
  until([&] { return !application.loading(); });
  EXPECT_EQ(application.drawable()->subject().name, "truth.obj");

  press("question");
  EXPECT_TRUE(shows("Keys"));
  press("Escape");
  EXPECT_FALSE(shows("Keys"));
}

TEST_F(Fitting, TheDemoIsFittedAndExported) {
  click("Demo");
  until([&] { return !application.loading(); });
  ASSERT_EQ(application.error(), "");
  EXPECT_EQ(application.drawable()->subject().name, "truth.obj");
  click("Fitting");
  choose("Size", "512");
  settle();
  EXPECT_EQ(status().atlas.size, 512);

  click("Step");
  settle();
  ASSERT_EQ(status().steps_done, 1);
  click("Reset");
  click("Discard");
  settle();
  EXPECT_TRUE(status().losses.empty());
  click("Start");
  click("Pause");
  settle();
  EXPECT_LT(status().steps_done, status().steps_planned);
  click("Start");
  settle();
  ASSERT_EQ(status().steps_done, status().steps_planned);
  EXPECT_LT(status().losses.back().y, status().losses.front().y);
  EXPECT_GT(status().held_out_psnrs.back().y, status().held_out_psnrs.front().y);

  const fs::path output = desktop.folder() / "tea set.obj";
  scene::write_file(output, "precious");
  click("Export…");
  type(output);
  press("Return");
  EXPECT_EQ(scene::read_file(output), "precious");
  click("Replace");
  settle();
  ASSERT_EQ(status().written, output) << application.error();
  const Context cpu = Context::cpu();
  const auto score =
      fit::Renderer(cpu, scene::load_model(output)).score(scene::load_capture(cpu, kDemo));
  EXPECT_GT(score.value_or(fit::Score{}).psnr_aligned, 26.45);

  // Neither a failed export nor a bad capture loses the fit.
  click("Export…");
  type(desktop.folder() / "nowhere/model.glb");
  press("Return");
  settle();
  EXPECT_NE(application.error().find("nowhere"), std::string::npos) << application.error();
  open(desktop.folder());
  EXPECT_NE(application.error(), "");
  EXPECT_TRUE(shows("Refine"));
}

TEST_F(Fitting, PhotosAreChosenSortedAndSwitchedOff) {
  open(kDemo);
  ASSERT_EQ(application.tab(), Application::Tab::fitting);
  click("Step");
  press("period");
  settle();
  const viewer::PhotoPanel& photos = application.fitting()->photos();
  const auto name = [&](int photo) { return application.fitting()->capture().photos[photo].name; };

  click("Camera train/09.png");
  settle();
  ASSERT_GE(photos.chosen(), 0);
  EXPECT_EQ(name(photos.chosen()), "train/09.png");
  EXPECT_EQ(status().pictured_photo, photos.chosen());
  EXPECT_EQ(status().pictures->residual.width, 416);

  click("Error");
  const int worst = photos.order()[0];
  for (const fit::PhotoState& other : status().photos)
    EXPECT_GE(status().photos[worst].error, other.error);
  EXPECT_GT(status().photos[worst].error, 0);
  click(name(worst));
  EXPECT_EQ(photos.chosen(), worst);
  const int next = photos.order()[1];
  click("Use " + name(next));
  // The table is sorted anew as the worker reports, so rows may move under the pointer.
  application.fitting()->session().set_photo_enabled(worst, false);
  click("Pose");
  settle();
  EXPECT_FALSE(status().photos[worst].enabled);
  EXPECT_FALSE(status().photos[next].enabled);
  EXPECT_FALSE(status().options.photo_model.pose);

  const scene::Image model = screenshot();
  const viewer::ui::Rect scene = place_of("Scene");
  click("Coverage");
  settle();
  EXPECT_GT(changed_share(model, screenshot(), scene), 0.1);
  click("Pictures");
  EXPECT_TRUE(shows("Quarter"));
}

}  // namespace
}  // namespace mipgrad::test
