// FUZZ_FORMAT is colmap (cameras, images and a holdout list, as text or binary) or json.
#include <mipgrad/scene/capture.h>

#include <cmath>

#include "driver.h"

namespace mipgrad::fuzz {
namespace {

const std::string pose = R"("transform_matrix":[[1,0,0,1],[0,0.6,-0.8,2],[0,0.8,0.6,3],[0,0,0,1]])";

std::string json(const std::string& top, const std::string& frame) {
  return "{" + top + R"(,"frames":[{"file_path":"images/a",)" + pose +
         R"(},{"file_path":"./images/b.png",)" + frame + pose + "}]}" + separator + "a\n";
}

std::filesystem::path put_model(std::string_view input) {
  if (format() == "json") {
    std::filesystem::path path = put("transforms.json", take_file(input));
    put("holdout.txt", input);
    return path;
  }
  // A binary file starts with a count, whose high bytes are 0.
  const bool binary = input.substr(0, 8).find('\0') != std::string_view::npos;
  remove(folder() / (binary ? "cameras.txt" : "cameras.bin"));
  put(binary ? "cameras.bin" : "cameras.txt", take_file(input));
  put(binary ? "images.bin" : "images.txt", take_file(input));
  put("holdout.txt", input);
  return folder();
}

}  // namespace

std::vector<std::string> seeds() {
  create_directory(folder() / "images");
  for (const char* name : {"images/a.png", "images/b.png"}) {
    put(name, scene::encode_image(Context::cpu(1),
                                  scene::blank_image(8, 6, 3, scene::SampleType::srgb8)));
  }
  if (format() == "json") {
    return {json(R"("camera_angle_x":0.7,"y_fov":40)", ""),
            json(R"("aabb_scale":4,"is_fisheye":true,"fl_x":9,"w":16,"h":12,"k1":0.1,"k2":0)",
                 R"("fl_y":8,"cx":7,"cy":5,"latlong":0,)"),
            json(R"("camera_model":"OPENCV","fl_x":9,"distortion_params":[0.1,0,0,0,0.01,0],)"
                 R"("applied_transform":[[0,1,0,0],[1,0,0,0],[0,0,-1,0]],"applied_scale":2,)"
                 R"("train_filenames":["images/a"],"test_filenames":["images/b.png"])",
                 R"("mask_path":"images/a.png",)")};
  }
  require(format() == "colmap", "FUZZ_FORMAT is colmap or json");
  std::vector<std::string> inputs = {
      "# cameras\n1 OPENCV 16 12 9 9 8 6 -0.1 0.03 0.004 0.007\n2 SIMPLE_RADIAL 8 6 5 4 3 0.1\n" +
      separator + "1 1 0 0 0 1 2 3 1 a.png\n1.5 2 -1 3 4 7\n2 0 0 1 0 0 0 0 2 b.png\n\n" +
      separator + "B\n"};
  for (int model = 0; model <= static_cast<int>(scene::LensModel::equirectangular); ++model) {
    std::string input = bytes_of(1UL, 5, model, 8UL, 6UL);
    for (int i = 0; i < scene::parameter_count(static_cast<scene::LensModel>(model)); ++i)
      input += bytes_of(i < 2 ? 8.0 - 2 * i : 0.25);
    input += separator + bytes_of(1UL, 8, 1., 0., 0., 0., 1., 2., 3., 5) + "a.png";
    inputs.push_back(input + bytes_of('\0', 1UL, 0.5, 0.5, 7UL));
  }
  return inputs;
}

void run(std::string_view input) {
  const scene::CaptureOptions options{{}, {}, input.size() % 3 == 0, input.size() % 2 == 0};
  const scene::Capture capture = scene::load_capture(Context::cpu(1), put_model(input), options);
  for (const scene::Photo& photo : capture.photos) {
    for (const std::filesystem::path& part : std::filesystem::path(photo.name))
      require(part != ".." && part != "/", "a name stays within its folder");
    const glm::dvec3 center = photo.camera_center();
    for (int axis = 0; axis < 3; ++axis) require(std::isfinite(center[axis]), "a pose is finite");
    require(photo.lens.width > 0 && photo.lens.height > 0, "a lens has a size");
    if (const auto ray = unproject(photo.lens, {1, 2})) project(photo.lens, *ray);
  }
}

}  // namespace mipgrad::fuzz
