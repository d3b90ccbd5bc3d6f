#include <mipgrad/scene/files.h>

#include <glm/gtc/quaternion.hpp>
#include <unordered_map>

#include "capture_readers.h"

namespace mipgrad::scene {
namespace {

/// qw, qx, qy, qz, tx, ty, tz.
using Pose = std::array<double, 7>;

/// Collects the records of one cameras file and one images file.
class Reconstruction {
 public:
  void add_camera(const fs::path& file, std::uint32_t id, LensModel model, std::uint64_t width,
                  std::uint64_t height, const std::vector<double>& parameters) {
    if (std::max(width, height) > INT32_MAX) fail(file, "camera {} is {} x {}", id, width, height);
    try {
      if (!lenses_.emplace(id, make_lens(model, width, height, parameters)).second) {
        fail(file, "camera {} is listed twice", id);
      }
    } catch (const InvalidArgument& error) {
      fail(file, "camera {}: {}", id, error.what());
    }
  }

  void add_image(const fs::path& file, std::string_view name, std::uint32_t camera,
                 const Pose& pose) {
    const auto lens = lenses_.find(camera);
    if (lens == lenses_.end())
      fail(file, "{} uses camera {}, which is not listed", quote(name), camera);
    const glm::dquat rotation(pose[0], pose[1], pose[2], pose[3]);
    const glm::dvec3 translation(pose[4], pose[5], pose[6]);
    if (!std::isnormal(length(rotation)) || !std::isfinite(length(translation))) {
      fail(file, "{} has an invalid pose", quote(name));
    }
    if (photos.size() == max_photos) fail(file, "the limit is {} photos", max_photos);
    Photo& photo = photos.emplace_back();
    photo.name = forward_slashes(name);
    photo.lens = lens->second;
    photo.rotation = mat3_cast(normalize(rotation));
    photo.translation = translation;
  }

  std::vector<Photo> photos;

 private:
  std::unordered_map<std::uint32_t, Lens> lenses_;
};

void read_binary_cameras(const fs::path& path, Reconstruction& model) {
  const std::string contents = read_file(path);
  ByteReader bytes(path, contents);
  for (auto left = bytes.read<std::uint64_t>(); left > 0; --left) {
    const auto id = bytes.read<std::uint32_t>(), kind = bytes.read<std::uint32_t>();
    if (kind > static_cast<std::uint32_t>(LensModel::equirectangular)) {
      fail(path, "camera {} has the unknown lens model {}", id, kind);
    }
    const auto width = bytes.read<std::uint64_t>(), height = bytes.read<std::uint64_t>();
    std::vector<double> parameters(parameter_count(static_cast<LensModel>(kind)));
    for (double& value : parameters) value = bytes.read<double>();
    model.add_camera(path, id, static_cast<LensModel>(kind), width, height, parameters);
  }
}

void read_binary_images(const fs::path& path, Reconstruction& model) {
  constexpr std::size_t keypoint_size = 24;
  const platform::MappedFile file(path);  // Most of it is keypoints, which are never touched.
  ByteReader bytes(path, file.contents());
  for (auto left = bytes.read<std::uint64_t>(); left > 0; --left) {
    bytes.skip(1, sizeof(std::uint32_t));
    Pose pose;
    for (double& value : pose) value = bytes.read<double>();
    const auto camera = bytes.read<std::uint32_t>();
    const std::string_view name = bytes.read_string();
    bytes.skip(bytes.read<std::uint64_t>(), keypoint_size);
    model.add_image(path, name, camera, pose);
  }
}

void read_text_cameras(const fs::path& path, Reconstruction& model) {
  const std::string contents = read_file(path);
  for (TextReader text(path, contents); text.next_line();) {
    const auto id = text.number<std::uint32_t>("a camera id");
    const std::string_view name = text.word();
    const std::optional<LensModel> kind = find_colmap_model(name);
    if (!kind) text.expected("a COLMAP lens model", name);
    const auto width = text.number<std::uint64_t>("a width");
    const auto height = text.number<std::uint64_t>("a height");
    std::vector<double> parameters;
    while (text.has_word()) parameters.push_back(text.finite_number("a lens parameter"));
    model.add_camera(path, id, *kind, width, height, parameters);
  }
}

/// The line after an image's is often empty, and editors drop empty lines, so it is known by its
/// content: triples of numbers, where an image has nine numbers and a name.
bool is_keypoint_line(std::string_view line) {
  if (!parse_number<double>(line.substr(line.find_last_of(" \t") + 1))) return false;
  int count = 0;
  for (; count < 12 && !line.empty(); ++count) {
    if (!parse_number<double>(take_word(line))) return false;
  }
  return count % 3 == 0;
}

void read_text_images(const fs::path& path, Reconstruction& model) {
  const platform::MappedFile file(path);
  bool after_image = false;
  for (TextReader text(path, file.contents()); text.next_line();) {
    after_image = !(after_image && is_keypoint_line(text.rest()));
    if (!after_image) continue;
    text.number<std::uint32_t>("an image id");
    Pose pose;
    for (double& value : pose) value = text.finite_number("a pose");
    const auto camera = text.number<std::uint32_t>("a camera id");
    if (text.rest().empty()) text.expected("a photo's name", "");
    model.add_image(path, text.rest(), camera, pose);
  }
}

}  // namespace

bool is_colmap_model(const fs::path& folder) {
  return is_file(folder / "cameras.bin") || is_file(folder / "cameras.txt");
}

std::vector<Photo> read_colmap(const fs::path& folder) {
  Reconstruction model;
  const bool has_text = is_file(folder / "cameras.txt");
  if (!has_text || (is_file(folder / "cameras.bin") && is_file(folder / "images.bin"))) {
    read_binary_cameras(folder / "cameras.bin", model);
    read_binary_images(folder / "images.bin", model);
  } else {
    read_text_cameras(folder / "cameras.txt", model);
    read_text_images(folder / "images.txt", model);
  }
  std::stable_sort(model.photos.begin(), model.photos.end(),
                   [](const Photo& a, const Photo& b) { return a.name < b.name; });
  return std::move(model.photos);
}

}  // namespace mipgrad::scene
