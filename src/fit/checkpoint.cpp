#include "checkpoint.h"

#include <algorithm>
#include <glm/gtc/type_ptr.hpp>

#include "runtime/parallel.h"

namespace mipgrad::fit {
namespace {

using Settings = std::array<std::int32_t, 3>;

/// In the order of their bits.
auto switches_of(auto& options) {
  auto& model = options.photo_model;
  return std::array{&options.unwrap,  &options.udim,     &model.gain, &model.gain_field,
                    &model.pose,      &model.warp,       &model.blur, &model.coarse_to_fine,
                    &model.rejection, &model.confidence, &model.masks};
}

/// The options that change the result.
Settings settings_of(const FitOptions& options) {
  std::int32_t switches = 0, bit = 0;
  for (const bool* on : switches_of(options)) switches |= *on << bit++;
  return {options.size, options.pages, switches};
}

using CameraNumbers = std::array<double, 32>;

CameraNumbers numbers_of(const scene::Photo& photo) {
  const scene::Lens& lens = photo.lens;
  CameraNumbers numbers{1.0 * photo.held_out, 1.0 * static_cast<int>(lens.model),
                        1.0 * lens.width,     1.0 * lens.height,
                        lens.focal.x,         lens.focal.y,
                        lens.center.x,        lens.center.y};
  auto next = std::ranges::copy(lens.distortion, numbers.begin() + 8).out;
  next = std::copy_n(glm::value_ptr(photo.rotation), 9, next);
  std::copy_n(glm::value_ptr(photo.translation), 3, next);
  return numbers;
}

/// Another build may have rounded them differently.
bool is_same_camera(const CameraNumbers& a, const CameraNumbers& b) {
  return std::ranges::equal(
      a, b, [](double x, double y) { return std::abs(x - y) <= 1e-11 * (1 + std::abs(x)); });
}

template <class List>
std::uint32_t crc_of_list(const List& list, std::uint32_t so_far) {
  return crc_of(std::as_bytes(std::span(list)), so_far);
}

/// A file that has gone must not keep a fit from being saved.
std::uint32_t crc_if_readable(const std::filesystem::path& path) {
  try {
    return path.empty() ? 0 : crc_of_file(path);
  } catch (const Error&) {
    return 0;
  }
}

void write_inputs(CheckpointWriter& file, const FitState& state, const Fingerprints& inputs) {
  const std::vector<scene::Photo>& photos = state.capture.photos;
  file.values(settings_of(state.options), inputs.mesh, static_cast<std::uint32_t>(photos.size()));
  for (std::size_t i = 0; i < photos.size(); ++i)
    file.values(inputs.photos[i], numbers_of(photos[i]));
}

void check_inputs(CheckpointReader& file, const Context& context, const scene::Capture& capture,
                  const FitOptions& options, Fingerprints& inputs) {
  const auto expect = [&](bool same, const std::string& difference) {
    if (!same) file.fail("is the checkpoint of another fit: " + difference);
  };
  Settings settings{};
  std::uint32_t mesh = 0, photos = 0;
  file.values(settings, mesh, photos);
  expect(mesh == inputs.mesh, "the mesh differs");
  expect(photos == capture.photos.size(), "it had " + std::to_string(photos) + " photos");
  expect(settings[0] == options.size,
         settings[0] == 0 ? "it had no size given" : "its size was " + std::to_string(settings[0]));
  expect(settings == settings_of(options), "its unwrapping or photo model differs");
  read_photo_files(context, capture, inputs);
  for (std::size_t i = 0; i < photos; ++i) {
    glm::uvec2 sums(0);
    CameraNumbers camera{};
    file.values(sums, camera);
    const scene::Photo& photo = capture.photos[i];
    const glm::uvec2 now = inputs.photos[i];
    // A held-out photo has no part in the result, so it may be missing then or now.
    if (photo.held_out && camera[0] == 1 && (sums.x == 0 || now.x == 0)) continue;
    expect(sums.x == now.x, photo.name + " differs");
    expect(sums.y == now.y || (photo.held_out && (sums.y == 0 || now.y == 0)),
           "the mask of " + photo.name + " differs");
    expect(camera[0] == photo.held_out, "the held-out photos differ, at " + photo.name);
    expect(is_same_camera(camera, numbers_of(photo)), "the camera of " + photo.name + " differs");
  }
}

// Each transfer() writes its second argument, or reads into it.

void transfer_atlas(auto& file, auto& atlas, auto& mesh) {
  file.values(atlas.size, atlas.pages, atlas.unwrapped, atlas.faces_without_uv_area,
              atlas.faces_given_room);
  file.list(mesh.uvs);
  file.list(mesh.triangle_uvs);
  file.list(mesh.triangle_pages);
}

void transfer_fit(auto& file, auto& fit) {
  file.values(fit.turn, fit.shift, fit.log_gain, fit.warp_pixels, fit.blur2);
  file.list(fit.log_field.values);
  file.list(fit.warp.values);
}

void transfer_photo(auto& file, auto& photo) {
  auto& totals = photo.totals;
  file.values(photo.enabled, totals.pixels, totals.rejected, totals.confidence, totals.squared);
  transfer_fit(file, photo.fit);
  transfer_fit(file, photo.traced);
  file.list(photo.doubts);
}

/// Some rows at a time, so that it takes next to no memory.
template <class File>
void transfer_texels(File& file, const Context& context, const View& array) {
  const std::int64_t height = array.shape[1], row_floats = array.shape[2] * array.shape[3];
  const std::int64_t rows = divide_up(1 << 18, row_floats);
  DeviceArray<float> dense;
  std::vector<float> host;
  for (std::int64_t top = 0; top < height; top += rows) {
    const View part = array.sliced(1, top, std::min(rows, height - top));
    host.resize(part.elements());
    if constexpr (File::kReads) {
      file.bytes(std::as_writable_bytes(std::span(host)));
      file.require(std::ranges::all_of(host, [](float value) { return std::isfinite(value); }));
      dense.assign(context, host);
      copy(context, dense.floats(part.shape), part);
    } else {
      dense.resize(context, part.elements());
      copy(context, part, dense.floats(part.shape));
      context.download(host.data(), dense.data(), host.size() * sizeof(float));
      file.bytes(std::as_bytes(std::span(host)));
    }
  }
}

void transfer_progress(auto& file, auto& state, auto& triangle_seen, auto& solving) {
  auto& schedule = state.schedule;
  file.values(schedule.steps_done, schedule.dropped, schedule.half_done, schedule.settled,
              state.views_changed, state.prior, state.loss, state.total_confidence);
  for (auto& photo : state.photos) transfer_photo(file, photo);
  file.list(triangle_seen);
  file.values(solving.is_under_way, solving.alignment);
  for (const View& array : state.solver.lasting_arrays(solving.is_under_way))
    transfer_texels(file, state.context, array);
  file.finish();
}

template <class Vector>
bool is_within(const Vector& vector, double limit) {
  return glm::all(glm::lessThanEqual(glm::abs(vector), Vector(limit)));
}

bool is_valid(const PhotoFit& fit) {
  const auto is_grid_within = [](const auto& grid, double limit) {
    return std::ssize(grid.values) == grid.columns * grid.rows &&
           std::ranges::all_of(grid.values, [&](auto value) { return is_within(value, limit); });
  };
  return is_within(fit.turn, 1e6) && is_within(fit.shift, 1e30) && is_within(fit.log_gain, 40) &&
         is_grid_within(fit.log_field, 40) && is_grid_within(fit.warp, 1e6) && fit.blur2 >= 1 &&
         fit.blur2 <= kMostBlur2 && fit.warp_pixels >= 0;
}

bool is_valid(const FittedPhoto& photo) {
  const auto is_doubt = [](const Doubt& doubt) {
    return doubt.outlier_error > 0 && doubt.trust > 0 && doubt.trust <= 1;
  };
  return is_valid(photo.fit) && is_valid(photo.traced) &&
         (photo.doubts.empty() || std::ssize(photo.doubts) == photo.patches.count()) &&
         std::ranges::all_of(photo.doubts, is_doubt) && photo.totals.pixels >= 0 &&
         photo.totals.pixels <= 2.0f * photo.fit.grid.padded_pixels();
}

}  // namespace

std::uint32_t fingerprint_of(const scene::Mesh& mesh) {
  // In single precision, for the same reason as the cameras' tolerance.
  std::uint32_t crc =
      crc_of_list(std::vector<glm::vec3>(mesh.positions.begin(), mesh.positions.end()), 0);
  crc = crc_of_list(mesh.triangles, crc);
  crc = crc_of_list(std::vector<glm::vec2>(mesh.uvs.begin(), mesh.uvs.end()), crc);
  return crc_of_list(mesh.triangle_uvs, crc);
}

std::uint32_t fingerprint_of(const scene::Capture& capture, const FitOptions& options) {
  std::uint32_t crc = crc_of_list(settings_of(options), options.resume.empty());
  for (const scene::Photo& photo : capture.photos)
    crc = crc_of_list(numbers_of(photo), crc_of_list(photo.name, crc));
  return crc;
}

void read_photo_files(const Context& context, const scene::Capture& capture, Fingerprints& inputs) {
  if (!inputs.photos.empty()) return;
  std::vector<glm::uvec2> sums(capture.photos.size());
  parallel_ranges(context, std::ssize(sums), 1, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t i = begin; i < end; ++i) {
      const scene::Photo& photo = capture.photos[i];
      sums[i] = {crc_if_readable(photo.path), crc_if_readable(photo.mask)};
    }
  });
  inputs.photos = std::move(sums);
}

void save_checkpoint(const std::filesystem::path& path, const FitState& state,
                     Fingerprints& inputs) {
  read_photo_files(state.context, state.capture, inputs);
  scene::StagedFiles files;
  files.stream(path, [&](const scene::ByteSink& sink) {
    CheckpointWriter file(sink);
    write_inputs(file, state, inputs);
    transfer_atlas(file, state.atlas, state.mesh);
    const std::vector<std::uint8_t> seen = state.views.triangle_seen.download(state.context);
    transfer_progress(file, state, seen, state.solver.solving());
  });
  files.commit();
}

FitOptions options_of_checkpoint(const std::filesystem::path& path) {
  Settings settings{};
  CheckpointReader(path).values(settings);
  FitOptions options{.size = settings[0], .pages = settings[1], .resume = path};
  int bit = 0;
  for (bool* on : switches_of(options)) *on = (settings[2] >> bit++ & 1) != 0;
  return options;
}

int read_steps_done(const std::filesystem::path& path, const Context& context,
                    const scene::Capture& capture, const FitOptions& options,
                    Fingerprints& inputs) {
  CheckpointReader file(path);
  check_inputs(file, context, capture, options, inputs);
  AtlasSummary atlas;
  scene::Mesh uvs;
  transfer_atlas(file, atlas, uvs);
  Schedule schedule;
  file.values(schedule.steps_done);
  return schedule.steps_done;
}

int steps_in_checkpoint(const std::filesystem::path& path, const Context& context,
                        const scene::Mesh& mesh, const scene::Capture& capture,
                        const FitOptions& options) {
  Fingerprints inputs{fingerprint_of(mesh)};
  return read_steps_done(path, context, capture, options, inputs);
}

AtlasSummary read_atlas(CheckpointReader& file, const Context& context, scene::Mesh& mesh,
                        const scene::Capture& capture, const FitOptions& options,
                        Fingerprints& inputs) {
  check_inputs(file, context, capture, options, inputs);
  AtlasSummary atlas;
  transfer_atlas(file, atlas, mesh);
  mesh.page_count = atlas.pages;
  file.require(atlas.size >= 16 && atlas.size <= 16384 && atlas.pages >= 1 &&
               atlas.pages <= 1 << 22);
  file.require_bytes(std::int64_t{16} * atlas.size * atlas.size * atlas.pages);
  const auto is_uv = [&](const glm::ivec3& corners) {
    return std::min({corners.x, corners.y, corners.z}) >= 0 &&
           std::max({corners.x, corners.y, corners.z}) < std::ssize(mesh.uvs);
  };
  file.require(mesh.triangle_uvs.size() == mesh.triangles.size() &&
               (mesh.triangle_pages.size() == mesh.triangles.size() ||
                (mesh.triangle_pages.empty() && atlas.pages == 1)) &&
               std::ranges::all_of(mesh.uvs, [](glm::dvec2 uv) { return is_within(uv, 1e300); }) &&
               std::ranges::all_of(mesh.triangle_uvs, is_uv) &&
               std::ranges::all_of(mesh.triangle_pages,
                                   [&](int page) { return page >= 0 && page < atlas.pages; }));
  return atlas;
}

void read_progress(CheckpointReader& file, FitState& state) {
  std::vector<std::uint8_t> seen;
  TextureSolver::Solving solving;
  transfer_progress(file, state, seen, solving);
  file.require(state.schedule.is_valid() && state.prior <= Prior::by_noise &&
               (solving.is_under_way || !state.schedule.needs_linear_problem()) &&
               is_within(solving.alignment, 1e300) && seen.size() == state.mesh.triangles.size());
  for (std::size_t i = 0; i < state.photos.size(); ++i) {
    file.require(is_valid(state.photos[i]) &&
                 !(state.photos[i].enabled && state.capture.photos[i].held_out));
  }
  state.views.triangle_seen.assign(state.context, seen);
  state.solver.take_up(solving);
}

}  // namespace mipgrad::fit
