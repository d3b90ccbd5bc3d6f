// Captures whose photos are arrays, from any cameras, and the measures of a fitted texture.
#pragma once

#include <numbers>

#include "fit/fit_test.h"

namespace mipgrad::testing {

using Retouch = std::function<void(int photo, glm::dvec2 pixel, glm::vec3& rgb)>;

/// Of the same contrast at every scale from a quarter of the quad down to 1 / `finest` of it.
inline Paint grain(double finest, glm::dvec3 colour = glm::dvec3(0.3, 0.27, 0.22)) {
  return [=](glm::dvec2 p) {
    const auto at = [](glm::ivec2 node, int octave) {
      auto bits = static_cast<std::uint32_t>(node.x) * 0x9E3779B1U ^
                  static_cast<std::uint32_t>(node.y) * 0x85EBCA77U ^ octave * 0xC2B2AE3DU;
      bits = (bits ^ bits >> 15) * 0x2C1B3C6DU;
      return ((bits ^ bits >> 13) * 0x297A2D39U >> 8) * 0x1p-23 - 1;
    };
    double sum = 0;
    for (int cells = static_cast<int>(finest); cells >= 4; cells /= 2) {
      const glm::dvec2 place = p * double(cells), t = glm::smoothstep(0.0, 1.0, glm::fract(place));
      const glm::ivec2 node = glm::floor(place);
      sum += glm::mix(glm::mix(at(node, cells), at(node + glm::ivec2(1, 0), cells), t.x),
                      glm::mix(at(node + glm::ivec2(0, 1), cells), at(node + 1, cells), t.x), t.y);
    }
    return colour * std::exp(0.3 * sum);
  };
}

inline void add_photo(scene::Capture& capture, const fit::Camera& camera, std::vector<float> rgb,
                      const Retouch& retouch = {},
                      scene::SampleType type = scene::SampleType::srgb8) {
  const int number = static_cast<int>(capture.photos.size()), width = camera.lens.width;
  for (int i = 0; retouch && i < std::ssize(rgb) / 3; ++i)
    retouch(number, glm::dvec2(i % width, i / width) + 0.5,
            reinterpret_cast<glm::vec3&>(rgb[3 * i]));
  scene::Photo& photo = capture.photos.emplace_back();
  photo.name = std::to_string(number) + ".png";
  std::tie(photo.lens, photo.rotation, photo.translation) =
      std::tie(camera.lens, camera.rotation, camera.translation);
  photo.source =
      [image = scene::from_linear(Context::cpu(1), rgb, width, camera.lens.height, 3, type)] {
        return scene::PhotoPixels{image, {}, {}};
      };
}

inline scene::Capture capture_of(const std::vector<Quad>& quads,
                                 const std::vector<fit::Camera>& cameras,
                                 const Retouch& retouch = {},
                                 scene::SampleType type = scene::SampleType::srgb8) {
  scene::Capture capture;
  for (const fit::Camera& camera : cameras)
    add_photo(capture, camera, photograph(quads, camera), retouch, type);
  return capture;
}

/// Some of camera_number()'s, with this many pixels across.
inline std::vector<fit::Camera> cameras(std::initializer_list<int> numbers, int side = kSide) {
  std::vector<fit::Camera> result;
  for (const int i : numbers) {
    result.push_back(camera_number(i));
    result.back().lens = scene::rescaled(result.back().lens, side, side);
  }
  return result;
}
inline std::vector<fit::Camera> nine_cameras(int side = kSide) {
  return cameras({0, 1, 2, 3, 4, 5, 6, 7, 8}, side);
}

/// Its UVs are longitude and latitude, and its faces wind anticlockwise from outside.
inline scene::Mesh sphere(int parallels, double radius) {
  scene::Mesh mesh;
  const int meridians = 2 * parallels;
  for (int j = 0; j <= parallels; ++j) {
    for (int i = 0; i <= meridians; ++i) {
      const double down = std::numbers::pi * j / parallels,
                   around = std::numbers::pi * (i % meridians) / parallels,
                   ring = j % parallels ? std::sin(down) : 0;
      mesh.positions.push_back(
          radius * glm::dvec3(ring * std::cos(around), std::cos(down), ring * std::sin(around)));
      mesh.uvs.push_back(0.05 + 0.9 * glm::dvec2(i, j) / glm::dvec2(meridians, parallels));
      const int a = j * (meridians + 1) + i, below = a + meridians + 1;
      if (i < meridians && j > 0 && j < parallels) mesh.triangles.emplace_back(a, a + 1, below + 1);
      if (i < meridians && j + 1 < parallels) mesh.triangles.emplace_back(a, below + 1, below);
    }
  }
  mesh.triangle_uvs = mesh.triangles;
  mesh.triangle_pages.resize(mesh.triangles.size());
  return mesh;
}

/// At the face's centre.
inline glm::dvec3 colour_of_face(const scene::Model& model, int face) {
  const scene::Image& texture = model.textures[0];
  const glm::dvec2 place =
      (model.mesh.uv(face, 0) + model.mesh.uv(face, 1) + model.mesh.uv(face, 2)) *
          (texture.width / 3.0) -
      0.5;
  const glm::dvec2 t = glm::fract(place);
  const auto at = [&](int x, int y) {
    const glm::ivec2 texel =
        glm::clamp(glm::ivec2(glm::floor(place)) + glm::ivec2(x, y), 0, texture.width - 1);
    return glm::dvec3(texture.samples<glm::vec3>()[texel.y * texture.width + texel.x]);
  };
  return glm::mix(glm::mix(at(0, 0), at(1, 0), t.x), glm::mix(at(0, 1), at(1, 1), t.x), t.y);
}

inline glm::dvec3 colour_at(const scene::Model& model, const Quad& quad, glm::dvec2 place) {
  const scene::Image& texture = model.textures[quad.page];
  const glm::ivec2 texel = (quad.uv_corner + place * quad.uv_size) * double(texture.width);
  return texture.samples<glm::vec3>()[texel.y * texture.width + texel.x];
}

/// On sRGB values, of the texels whose place on the quad `counts`.
inline double texture_psnr(const scene::Model& model, const Quad& quad,
                           const std::function<bool(glm::dvec2)>& counts, double white = 1) {
  const scene::Image& texture = model.textures[quad.page];
  glm::dvec2 sum(0);
  for (std::size_t i = 0; i < texture.pixel_count(); ++i) {
    const glm::dvec2 uv =
        (glm::dvec2(i % texture.width, i / texture.width) + 0.5) / double(texture.width);
    const glm::dvec2 place = (uv - quad.uv_corner) / quad.uv_size;
    if (!counts(place)) continue;
    for (int c = 0; c < 3; ++c) {
      const double error =
          scene::linear_to_srgb(static_cast<float>(texture.samples<float>()[3 * i + c] / white)) -
          scene::linear_to_srgb(static_cast<float>(quad.paint(place)[c]));
      sum += glm::dvec2(error * error, 1);
    }
  }
  return -10 * std::log10(sum.x / sum.y);
}

inline std::function<bool(glm::dvec2)> inset_by(double inset) {
  return [=](glm::dvec2 p) {
    return std::max(std::abs(p.x - 0.5), std::abs(p.y - 0.5)) <= 0.5 - inset;
  };
}

}  // namespace mipgrad::testing
