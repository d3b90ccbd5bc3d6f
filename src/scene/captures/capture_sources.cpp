// Where a capture's readers look. It errs on the wide side, since a file that lands in one of these
// places changes every later fit without a word.
#include <map>

#include "captures/listing.h"
#include "captures/mask.h"

namespace mipgrad::scene {
namespace {

constexpr std::string_view photo_role = "one of the capture's photos",
                           mask_role = "one of the capture's masks",
                           either_role = "one of the capture's photos or their masks";

/// `inner` within `root`, with its first folder at every reduction.
void add_reductions(const fs::path& root, const fs::path& inner, std::vector<fs::path>& folders) {
  folders.push_back(root / inner);
  if (inner.empty() || inner == "." || inner.is_absolute()) return;
  const std::string whole = inner.string();
  std::string_view first = std::string_view(whole).substr(0, inner.begin()->string().size());
  const std::string rest = whole.substr(first.size());
  for (const std::string_view reduction : reductions) {
    if (first.ends_with(reduction)) first.remove_suffix(reduction.size());
  }
  for (const char* reduction : reductions)
    folders.push_back(root / fmt::format("{}{}{}", first, reduction, rest));
}

/// Collects the keys that are looked for in each group of folders.
class Searches {
 public:
  explicit Searches(fs::path root) : root_(std::move(root)) {}

  /// Beside `file`, and in its folder's reduced copies.
  void add_beside(const fs::path& file, const fs::path& name, std::string_view role) {
    const fs::path inner = file.parent_path().lexically_relative(root_);
    add(inner.empty() || *inner.begin() == ".." ? file.parent_path() : inner, name, role);
  }
  /// `folder` is within the capture's, or absolute.
  void add(const fs::path& folder, const fs::path& name, std::string_view role) {
    keys_[{folder, role}].insert({search_key(name), search_key(name.stem())});
  }

  void move_to(Sources& sources) {
    for (auto& [place, keys] : keys_) {
      Sources::Search& search = sources.searches.emplace_back();
      add_reductions(root_, place.first, search.folders);
      search.keys = std::move(keys);
      search.role = place.second;
    }
  }

 private:
  fs::path root_;
  std::map<std::pair<fs::path, std::string_view>, std::set<std::string>> keys_;
};

void add_photo(const Photo& photo, const fs::path& masks, Sources& sources, Searches& searches) {
  const fs::path path = fs::absolute(photo.path), name = photo.name;
  sources.files.push_back({path, photo_role});
  searches.add_beside(path, path, either_role);
  // COLMAP's names are within `images` if there is such a folder, and otherwise the capture's own.
  for (const fs::path folder : {"", "images"})
    searches.add(folder / name.parent_path(), name, either_role);

  for (const fs::path& file : {photo.masks.file, photo.masks.alpha}) {
    if (file.empty()) continue;
    const fs::path mask = fs::absolute(file);
    sources.files.push_back({mask, mask_role});
    searches.add_beside(mask, mask, mask_role);
  }
  // A mask may leave out any of the name's first folders.
  for (std::string inner = photo.name; !inner.empty();
       inner.erase(0, std::min(inner.find('/'), inner.size() - 1) + 1)) {
    searches.add("masks" / fs::path(inner).parent_path(), inner, mask_role);
    if (!masks.empty()) searches.add_beside(fs::absolute(masks / inner), inner, mask_role);
  }
}

/// A COLMAP model that was named by its own folder takes the nearest folder of photos.
void add_nearer_photo_folders(const fs::path& model, Listing& listing) {
  Capture& capture = listing.capture;
  for (const char* up : model_surroundings) {
    if (std::error_code absent; fs::equivalent(model / up, capture.folder, absent)) return;
    Searches searches(fs::absolute(model / up));
    for (const Photo& photo : listing.photos)
      searches.add("images" / fs::path(photo.name).parent_path(), photo.name, photo_role);
    searches.move_to(capture.sources);
  }
}

std::set<std::string> default_meshes_up_to(const fs::path& found) {
  std::set<std::string> names;
  for (const char* name : default_meshes) {
    names.insert(name);
    if (name == search_key(found)) break;
  }
  return names;
}

}  // namespace

std::string search_key(const fs::path& file) {
  fs::path name = fold(file.filename().string());
  if (!has_picture_extension(name)) return name.string();
  name = parse_mask_name(name.stem().string()).photo;
  while (has_picture_extension(name)) name = name.stem();
  return name.string();
}

void add_colmap_sources(const fs::path& model_folder, Sources& sources) {
  const fs::path folder = fs::absolute(model_folder);
  constexpr std::string_view role = "part of the capture's COLMAP model";
  Sources::Search search{{folder}, {}, role};
  for (const std::string part : {"cameras", "images", "points3D", "rigs", "frames"}) {
    for (const char* extension : {".bin", ".txt"}) {
      sources.files.push_back({folder / (part + extension), role});
      search.keys.insert(search_key(part + extension));
    }
  }
  sources.searches.push_back(std::move(search));
}

void add_capture_sources(const fs::path& path, const CaptureOptions& options, Listing& listing) {
  Capture& capture = listing.capture;
  Sources& sources = capture.sources;
  const fs::path root = fs::absolute(capture.folder.empty() ? "." : capture.folder);
  sources.searches.push_back(
      {{root},
       {"transforms.json", "transforms_train.json", "transforms_test.json", "transforms_val.json"},
       cameras_role});
  sources.searches.push_back({{root}, {"holdout.txt"}, holdout_role});
  constexpr std::string_view mesh_role = "the capture's mesh";
  sources.searches.push_back({{root}, default_meshes_up_to(capture.mesh), mesh_role});
  if (!capture.mesh.empty()) sources.files.push_back({fs::absolute(capture.mesh), mesh_role});

  Searches searches(root);
  for (const Photo& photo : listing.photos) add_photo(photo, options.masks, sources, searches);
  searches.move_to(sources);
  if (is_folder(path)) add_nearer_photo_folders(path, listing);
}

}  // namespace mipgrad::scene
