// mipgrad-bench-atlas FOLDER [FACES] [SIZE] [PAGES] [THREADS]
//
// The time and the peak memory of each stage around the fit, on a rough torus. The checksums show
// that the thread count changes no bit. The models are written to FOLDER.
#include <mipgrad/atlas/atlas.h>
#include <mipgrad/atlas/unwrap.h>
#include <mipgrad/scene/model.h>

#include <chrono>
#include <cstdio>
#include <ctime>
#include <numbers>

#include "platform/machine.h"

namespace {

using namespace mipgrad;

double megabytes(std::int64_t bytes) { return bytes / 1e6; }

template <class Vector>
std::size_t checksum(const Vector& values) {
  return std::hash<std::string_view>()(
      {reinterpret_cast<const char*>(values.data()), values.size() * sizeof values[0]});
}

/// Memory is counted from what was resident before the stage.
template <class Run, class Check>
void measure(const char* stage, const Run& run, const Check& check) {
  platform::return_freed_memory();
  const bool peak_is_reset = platform::reset_peak_resident_memory();
  const std::int64_t before = platform::host_memory().resident;
  const std::clock_t cpu_start = std::clock();
  const auto start = std::chrono::steady_clock::now();
  run();
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  const double cpu_time = 1.0 * (std::clock() - cpu_start) / CLOCKS_PER_SEC;
  const double peak = peak_is_reset ? megabytes(platform::peak_resident_memory() - before) : NAN;
  platform::return_freed_memory();
  std::printf("%-9s %7.2f %7.2f %8.0f %8.0f  %016zx\n", stage, time.count(), cpu_time, peak,
              megabytes(platform::host_memory().resident - before), check());
  std::fflush(stdout);
}

/// From -1 to 1.
float noise(std::uint64_t seed) {
  for (int round = 0; round < 2; ++round) seed = (seed ^ seed >> 31) * 0x9E3779B97F4A7C15;
  return (seed >> 40) / 8388608.0F - 1;
}

/// With hills, and with each vertex off by up to a fifth of an edge, as in a scan.
std::string torus_as_ply(int faces) {
  const int rows = std::sqrt(faces / 4), columns = 2 * rows;
  std::string file =
      "ply\nformat binary_little_endian 1.0\nelement vertex " + std::to_string(rows * columns) +
      "\nproperty float x\nproperty float y\nproperty float z\nelement face " +
      std::to_string(2 * rows * columns) + "\nproperty list uchar int vertex_indices\nend_header\n";
  const auto append = [&](const auto& value) {
    file.append(reinterpret_cast<const char*>(&value), sizeof value);
  };
  const float step = 2 * std::numbers::pi / rows;
  for (int i = 0; i < rows * columns; ++i) {
    const int row = i / columns;
    const float around = step / 2 * (i % columns), across = step * row;
    const float tube = 1 + 0.08F * std::sin(17 * around) * std::sin(9 * across);
    const float radius = 2 + tube * std::cos(across);
    append(
        glm::vec3(radius * std::cos(around), radius * std::sin(around), tube * std::sin(across)) +
        step / 5 * glm::vec3(noise(3 * i), noise(3 * i + 1), noise(3 * i + 2)));
  }
  for (int i = 0; i < rows * columns; ++i) {
    const auto at = [&](int right, int down) {
      return (i / columns + down) % rows * columns + (i + right) % columns;
    };
    for (const glm::ivec3& face :
         {glm::ivec3(at(0, 0), at(1, 0), at(1, 1)), glm::ivec3(at(0, 0), at(1, 1), at(0, 1))}) {
      append('\3');
      append(face);
    }
  }
  return file;
}

}  // namespace

int main(int count, char** arguments) try {
  if (count < 2) throw std::runtime_error("expected FOLDER [FACES] [SIZE] [PAGES] [THREADS]");
  const auto number = [&](int i, int otherwise) {
    return i < count ? std::stoi(arguments[i]) : otherwise;
  };
  const std::filesystem::path folder = arguments[1];
  const int size = number(3, 8192);
  const Context context = Context::cpu(number(5, 0));
  scene::write_file(folder / "torus.ply", torus_as_ply(number(2, 2'000'000)));
  std::printf("%-9s %7s %7s %8s %8s  checksum\n", "stage", "s", "CPU s", "peak MB", "kept MB");

  scene::Model model;
  scene::Mesh& mesh = model.mesh;
  const auto read = [&](const char* stage, const char* name) {
    mesh = {};
    measure(
        stage, [&] { mesh = scene::load_mesh(folder / name); },
        [&] { return checksum(mesh.triangles) ^ checksum(mesh.uvs); });
  };
  read("read PLY", "torus.ply");

  // The underside is unseen.
  const auto is_seen = [&](int triangle) { return mesh.position(triangle, 0).z > -0.6; };
  std::vector<float> density(mesh.triangles.size());
  for (int t = 0; t < mesh.triangle_count(); ++t)
    density[t] = is_seen(t) ? 1000 + 150 * mesh.position(t, 0).x : 0;
  atlas::Unwrapped unwrapped;
  measure(
      "unwrap",
      [&] {
        unwrapped = atlas::unwrap(context, mesh, density, {size, size, number(4, 1)});
      },
      [&] { return checksum(unwrapped.mesh.uvs); });
  mesh = std::move(unwrapped.mesh);

  atlas::TexelMap map;
  measure(
      "map", [&] { map = atlas::map_texels(context, mesh, size, size); },
      [&] { return checksum(map.triangle) ^ checksum(map.chart) ^ checksum(map.inside); });
  std::vector<atlas::SeamPair> seams;
  measure(
      "seams", [&] { seams = atlas::find_seams(mesh, size, size); },
      [&] { return checksum(seams); });

  std::vector<std::uint8_t> seen(map.inside.size());
  std::vector<float> texture(3 * seen.size());
  for (std::size_t i = 0; i < seen.size(); ++i) {
    seen[i] = map.inside[i] != 0 && is_seen(map.triangle[i]);
    for (int c = 0; c < 3 && seen[i] != 0; ++c)
      texture[3 * i + c] = 0.4F + 0.1F * mesh.position(map.triangle[i], 0)[c] + 0.02F * noise(i);
  }
  measure(
      "fill", [&] { atlas::fill(context, mesh, map, texture, seen); },
      [&] { return checksum(texture); });
  const auto quantize = [&] {
    const std::size_t floats = texture.size() / mesh.page_count;
    for (int page = 0; page < mesh.page_count; ++page) {
      model.textures.push_back(scene::from_linear(context,
                                                  std::span(texture).subspan(page * floats, floats),
                                                  size, size, 3, scene::SampleType::srgb8));
    }
  };
  measure("to 8 bits", quantize, [&] { return checksum(model.textures[0].bytes); });

  const auto save = [&](const char* stage, const char* name) {
    measure(
        stage, [&] { scene::save_model(context, folder / name, model); },
        [&] { return checksum(scene::read_file(folder / name)); });
  };
  save("save OBJ", "torus.obj");
  save("save GLB", "torus.glb");
  read("read OBJ", "torus.obj");
  read("read GLB", "torus.glb");
  std::printf("%d faces, %d charts, %d page(s), %.1f%% used\n", mesh.triangle_count(),
              unwrapped.charts, map.pages, 100 * unwrapped.used);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
