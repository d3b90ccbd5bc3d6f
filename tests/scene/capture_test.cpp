#include <mipgrad/scene/capture.h>

#include <algorithm>

#include "jpeg_writer.h"
#include "scratch.h"

namespace mipgrad::scene {
namespace {

using glm::dvec2;
using glm::dvec3;
using Bytes = std::vector<std::uint8_t>;

const std::string upright = R"("transform_matrix": [[1,0,0,1],[0,1,0,2],[0,0,1,3],[0,0,0,1]])";

class CaptureTest : public ScratchTest {
 protected:
  void put_photo(const std::string& name, int width = 40, int height = 30) const {
    put(name, blank_image(width, height, 3, SampleType::srgb8));
  }
  void put_colmap(const std::string& model, const std::string& images = "images/") const {
    put(model + "cameras.txt", "\xEF\xBB\xBF# comment\r\n5 PINHOLE 40 30 50 52 20 15\r\n");
    put(model + "images.txt",
        "9 1 0 0 0 1 2 3 5 sub/b.jpg\r\n1.5 2 -1 3 4 7\r\n\r\n"
        "2 0 0 2 0 0 0 0 5 a (1).jpg\r\n4 1 0 0 0 0 0 0 5 c.jpg\r\n\r\n");
    for (const char* name : {"a (1).jpg", "sub/b.jpg", "c.jpg"}) put_photo(images + name);
  }
  Capture load(const CaptureOptions& options = {}) const {
    return load_capture(context, folder, options);
  }
  /// One frame, of the photo images/a.png.
  Photo load_json(const std::string& top, const std::string& frame = "") const {
    put_photo("images/a.png");
    put("transforms.json",
        "{" + top + R"("frames": [{"file_path": "images/a.png", )" + frame + upright + "}]}");
    return load().photos.at(0);
  }
  static std::vector<bool> held_out(const Capture& capture) {
    std::vector<bool> flags;
    flags.reserve(capture.photos.size());
    for (const Photo& photo : capture.photos) flags.push_back(photo.held_out);
    return flags;
  }
};

TEST_F(CaptureTest, MasksOfAnyLevelWorkAlsoAsJpegs) {
  put_colmap("sparse/0/");
  const auto valid = [&](const std::string& name, const Bytes& colour, int quality) {
    Image mask = blank_image(40, 30, colour.size(), SampleType::srgb8);
    for (int i = 0; i < 40 * 30; ++i) {
      if (std::hypot(i % 40 - 17, i / 40 - 13) > 9)
        std::ranges::copy(colour, &mask.bytes[i * colour.size()]);
    }
    fs::remove_all(folder / "masks");
    put("masks/" + name, quality > 0 ? to_jpeg(mask, false, quality) : encode_image(context, mask));
    const Capture capture = load({.holdout = {}, .masks = folder / "masks"});
    return load_photo(*std::ranges::find(capture.photos, "c.jpg", &Photo::name)).valid;
  };
  const Bytes expected = valid("c.png", {255}, 0);
  ASSERT_EQ(expected.at(13 * 40 + 17), 0);
  EXPECT_EQ(valid("c.png", {1}, 0), expected);
  EXPECT_EQ(valid("c.png", {0, 0, 3}, 0), expected);
  EXPECT_EQ(valid("c.jpg", {255}, 50), expected);
  EXPECT_EQ(valid("c.jpg.jpeg", {90}, 90), expected);
  EXPECT_EQ(valid("c.png", {255, 0, 0}, 90), expected);
}

TEST_F(CaptureTest, ColmapTextInEveryLayout) {
  for (const std::string model : {"sparse/0/", "sparse/", "sparse/3/", "colmap/sparse/0/", ""}) {
    fs::remove_all(folder);
    put_colmap(model, model == "sparse/3/" ? "images_4/" : "images/");
    put("Mesh.PLY", "");
    for (const fs::path& path : {folder, folder / model}) {
      const Capture capture = load_capture(context, path);
      ASSERT_EQ(capture.photos.size(), 3U) << model;
      EXPECT_TRUE(fs::equivalent(capture.mesh, folder / "Mesh.PLY"));
      EXPECT_EQ(capture.photos[0].name, "a (1).jpg");
      EXPECT_CLOSE(capture.photos[0].rotation * dvec3(1, 2, 3), dvec3(-1, 2, -3));
      EXPECT_CLOSE(capture.photos[2].camera_center(), dvec3(-1, -2, -3));
    }
  }
}

TEST_F(CaptureTest, BinaryBeatsTextAndMustBeWhole) {
  put_colmap("sparse/");
  std::string cameras, images;
  append_bytes(cameras, 1ULL, 5, 2, 40ULL, 30ULL, 60.0, 20.0, 15.0, 0.1);
  append_bytes(images, 1ULL, 8, 1.0, 0.0, 0.0, 0.0, 1.0, 2.0, 3.0, 5, std::to_array("c.jpg"), 1ULL,
               0.5, 0.5, ~0ULL);
  put("sparse/cameras.bin", cameras);
  put("sparse/images.bin", images);
  EXPECT_EQ(load().photos.at(0).lens.focal, dvec2(60));
  expect_truncations_refused("sparse/images.bin", 0, [&] { load(); });
  expect_truncations_refused("sparse/cameras.bin", 0, [&] { load(); });
}

TEST_F(CaptureTest, ReducedPhotosScaleTheLensAndOthersAreRefused) {
  put_colmap("sparse/0/");
  put_photo("images/c.jpg", 10, 8);
  EXPECT_CLOSE(load().photos[1].lens.center, dvec2(5, 4));
  EXPECT_CLOSE(load().photos[1].lens.focal, dvec2(12.5, 52 * 8 / 30.0));
  put_photo("images/c.jpg", 30, 40);
  EXPECT_EQ(refusal([&] { load(); }),
            "images/c.jpg: the photo is 30 x 40, but its camera is 40 x 30: it was rotated after "
            "calibration");
  fs::remove(folder / "images/c.jpg");
  EXPECT_EQ(load().skipped.at(0).path, folder / "images/c.jpg");
  EXPECT_EQ(load({{}, {}, true}).photos.size(), 3U);
  fs::remove(folder / "images/sub/b.jpg");
  EXPECT_EQ(refusal([&] { load(); }), "images/c.jpg: cannot read: No such file or directory");
}

TEST_F(CaptureTest, APhotoOrMaskCutAnywhereIsRefusedAtOnce) {
  put_colmap("sparse/0/");
  const Image photo = noise(8, 6, 3, SampleType::srgb8);
  constexpr int png_trailer = 28;
  for (const auto& [file, spare] :
       {std::pair(to_jpeg(photo, false), 0), std::pair(to_jpeg(photo, true), 0),
        std::pair(encode_image(context, photo), png_trailer),
        std::pair(encode_image(context, blank_image(28, 21, 3, SampleType::linear_float)), 0)}) {
    put("images/c.jpg", file + "what a phone appends \xFF");
    EXPECT_EQ(load().photos.size(), 3U);
    put("images/c.jpg", file);
    expect_truncations_refused("images/c.jpg", spare, [&] { load(); });
  }
  std::string padded = to_jpeg(noise(40, 30, 3, SampleType::srgb8), false);
  std::fill(padded.end() - 100, padded.end(), 0);  // As an interrupted download leaves it.
  put("images/c.jpg", padded);
  EXPECT_EQ(refusal([&] { load(); }), "images/c.jpg: the file is truncated");

  put_photo("images/c.jpg");
  put("masks/c.png", photo);
  expect_truncations_refused("masks/c.png", png_trailer, [&] { load({{}, folder / "masks"}); });
}

TEST_F(CaptureTest, BadPhotosAreSkippedOnRequest) {
  std::string frames;
  for (const std::string name : {"gone", "cut", "good", "square", "masked", "damaged", "half"}) {
    put_photo(name + ".png", name == "half" ? 20 : 40, name == "half" ? 15 : 30);
    frames.append(R"(,{"file_path": ")").append(name).append(R"(",)").append(upright);
    frames.append(name == "masked" ? R"(,"mask_path": "mask.png"})" : "}");
  }
  put("transforms.json", R"({"camera_angle_x": 1, "frames": [)" + frames.substr(1) + "]}");
  fs::remove(folder / "gone.png");
  fs::resize_file(folder / "cut.png", 50);
  put_photo("square.png", 30, 30);
  put_photo("mask.png", 10, 30);
  std::string damaged = to_jpeg(noise(40, 30, 3, SampleType::srgb8), false);
  put("damaged.png", damaged.erase(damaged.size() - 300, 250));

  EXPECT_THROW(load(), BadPhoto);
  EXPECT_EQ(refusal([&] { load(); }), "cut.png: the file is truncated");
  const Capture capture = load({put("own.txt", "gone\nhalf"), {}, false, true});
  ASSERT_EQ(held_out(capture), (std::vector{false, true}));
  EXPECT_CLOSE(capture.photos[0].lens.focal, 2.0 * capture.photos[1].lens.focal);
  std::string reasons;
  for (const SkippedPhoto& photo : capture.skipped) {
    reasons.append(photo.path.stem().string()).append(" < ");
    reasons.append(photo.reason.substr(folder.string().size() + 1)).append("\n");
  }
  EXPECT_EQ(reasons,
            "gone < gone.png: cannot read: No such file or directory\n"
            "cut < cut.png: the file is truncated\n"
            "square < square.png: the photo is 30 x 30, but its camera is 40 x 30\n"
            "masked < mask.png: the mask is 10 x 30, but its photo is 40 x 30\n"
            "damaged < damaged.png: bad JPEG: Corrupt JPEG data: premature end of data segment\n");

  for (const char* name : {"good.png", "half.png", "square.png"}) fs::remove(folder / name);
  EXPECT_NE(refusal([&] {
              load({{}, {}, false, true});
            }).find("none of its 7 photos is of use"),
            std::string::npos);
}

TEST_F(CaptureTest, HoldoutNames) {
  put_colmap("sparse/0/");
  put_photo("images/unregistered.jpg");
  put("holdout.txt", "c.jpg\nunregistered.jpg\n");
  EXPECT_EQ(held_out(load()), (std::vector{false, true, false}));
  EXPECT_EQ(held_out(load({put("own.txt", "\xEF\xBB\xBFimages\\A (1).JPG \r\n\r\nb"), {}})),
            (std::vector{true, false, true}));
  EXPECT_EQ(refusal([&] {
              load({put("own.txt", "c.jpg\nd.jpg"), {}});
            }),
            "own.txt: line 2: the capture has no photo \"d.jpg\"");
}

TEST_F(CaptureTest, MasksAndAlphaStayApart) {
  put_colmap("sparse/0/");
  put("images/c.jpg", Image{4, 3, 2, SampleType::srgb8, Bytes(24, 77)});
  Image mask = blank_image(8, 6, 1, SampleType::srgb8);
  mask.bytes[8 + 3] = 1;
  put("masks/c.jpg.png", mask);
  put("masks/sub/b.png", mask);
  const Capture capture = load({{}, folder / "masks"});
  const PhotoPixels pixels = load_photo(capture.photos[1]);
  EXPECT_EQ(pixels.rgb.bytes, Bytes(36, 77));
  EXPECT_EQ(pixels.alpha, Bytes(12, 77));
  EXPECT_EQ(pixels.valid, (Bytes{0, 255, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0}));
  EXPECT_TRUE(load_photo(capture.photos[0]).valid.empty());
  put("masks/sub/b.png", blank_image(30, 30, 1, SampleType::srgb8));
  EXPECT_EQ(refusal([&] { load_photo(capture.photos[2]); }),
            "masks/sub/b.png: the mask is 30 x 30, but its photo is 40 x 30");
  EXPECT_EQ(refusal([&] {
              load({{}, folder / "sparse"});
            }),
            "sparse: it holds no mask for any photo, such as \"a (1).jpg.png\"");
}

TEST_F(CaptureTest, OriginalNerfHoldsOutItsTestFrames) {
  for (const std::string part : {"train", "test"}) {
    put_photo(part + "/r_0.png");
    std::string text = R"({"camera_angle_x": 0.9272952180016122, "frames": [{"file_path": "./)";
    put("transforms_" + part + ".json",
        text.append(part).append("/r_0\", ").append(upright).append("}]}"));
  }
  for (const fs::path& path : {folder, folder / "transforms_train.json"}) {
    const Capture capture = load_capture(context, path);
    ASSERT_EQ(held_out(capture), (std::vector{false, true}));
    const Photo& photo = capture.photos[1];
    EXPECT_EQ(photo.name, "test/r_0.png");
    EXPECT_TRUE(is_pinhole(photo.lens));
    // Two ahead, one to the right and half up.
    const auto pixel = project(photo.lens, photo.rotation * dvec3(2, 2.5, 1) + photo.translation);
    EXPECT_CLOSE(pixel.value_or(dvec2(0)), dvec2(40, 5));
  }
}

TEST_F(CaptureTest, EachFrameUsesItsOwnIntrinsics) {
  put_photo("images_2/a.png");
  put_photo("images_2/b.png", 20, 20);
  put("transforms.json",
      R"({"camera_model": "OPENCV", "test_filenames": ["./images/b.png"], "frames": [)"
      R"({"file_path": "images/a.png", "w": 80, "h": 60.0, "fl_x": 100, "fl_y": 90, "cx": 42, "cy": 28,)" +
          upright +
          R"(}, {"file_path": "images\\b.png", "w": 40, "h": 40, "fl_x": 70, "k1": 0.1,)" +
          upright + "}]}");
  const Capture capture = load();
  EXPECT_EQ(held_out(capture), (std::vector{false, true}));
  EXPECT_EQ(capture.photos[0].lens.focal, dvec2(50, 45));
  EXPECT_EQ(capture.photos[0].lens.center, dvec2(21, 14));
  EXPECT_EQ(capture.photos[1].lens.focal, dvec2(35));
  EXPECT_EQ(capture.photos[1].lens.distortion[0], 0.1);
}

TEST_F(CaptureTest, Dialects) {
  EXPECT_EQ(load_json(R"("camera_model": "OPENCV", "fl_x": 10,)", R"("fl_x": 20,)").lens.focal,
            dvec2(10));
  EXPECT_EQ(load_json(R"("aabb_scale": 4, "fl_x": 10, "fl_y": 11,)", R"("fl_x": 20,)").lens.focal,
            dvec2(20));
  EXPECT_CLOSE(load_json(R"("x_fov": 90, "fl_x": 10,)").lens.focal, dvec2(20));
  EXPECT_EQ(load_json(R"("is_fisheye": true, "fl_x": 10,)").lens.model, LensModel::opencv_fisheye);
  EXPECT_EQ(load_json(R"("camera_model": "EQUIRECTANGULAR",)").lens.model,
            LensModel::equirectangular);

  const Lens lens =
      load_json(R"("fl_x": 1, "cx": 0, "cy": 0, "distortion_params": [1, 2, 3, 4, 0.5, 0],)").lens;
  const double radial = 1 + 1 / 4.0 + 2 / 16.0 + 3 / 64.0 + 4 / 256.0;
  EXPECT_CLOSE(project(lens, {1, 0, 2}).value_or(dvec2(0)), dvec2(radial / 2, 0.5 / 4));

  put("images/dynamic_mask_a.png", blank_image(40, 30, 1, SampleType::srgb8));
  EXPECT_EQ(load_photo(load_json(R"("fl_x": 1,)")).valid, Bytes(1200, 255));
  EXPECT_EQ(
      load_photo(load_json(R"("fl_x": 1,)", R"("mask_path": "images/dynamic_mask_a.png",)")).valid,
      Bytes(1200, 0));
}

TEST_F(CaptureTest, BadJsonNamesTheCause) {
  const auto cause = [&](const char* top) { return refusal([&] { load_json(top); }); };
  EXPECT_EQ(cause(""), "transforms.json: frame 1: it has no fl_x, camera_angle_x, x_fov or K");
  EXPECT_EQ(cause(R"("fl_x": "wide",)"), "transforms.json: frame 1: \"fl_x\" should be a number");
  EXPECT_EQ(cause(R"("camera_model": "VR180_L",)"),
            "transforms.json: frame 1: the camera_model \"VR180_L\" is not supported");
  EXPECT_EQ(cause(R"("fl_x": 1, "applied_scale": 1e-320,)"),
            "transforms.json: \"applied_scale\" should be a positive number");
  EXPECT_EQ(cause(std::string(300, '[').c_str()),
            "transforms.json: its JSON nests deeper than 200");
  load_json(R"("fl_x": 1,)");
  expect_truncations_refused("transforms.json", 0, [&] { load(); });
}

TEST_F(CaptureTest, PosesGoBackThroughTheAppliedTransform) {
  const std::string applied =
      R"("fl_x": 1, "applied_transform": [[1,0,0,0],[0,0,1,0],[0,-1,0,0]],)";
  EXPECT_CLOSE(load_json(applied).camera_center(), dvec3(1, -3, 2));
  EXPECT_CLOSE(load_json(applied).rotation * dvec3(0, 1, 0), dvec3(0, 0, 1));
  EXPECT_CLOSE(load_json(applied + R"("applied_scale": 0.5,)").camera_center(), dvec3(2, -6, 4));
  fs::create_directories(folder / "colmap/sparse/0");
  EXPECT_CLOSE(load_json(R"("fl_x": 1,)").camera_center(), dvec3(2, 1, -3));
}

TEST(Lens, NothingProjectsOrUnprojectsPastTheFold) {
  // r (1 - r^2 / 3) peaks at r = 1, where it is 2 / 3.
  const Lens lens = make_lens(LensModel::simple_radial, 2, 2, std::array{1.0, 0.0, 0.0, -1.0 / 3});
  EXPECT_FALSE(project(lens, {1.001, 0, 1}));
  EXPECT_FALSE(project(lens, {0, 0, -1}));
  EXPECT_FALSE(unproject(lens, {0, 0.667}));
  const dvec3 near_fold = normalize(dvec3(0.6, 0.79, 1));
  EXPECT_CLOSE(unproject(lens, project(lens, near_fold).value_or(dvec2(0))).value_or(dvec3(0)),
               near_fold);
}

TEST(Lens, FisheyesSeeBehindThemselves) {
  const Lens lens = make_lens(LensModel::simple_fisheye, 2, 2, std::array{1.0, 0.0, 0.0});
  const dvec3 behind(std::sin(2.0), 0, std::cos(2.0));
  EXPECT_CLOSE(project(lens, behind).value_or(dvec2(0)), dvec2(2, 0));
  EXPECT_CLOSE(unproject(lens, {2, 0}).value_or(dvec3(0)), behind);
  EXPECT_FALSE(unproject(lens, {3.2, 0}));
}

}  // namespace
}  // namespace mipgrad::scene
