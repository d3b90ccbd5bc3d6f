// Nine small photos of quads, in a folder of their own.
#pragma once

#include <random>

#include "fit/quads.h"
#include "support/device_test.h"

namespace mipgrad::testing {

namespace fs = std::filesystem;
inline constexpr int kSide = 96, kPhotos = 9;
inline constexpr auto kFloat = scene::SampleType::linear_float;

/// Bilinear texels must overshoot the finest waves by about half of this to draw them right.
inline constexpr double kPatternError = 0.045;

inline glm::dvec3 pattern(glm::dvec2 p) {
  const double waves =
      std::sin(55 * p.x + 9 * std::sin(7 * p.y)) * std::sin(47 * p.y + 6 * std::sin(9 * p.x));
  return glm::dvec3(0.35, 0.3 + 0.1 * p.x, 0.25) + 0.2 * waves;
}
inline Paint plain(glm::dvec3 colour) {
  return [colour](glm::dvec2) { return colour; };
}
inline Quad wall(Paint paint) { return {{-1, -1, 0}, {2, 0, 0}, {0, 2, 0}, std::move(paint)}; }

inline fit::Camera camera_number(int i) {
  const glm::dvec2 side = glm::dvec2(i % 3, i / 3) - 1.0;
  return looking(pinhole(kSide, kSide, 110), {1.2 * side.x, 1.1 * side.y, -3 - 0.05 * i},
                 {0, 0, 0});
}

class FitTest : public DeviceTest {
 protected:
  using Spoil = std::function<void(int photo, int x, int y, float* rgb)>;

  void TearDown() override { fs::remove_all(folder_); }

  scene::Capture shoot(const std::vector<Quad>& quads, const Spoil& spoil = {}, int blurred = -1) {
    fs::create_directories(folder_);
    scene::Capture capture;
    capture.folder = folder_;
    for (int i = 0; i < kPhotos; ++i) {
      const fit::Camera camera = camera_number(i);
      std::vector<float> rgb = photograph(quads, camera, i == blurred ? 3.5 : 1);
      for (int k = 0; spoil && k < kSide * kSide; ++k) spoil(i, k % kSide, k / kSide, &rgb[3 * k]);
      scene::Photo& photo = capture.photos.emplace_back();
      photo.name = std::to_string(i) + ".png";
      photo.path = save(photo.name, rgb);
      std::tie(photo.lens, photo.rotation, photo.translation) =
          std::tie(camera.lens, camera.rotation, camera.translation);
    }
    return capture;
  }

  fs::path save(const std::string& name, const std::vector<float>& rgb) const {
    const Context host = Context::cpu(1);
    scene::save_image(host, folder_ / name,
                      scene::from_linear(host, rgb, kSide, kSide, 3, scene::SampleType::srgb8));
    return folder_ / name;
  }

  fit::Optimizer fitted(const scene::Mesh& mesh, const scene::Capture& capture,
                        const fit::FitOptions& options) const {
    fit::Optimizer optimizer(context(), mesh, capture, options);
    while (!optimizer.done()) optimizer.step();
    return optimizer;
  }

  /// The largest error of a texel of the quad, at least `inset` of its side from its outline.
  static double worst_error(const scene::Model& model, const Quad& quad, double inset = 0) {
    const scene::Image& texture = model.textures[quad.page];
    double worst = -1;
    for (std::size_t i = 0; i < texture.pixel_count(); ++i) {
      const glm::dvec2 uv =
          (glm::dvec2(i % texture.width, i / texture.width) + 0.5) / double(texture.width);
      const glm::dvec2 place = (uv - quad.uv_corner) / quad.uv_size;
      if (std::max(std::abs(place.x - 0.5), std::abs(place.y - 0.5)) > 0.5 - inset) continue;
      for (int c = 0; c < 3; ++c) {
        const double error = std::abs(texture.samples<float>()[3 * i + c] - quad.paint(place)[c]);
        worst = std::isnan(error) ? INFINITY : std::max(worst, error);
      }
    }
    return worst < 0 ? INFINITY : worst;
  }

  fs::path folder_ =
      fs::temp_directory_path() / ("mipgrad fït " + std::to_string(std::random_device()()));
};

}  // namespace mipgrad::testing
