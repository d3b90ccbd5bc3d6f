// The transforms.json of the original NeRF, of nerfstudio and of instant-ngp.
#include <mipgrad/scene/files.h>

#include <glm/geometric.hpp>
#include <glm/matrix.hpp>
#include <glm/trigonometric.hpp>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "capture_readers.h"

namespace mipgrad::scene {
namespace {

using Json = nlohmann::json;

const Json* member(const Json& object, const std::string& key) {
  const auto found = object.find(key);
  return found == object.end() || found->is_null() ? nullptr : &*found;
}

// Faults in the JSON are thrown as InvalidArgument, and given the file's name on the way out.
[[noreturn]] void expected(const std::string& key, const char* what) {
  throw InvalidArgument(fmt::format("\"{}\" should be {}", key, what));
}

double to_number(const Json& value, const std::string& key) {
  if (!value.is_number()) expected(key, "a number");
  return value.get<double>();
}

std::string to_text(const Json* value, const std::string& key) {
  if (value == nullptr || !value->is_string()) expected(key, "a string");
  return value->get<std::string>();
}

std::string to_path(const Json* value, const std::string& key) {
  return fs::path(forward_slashes(to_text(value, key))).lexically_normal();
}

/// A rotation, a uniform scale and a shift, as three or four rows of four numbers.
glm::dmat4 to_similarity(const Json* rows, const std::string& key) {
  const auto is_row = [](const Json& row) { return row.is_array() && row.size() == 4; };
  if (rows == nullptr || !rows->is_array() || rows->size() < 3 || rows->size() > 4 ||
      !std::all_of(rows->begin(), rows->end(), is_row)) {
    expected(key, "three or four rows of four numbers");
  }
  glm::dmat4 matrix(1);
  for (int i = 0; i < 12; ++i) matrix[i % 4][i / 4] = to_number((*rows)[i / 4][i % 4], key);
  if (rows->size() == 4 && std::abs(to_number((*rows)[3][0], key)) +
                                   std::abs(to_number((*rows)[3][1], key)) +
                                   std::abs(to_number((*rows)[3][2], key)) >
                               1e-4) {
    expected(key, "listed by rows, with 0, 0, 0, 1 last");
  }
  const double scale = std::cbrt(determinant(glm::dmat3(matrix)));
  const glm::dmat3 given = glm::dmat3(matrix) / scale;
  // Two steps of Newton's iteration for the polar factor remove the rounding of the digits.
  glm::dmat3 rotation = given;
  for (int step = 0; step < 2; ++step) rotation = (rotation + transpose(inverse(rotation))) / 2.0;
  for (int axis = 0; axis < 3; ++axis) {
    if (!(scale > 0 && distance(given[axis], rotation[axis]) < 0.02)) {
      expected(key, "a rotation and a shift, with no mirror or shear");
    }
    matrix[axis] = {rotation[axis] * scale, 0};
  }
  return matrix;
}

bool has_any(const Json& object, std::initializer_list<const char*> keys) {
  return std::any_of(keys.begin(), keys.end(),
                     [&](const char* key) { return member(object, key); });
}

/// One frame's intrinsics, which may stand in the frame or at the top of the file.
class Intrinsics {
 public:
  Intrinsics(const Json& top, const Json& frame)
      : instant_ngp_(has_any(top, {"aabb_scale", "is_fisheye"})),
        nerfstudio_(!instant_ngp_ && has_any(top, {"camera_model", "applied_transform",
                                                   "ply_file_path", "train_filenames"})),
        levels_{nerfstudio_ ? &top : &frame, nerfstudio_ ? &frame : &top},
        frame_(frame) {}

  std::optional<ImageSize> given_size() const {
    const ImageSize size{side("w"), side("h")};
    return size.width > 0 && size.height > 0 ? std::optional(size) : std::nullopt;
  }

  /// Whether the frame has the file's one camera, and that only suits photos of one shape. A focal
  /// length in pixels, around the middle, suits any.
  bool shares_camera() const {
    return !has_any(frame_, {"fl_x", "fl_y", "camera_angle_x", "camera_angle_y", "x_fov", "y_fov",
                             "cx", "cy"}) &&
           (find("fl_x") == nullptr || find("cx") != nullptr);
  }

  Lens lens(ImageSize size) const {
    const double w = size.width, h = size.height;
    const LensModel model = lens_model();
    if (model == LensModel::equirectangular) return make_lens(model, w, h, std::array{w, h});

    const glm::dvec2 f = focal({w, h});
    std::vector<double> parameters = {f.x, f.y, number("cx", w / 2), number("cy", h / 2)};
    const auto [k1, k2, k3, k4, p1, p2] = coefficients();
    if (model == LensModel::opencv_fisheye) {
      parameters.insert(parameters.end(), {k1, k2, k3, k4});
    } else {
      parameters.insert(parameters.end(),
                        {k1, k2, p1, p2, instant_ngp_ ? 0 : k3, instant_ngp_ ? 0 : k4});
    }
    return make_lens(model, w, h, parameters);
  }

 private:
  const Json* find(const char* key) const {
    const Json* first = member(*levels_[0], key);
    return first != nullptr ? first : member(*levels_[1], key);
  }
  double number(const char* key, double otherwise) const {
    const Json* value = find(key);
    return value != nullptr ? to_number(*value, key) : otherwise;
  }
  bool flag(const char* key) const {
    const Json* value = find(key);
    return value != nullptr &&
           (value->is_boolean() ? value->get<bool>() : to_number(*value, key) != 0);
  }
  int side(const char* key) const {
    const double value = number(key, 0);
    if (value < 0 || value > INT32_MAX) expected(key, "a size in pixels");
    return std::lround(value);
  }

  LensModel lens_model() const {
    // instant-ngp's "equirectangular" is an equal-area map. The ordinary panorama is its "latlong".
    for (const char* key : {"equirectangular", "orthographic", "ftheta_p1"}) {
      if (flag(key)) throw InvalidArgument(fmt::format("the \"{}\" lens is not supported", key));
    }
    if (flag("latlong")) return LensModel::equirectangular;
    if (flag("is_fisheye")) return LensModel::opencv_fisheye;
    if (find("camera_model") == nullptr) return LensModel::polynomial;
    const std::string name = to_text(find("camera_model"), "camera_model");
    const LensModel model = find_colmap_model(trim(name)).value_or(LensModel::fov);
    if (model <= LensModel::opencv) return LensModel::polynomial;
    if (model == LensModel::opencv_fisheye || model == LensModel::equirectangular) return model;
    throw InvalidArgument(fmt::format("the camera_model {} is not supported", quote(name)));
  }

  /// 0 if this level doesn't give it.
  static double focal_in(const Json& level, const std::string& axis, double side) {
    const std::string degrees = axis + "_fov", pixels = "fl_" + axis,
                      radians = "camera_angle_" + axis;
    const auto from_angle = [&](double angle) { return side / 2 / std::tan(angle / 2); };
    if (const Json* value = member(level, degrees))
      return from_angle(glm::radians(to_number(*value, degrees)));
    if (const Json* value = member(level, pixels)) return to_number(*value, pixels);
    if (const Json* value = member(level, radians)) return from_angle(to_number(*value, radians));
    return 0;
  }

  glm::dvec2 focal(const glm::dvec2& size) const {
    glm::dvec2 f(0);
    for (const Json* level : levels_) {
      if (f.x == 0) f.x = focal_in(*level, "x", size.x);
      if (f.y == 0) f.y = focal_in(*level, "y", size.y);
      if (f != glm::dvec2(0) && !nerfstudio_) break;
    }
    if (f == glm::dvec2(0)) throw InvalidArgument("it has no fl_x, camera_angle_x or x_fov");
    return {f.x != 0 ? f.x : f.y, f.y != 0 ? f.y : f.x};
  }

  /// k1, k2, k3, k4, p1, p2.
  std::array<double, 6> coefficients() const {
    std::array<double, 6> k{};
    const char* const names[] = {"k1", "k2", "k3", "k4", "p1", "p2"};
    const Json* list = find("distortion_params");
    if (list != nullptr && (!list->is_array() || list->size() != 6)) {
      expected("distortion_params", "six numbers");
    }
    for (int i = 0; i < 6; ++i) {
      k[i] = list != nullptr ? to_number((*list)[i], "distortion_params") : number(names[i], 0);
    }
    return k;
  }

  bool instant_ngp_, nerfstudio_;
  const Json* levels_[2];
  const Json& frame_;
};

std::optional<glm::dmat4> read_applied_transform(const Json& top, const fs::path& folder) {
  glm::dmat4 transform(1);
  if (const Json* rows = member(top, "applied_transform")) {
    transform = to_similarity(rows, "applied_transform");
  } else if (is_folder(folder / "colmap/sparse/0")) {
    transform =
        glm::dmat3(0, 1, 0, 1, 0, 0, 0, 0, -1);  // What nerfstudio did before it kept a record.
  }
  if (const Json* scale = member(top, "applied_scale")) {
    const double factor = to_number(*scale, "applied_scale");
    if (factor <= 0) expected("applied_scale", "positive");
    transform = glm::dmat4(glm::dmat3(factor)) * transform;
  }
  if (transform == glm::dmat4(1)) return std::nullopt;
  return transform;
}

std::set<std::string> read_names(const Json& top, const char* key) {
  std::set<std::string> names;
  if (const Json* list = member(top, key)) {
    for (const Json& name : *list) names.insert(to_path(&name, key));
  }
  return names;
}

/// Sets the photo's name and path. The original NeRF and instant-ngp leave the extension out.
void locate(Photo& photo, const fs::path& folder, const std::string& name) {
  // The wider search lists folders, so it waits until no extension gives the exact name.
  for (const bool exact : {true, false}) {
    for (const char* extension : {"", ".png", ".jpg", ".jpeg", ".exr"}) {
      photo.name = name + extension;
      photo.path = exact ? folder / photo.name : find_photo(folder, photo.name).value_or("");
      if (is_file(photo.path)) return;
    }
  }
  photo.name = fs::path(name).has_extension() ? name : name + ".png";
  photo.path = folder / photo.name;
}

/// All but the lens.
Photo read_frame(const Json& frame, const fs::path& folder) {
  Photo photo;
  locate(photo, folder, to_path(member(frame, "file_path"), "file_path"));
  // The JSON's cameras have y up and look along -z.
  photo.rotation = glm::dmat3(1, 0, 0, 0, -1, 0, 0, 0, -1);
  move_camera(photo, to_similarity(member(frame, "transform_matrix"), "transform_matrix"));

  const std::string dynamic_mask = dynamic_mask_name(photo.path);
  if (const Json* mask = member(frame, "mask_path")) {
    const std::string name = to_path(mask, "mask_path");
    photo.mask = find_photo(folder, name).value_or(folder / name);
  } else if (is_file(photo.path.parent_path() / dynamic_mask)) {
    photo.mask = photo.path.parent_path() / dynamic_mask;
    photo.mask_marks_ignored = true;
  }
  return photo;
}

/// The sizes that the cameras were calibrated at. Where the file gives none, that is the photo's
/// own, or the most common one among the photos that share a camera.
class CalibratedSizes {
 public:
  void add(const Intrinsics& intrinsics, const fs::path& photo) {
    Entry& entry = entries_.emplace_back(Entry{intrinsics.given_size()});
    if (entry.size) return;
    entry.shared = intrinsics.shares_camera();
    try {
      const ImageSize size = entry.size.emplace(load_image_size(photo));
      if (!entry.shared) return;
      const int count = ++counts_[{size.width, size.height}];
      if (count <= most_) return;
      most_ = count;
      usual_ = size;
    } catch (const Error&) {
      return;  // check_photos() reports it or skips it.
    }
  }

  std::optional<ImageSize> operator[](std::size_t frame) const {
    return entries_[frame].shared ? usual_ : entries_[frame].size;
  }

 private:
  struct Entry {
    std::optional<ImageSize> size;
    bool shared = false;
  };
  std::vector<Entry> entries_;
  std::map<std::pair<int, int>, int> counts_;
  int most_ = 0;
  std::optional<ImageSize> usual_;
};

}  // namespace

void read_transforms(const fs::path& path, bool held_out, Capture& capture) {
  const std::string contents = read_file(path);
  const fs::path folder = path.parent_path();
  check_json_depth(path, contents);
  capture.sources.files.push_back({fs::absolute(path), cameras_role});
  std::string place;
  try {
    const Json top =
        Json::parse(TextReader(path, contents).unread(), nullptr, true, /*ignore_comments=*/true);
    const Json* frames = member(top, "frames");
    if (frames == nullptr || !frames->is_array()) expected("frames", "a list");
    if (frames->size() > max_photos) fail(path, "the limit is {} photos", max_photos);
    // A companion file of test frames is in the same world as the file before it.
    if (capture.photos.empty()) capture.applied_transform = read_applied_transform(top, folder);
    const std::set<std::string> train = read_names(top, "train_filenames");
    std::set<std::string> test = read_names(top, "test_filenames");
    test.merge(read_names(top, "val_filenames"));

    const std::size_t first = capture.photos.size();
    CalibratedSizes sizes;
    int count = 0;
    for (const Json& frame : *frames) {
      place = fmt::format("frame {}: ", ++count);
      Photo photo = read_frame(frame, folder);
      sizes.add(Intrinsics(top, frame), photo.path);
      if (capture.applied_transform) move_camera(photo, inverse(*capture.applied_transform));
      if (!std::isfinite(length(photo.camera_center())))
        throw InvalidArgument("its pose is not finite");
      const std::string name = to_path(member(frame, "file_path"), "file_path");
      photo.held_out = held_out || test.contains(name) || (!train.empty() && !train.contains(name));
      capture.photos.push_back(std::move(photo));
    }
    for (int i = 0; i < count; ++i) {
      place = fmt::format("frame {}: ", i + 1);
      if (const auto size = sizes[i])
        capture.photos[first + i].lens = Intrinsics(top, (*frames)[i]).lens(*size);
    }
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();
    fail(path, "bad JSON:{}", message.substr(message.find(']') + 1, 200));
  } catch (const InvalidArgument& error) {
    fail(path, "{}{}", place, error.what());
  }
}

}  // namespace mipgrad::scene
