#include <mipgrad/scene/files.h>

#include <glm/gtc/quaternion.hpp>
#include <unordered_map>

#include "captures/photo_locator.h"
#include "captures/readers.h"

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
    if (photos.size() == max_photos) fail(file, "the limit is {} photos", max_photos);
    ListedPhoto& photo = photos.emplace_back();
    photo.name = written_path(name).generic_string();
    photo.lens = lens->second;
    if (!std::isnormal(length(rotation)) || !std::isfinite(length(translation))) {
      photo.fault = length(rotation) == 0 ? "it has no pose" : "its pose is not finite";
      return;
    }
    photo.rotation = mat3_cast(normalize(rotation));
    photo.translation = translation;
  }

  std::vector<ListedPhoto> photos;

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
    for (double& value : pose) value = text.any_number("a pose");
    const auto camera = text.number<std::uint32_t>("a camera id");
    if (text.rest().empty()) text.expected("a photo's name", "");
    model.add_image(path, text.rest(), camera, pose);
  }
}

std::vector<ListedPhoto> read_model(const fs::path& folder) {
  Reconstruction model;
  const bool has_text = is_file(folder / "cameras.txt");
  if (!has_text || (is_file(folder / "cameras.bin") && is_file(folder / "images.bin"))) {
    read_binary_cameras(folder / "cameras.bin", model);
    read_binary_images(folder / "images.bin", model);
  } else {
    read_text_cameras(folder / "cameras.txt", model);
    read_text_images(folder / "images.txt", model);
  }
  std::ranges::stable_sort(model.photos, {}, &Photo::name);
  return std::move(model.photos);
}

/// COLMAP numbers its models as it finds them, so the first may be a false start.
void read_largest_model(Listing& listing) {
  Capture& capture = listing.capture;
  std::vector<fs::path> models = listing.files.folders_in(capture.cameras);
  const bool has_first = !models.empty() && models[0].filename() == "0";
  models.insert(models.begin() + has_first, capture.cameras);
  std::erase_if(models, std::not_fn(is_colmap_model));
  capture.cameras = models.at(0);
  std::vector<std::string> others;
  const auto describe = [&](const fs::path& model, std::size_t photos) {
    return fmt::format("{} ({} photos)", model.lexically_relative(capture.folder).string(), photos);
  };
  listing.photos = read_model(models[0]);
  for (const fs::path& model : std::span(models).subspan(1)) {
    try {
      std::vector<ListedPhoto> photos = read_model(model);
      fs::path other = model;
      if (photos.size() > listing.photos.size()) {
        listing.photos.swap(photos);
        capture.cameras.swap(other);
      }
      others.push_back(describe(other, photos.size()));
    } catch (const Error& error) {
      others.push_back(fmt::format("one that can't be read ({})", error.what()));
    }
  }
  for (const fs::path& model : models) add_colmap_sources(model, capture.sources);
  if (others.empty()) return;
  capture.notes.push_back(fmt::format("the largest COLMAP model is used: {}, and not {}",
                                      describe(capture.cameras, listing.photos.size()),
                                      list_some(others)));
}

}  // namespace

bool is_colmap_model(const fs::path& folder) {
  return is_file(folder / "cameras.bin") || is_file(folder / "cameras.txt");
}

void read_colmap(Listing& listing) {
  Capture& capture = listing.capture;
  // If the model's own folder was named, the photos are beside it, or up to three levels above.
  for (const char* up : model_surroundings) {
    if (capture.folder == capture.cameras &&
        find_image_folder(capture.cameras / up, listing.files)) {
      capture.folder = (capture.cameras / up).lexically_normal();
      break;
    }
  }
  read_largest_model(listing);
  const std::string images = find_image_folder(capture.folder, listing.files) ? "images/" : "";
  std::vector<std::string> names;
  names.reserve(listing.photos.size());
  for (const Photo& photo : listing.photos)
    names.push_back((fs::path(images) / photo.name).generic_string());
  const std::vector<fs::path> paths = locate_in_one_copy(capture.folder, names, listing.files);
  for (std::size_t i = 0; i < paths.size(); ++i) listing.photos[i].path = paths[i];
  capture.world.usual_mistake =
      "the mesh was made from another reconstruction than this model, or was moved after it was "
      "made";
}

}  // namespace mipgrad::scene
