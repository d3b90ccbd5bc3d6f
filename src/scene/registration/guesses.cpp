#include "registration/guesses.h"

#include <mipgrad/scene/files.h>

#include <utility>

#include "captures/listing.h"
#include "io/json.h"

namespace mipgrad::scene {
namespace {

/// The 48 ways to reorder and negate the axes. Those between y up and z up come after the identity.
std::vector<glm::dmat3> axis_changes() {
  std::vector<glm::dmat3> all{
      glm::dmat3(1), {1, 0, 0, 0, 0, -1, 0, 1, 0}, {1, 0, 0, 0, 0, 1, 0, -1, 0}, flip_y_and_z};
  std::array order{0, 1, 2};
  do {
    for (int signs = 0; signs < 8; ++signs) {
      glm::dmat3 change(0);
      for (int axis = 0; axis < 3; ++axis) change[order[axis]][axis] = signs >> axis & 1 ? -1 : 1;
      if (std::ranges::count(all, change) == 0) all.push_back(change);
    }
  } while (std::ranges::next_permutation(order).found);
  return all;
}

/// Such as "(x, z, -y)".
std::string describe(const glm::dmat3& change) {
  std::array<std::string, 3> names;
  for (int i = 0; i < 9; ++i) {
    if (const double entry = change[i % 3][i / 3]; entry != 0)
      names[i / 3] = fmt::format("{}{}", entry < 0 ? "-" : "", "xyz"[i % 3]);
  }
  return fmt::format("({}, {}, {})", names[0], names[1], names[2]);
}

Guess changed(const Guess& base, const glm::dmat3& change, double scale) {
  std::string what;
  if (change != glm::dmat3(1))
    what = fmt::format("{} from (x, y, z) to {}", determinant(change) < 0 ? "mirrored" : "turned",
                       describe(change));
  if (scale != 1) {
    what += fmt::format("{}{:.4g} times {}", what.empty() ? "" : ", and ",
                        std::max(scale, 1 / scale), scale > 1 ? "as large" : "as small");
  }
  const std::string start =
      base.finding.empty() ? "against the cameras' coordinates, the mesh is " : base.finding + ", ";
  return {glm::dmat4(change * scale) * base.transform, {}, start + what};
}

/// nerfstudio's record of how it centred and scaled the world, which its exports are in.
std::vector<fs::path> find_dataparser_files(const fs::path& capture, const fs::path& mesh) {
  constexpr const char* name = "dataparser_transforms.json";
  FileFinder files;
  std::vector<fs::path> found, folders{capture};
  for (const char* up : {".", "..", "../.."})
    folders.push_back(
        (fs::absolute(mesh.empty() ? capture / "." : mesh).parent_path() / up).lexically_normal());
  // Runs lie in outputs/SCENE/METHOD/TIME.
  std::vector<fs::path> runs;
  runs.reserve(folders.size());
  for (const fs::path& folder : folders) runs.push_back(folder / "outputs");
  for (int depth = 0; depth < 3; ++depth) {
    for (const fs::path& folder : std::exchange(runs, {}))
      std::ranges::copy(files.folders_in(folder), std::back_inserter(runs));
  }
  folders.insert(folders.end(), runs.begin(), runs.end());
  constexpr std::size_t most = 8;
  for (const fs::path& folder : folders) {
    std::error_code absent;
    const auto is_same = [&](const fs::path& other) {
      return fs::equivalent(other, folder / name, absent);
    };
    if (is_file(folder / name) && found.size() < most && std::ranges::none_of(found, is_same))
      found.push_back(folder / name);
  }
  return found;
}

glm::dmat4 read_dataparser_file(const fs::path& path) {
  const Json record = parse_json(path, read_file(path));
  return citing(path, [&] {
    const std::vector<double> rows = numbers_at(record, "transform");
    if (rows.size() != 12 && rows.size() != 16) expected("transform", "three rows of four numbers");
    const auto move =
        as_similarity(glm::dmat4(glm::dmat3(number_at(record, "scale"))) * affine_by_rows(rows));
    if (!move) expected("transform", "a rotation and a shift, with a positive scale");
    return *move;
  });
}

}  // namespace

View Guess::apply(View view) const {
  if (convention.is_world_to_camera) {
    const glm::dmat3 in_file = transpose(flip_y_and_z * view.rotation);
    view.rotation = flip_y_and_z * in_file;
    view.center = -(view.center * in_file);
  }
  if (convention.has_opencv_axes) view.rotation = flip_y_and_z * view.rotation;
  const double scale = length(glm::dvec3(transform[0]));
  view.center = transform * glm::dvec4(view.center, 1);
  view.rotation = view.rotation * transpose(glm::dmat3(transform) / scale);
  if (is_orthographic(view.lens)) view.lens.focal /= scale;
  return view;
}

void Guess::apply(Photo& photo) const {
  const View view = apply(View(photo));
  photo.lens = view.lens;
  photo.rotation = view.rotation;
  photo.translation = -(view.rotation * view.center);
}

std::vector<Guess> recorded_guesses(Capture& capture, const Mesh& mesh, const fs::path& mesh_path) {
  std::vector<Guess> guesses;
  const auto add = [&](const glm::dmat4& transform, const std::string& name) {
    const auto is_same = [&](const glm::dmat4& other) {
      const glm::dmat4 change = transform - other;
      return length(change[0]) + length(change[1]) + length(change[2]) + length(change[3]) < 1e-6;
    };
    if (!is_same(glm::dmat4(1)) && std::ranges::none_of(guesses, is_same, &Guess::transform))
      guesses.push_back({transform, {}, "the mesh is in " + name});
  };
  for (const Frame& frame : capture.world.other_frames) add(frame.transform, frame.name);
  // Each of these may start from any of the capture's own frames.
  std::vector<Frame> further;
  const auto turn = as_similarity(glm::dmat4(mesh.upright_turn.value_or(glm::dmat3(0))));
  if (turn) further.push_back({*turn, "the upright coordinates that it records"});
  for (const fs::path& path : find_dataparser_files(capture.folder, mesh_path)) {
    capture.sources.files.push_back(
        {fs::absolute(path), "nerfstudio's record of the mesh's coordinates"});
    try {
      further.push_back({read_dataparser_file(path), "the coordinates of " + path.string()});
    } catch (const Error& error) {
      capture.notes.push_back(fmt::format("this is passed over: {}", error.what()));
    }
  }
  for (const Frame& frame : further) {
    const std::size_t before = guesses.size();
    add(frame.transform, frame.name);
    if (turn && &frame == further.data() && guesses.size() > before)
      guesses.back().is_stated = true;
    for (const Frame& start : capture.world.other_frames)
      add(frame.transform * start.transform, frame.name);
  }
  return guesses;
}

std::vector<Guess> blind_guesses(const World& world, std::span<const Guess> recorded,
                                 bool only_usual) {
  std::vector<Guess> guesses;
  if (world.has_loose_conventions) {
    guesses = {
        {.convention = {true, false},
         .finding = "the cameras have OpenCV's axes, with y down and z forward"},
        {.convention = {true, true},
         .finding = "the cameras' matrices are world-to-camera ones, with OpenCV's axes"},
        {.convention = {false, true}, .finding = "the cameras' matrices are world-to-camera ones"}};
  }
  const std::vector<glm::dmat3> changes = axis_changes();
  const auto add = [&](const Guess& base, std::size_t first_changes,
                       std::initializer_list<double> scales, bool mirrors = false) {
    for (const double scale : scales) {
      for (const glm::dmat3& change : std::span(changes).first(first_changes)) {
        if ((determinant(change) < 0) == mirrors && (scale != 1 || change != glm::dmat3(1)))
          guesses.push_back(changed(base, change, scale));
      }
    }
  };
  constexpr double inch = 0.0254, foot = 0.3048;
  constexpr std::size_t usual = 4, all = 48;
  add({}, only_usual ? usual : all, {1});
  add({}, only_usual ? 1 : usual, {100, 0.01, 1000, 0.001});
  if (only_usual) return guesses;
  add({}, usual, {10, 0.1, 1 / inch, inch, 1 / foot, foot});
  for (const Guess& base : recorded.first(std::min<std::size_t>(recorded.size(), 4)))
    add(base, usual, {1, 100, 0.01});
  add({}, all, {1}, true);
  return guesses;
}

}  // namespace mipgrad::scene
