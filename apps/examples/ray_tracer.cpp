// A CPU ray tracer: a mirror ball on a chequered floor, at one ray per pixel and without aliasing.
// The core builds the pyramid, and the renderer's own loop does each lookup.
//
//     ray_tracer OUT.ppm
#include <mipgrad/math/lookup.h>
#include <mipgrad/mipgrad.h>

#include <cmath>
#include <fstream>
#include <iostream>
#include <optional>
#include <vector>

namespace {

constexpr int kWidth = 640, kHeight = 360, kTextureSize = 256;

struct Vector {
  double x, y, z;
  Vector operator+(const Vector& b) const { return {x + b.x, y + b.y, z + b.z}; }
  Vector operator*(double s) const { return {x * s, y * s, z * s}; }
  double dot(const Vector& b) const { return x * b.x + y * b.y + z * b.z; }
};

struct Path {
  std::optional<Vector> floor;  ///< Where it ends, unless that is the sky.
  float reflectance = 1;
};

/// Follows the ray through a point of the image.
Path trace(double x, double y) {
  Path path;
  Vector origin{0, 1.3, 0}, ray{(x - kWidth / 2.0) / kHeight, 0.35 - y / kHeight, 1};
  ray = ray * (1 / std::sqrt(ray.dot(ray)));
  const Vector from_ball = origin + Vector{0.8, 1, 5} * -1;
  const double along = from_ball.dot(ray), depth2 = along * along - from_ball.dot(from_ball) + 1;
  if (depth2 > 0) {
    const Vector step = ray * (-along - std::sqrt(depth2)), normal = from_ball + step;
    origin = origin + step;
    ray = ray + normal * (-2 * ray.dot(normal));
    path.reflectance = 0.5F;
  }
  if (ray.y < 0) path.floor = origin + ray * (-origin.y / ray.y);
  return path;
}

mipgrad::Pyramid chequers(const mipgrad::Context& context) {
  std::vector<float> texels;
  for (int i = 0; i < kTextureSize * kTextureSize; ++i) {
    const bool light = (i % kTextureSize / 32 + i / kTextureSize / 32) % 2 == 0;
    texels.insert(texels.end(), {light ? 0.9F : 0.3F, light ? 0.85F : 0.03F, light ? 0.7F : 0.02F});
  }
  return {context, mipgrad::ConstView(texels.data(), {1, kTextureSize, kTextureSize, 3})};
}

void render(std::ostream& ppm) {
  const mipgrad::Pyramid pyramid = chequers(mipgrad::Context::cpu());
  const auto floor = mipgrad::math::pyramid_view<const float>(pyramid);
  ppm << "P6 " << kWidth << ' ' << kHeight << " 255\n";
  for (int i = 0; i < kWidth * kHeight; ++i) {
    // Two close neighbours of the ray give the Jacobian. The texture repeats every four units.
    constexpr double kStep = 1e-4;
    const int column = i % kWidth, row = i / kWidth;
    const double x = column + 0.5, y = row + 0.5;
    const auto [hit, reflectance] = trace(x, y);
    const auto right = trace(x + kStep, y).floor, below = trace(x, y + kStep).floor;
    mipgrad::math::Values<float, 3> colour{0.35F, 0.55F, 0.9F};
    if (hit && right && below) {
      const auto slope = [](double a, double b) { return static_cast<float>((a - b) / kStep / 4); };
      colour = mipgrad::math::lookup<3>(
          floor, {.u = static_cast<float>(hit->x / 4),
                  .v = static_cast<float>(hit->z / 4),
                  .jacobian = {slope(right->x, hit->x), slope(right->z, hit->z),
                               slope(below->x, hit->x), slope(below->z, hit->z)}});
    }
    for (const float linear : colour.values) {
      ppm.put(static_cast<char>(std::lround(255 * std::pow(reflectance * linear, 1 / 2.2F))));
    }
  }
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) {
    std::cerr << "usage: ray_tracer OUT.ppm\n";
    return 2;
  }
  std::ofstream file(argv[1], std::ios::binary);
  render(file);
  if (!file.flush()) throw mipgrad::Error(std::string(argv[1]) + ": can't be written");
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
