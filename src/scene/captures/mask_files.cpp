// Finds each photo's mask, and makes sure that none is passed over.
#include <set>
#include <utility>

#include "captures/mask.h"
#include "captures/photo_names.h"

namespace mipgrad::scene {
namespace {

struct MaskFile : MaskName {
  fs::path path;
  bool has_photo = false;
};

/// Its `photo` is folded, and within the folder.
MaskFile parse_name(const fs::path& path, const fs::path& folder) {
  const fs::path inner =
      fold(path.lexically_relative(folder.empty() ? "." : folder).generic_string());
  MaskFile file{parse_mask_name(inner.stem().string()), path};
  file.photo = (inner.parent_path() / file.photo).generic_string();
  return file;
}

class MaskFolder {
 public:
  /// Beside the photos, only files whose names say so are masks.
  MaskFolder(const fs::path& folder, bool holds_only_masks, Listing& listing,
             const std::set<fs::path>& photos) {
    std::vector<fs::path> folders{folder};
    constexpr std::size_t most_folders = 100'000;  // Links may lead in a circle.
    for (std::size_t i = 0; i < std::min(folders.size(), most_folders); ++i) {
      const fs::path inner = folders[i];
      if (holds_only_masks)
        std::ranges::copy(listing.files.folders_in(inner), std::back_inserter(folders));
      for (const fs::path& path : listing.files.files_in(inner)) {
        if (!has_picture_extension(path) || photos.contains(fs::absolute(path).lexically_normal()))
          continue;
        const MaskFile file = parse_name(path, folder);
        if (file.is_marked || holds_only_masks) add(file, file.photo);
        // The photo's own name may end in "_mask".
        if (file.is_marked && holds_only_masks)
          by_photo_.emplace(
              fold(path.lexically_relative(folder).replace_extension().generic_string()),
              files_.size() - 1);
      }
    }
  }

  /// Gives the photo what lies here under the first of its names that has anything.
  bool attach(Photo& photo, std::span<const std::string> names, bool replaces) {
    bool has_mask = false, has_alpha = false;
    for (const std::string& name : names) {
      const auto [begin, end] = by_photo_.equal_range(name);
      const MaskFile* best = nullptr;
      for (auto entry = begin; entry != end; ++entry) {
        MaskFile& file = files_[entry->second];
        file.has_photo = true;
        if (file.role == MaskRole::alpha) {
          if (!std::exchange(has_alpha, true)) photo.masks.alpha = file.path;
        } else if (best == nullptr || extension_of(file.path) == ".png") {
          best = &file;
        }
      }
      if (best == nullptr || std::exchange(has_mask, true) ||
          !(replaces || photo.masks.file.empty()))
        continue;
      photo.masks.file = best->path;
      photo.masks.marks_ignored = best->role == MaskRole::inverted_mask;
    }
    return has_mask || has_alpha;
  }

  /// Such a mask was probably meant for the photo that has none.
  void refuse_leftovers(const Photo& without,
                        const std::unordered_set<std::string>& unlisted) const {
    for (const MaskFile& file : files_) {
      if (file.has_photo || (unlisted.contains(fs::path(file.photo).filename().string()) &&
                             !lies_with(file, without)))
        continue;
      fail(file.path, "this mask matches no photo, while {} has none: rename it or move it away",
           without.name);
    }
  }

 private:
  /// An unmarked file beside the photos is itself among the unlisted pictures.
  static bool lies_with(const MaskFile& file, const Photo& photo) {
    std::error_code absent;
    return !file.is_marked &&
           fs::equivalent(file.path.parent_path(), photo.path.parent_path(), absent);
  }

  void add(const MaskFile& file, const std::string& key) {
    by_photo_.emplace(key, files_.size());
    files_.push_back(file);
  }

  std::vector<MaskFile> files_;
  std::multimap<std::string, std::size_t> by_photo_;
};

/// With its extension before without, and with all its folders before fewer.
std::vector<std::string> names_for_masks(std::string name) {
  std::vector<std::string> names;
  for (name = fold(name); !name.empty();
       name.erase(0, std::min(name.find('/'), name.size() - 1) + 1))
    names.insert(names.end(), {name, fs::path(name).replace_extension().generic_string()});
  return names;
}

/// Returns how many of the photos got a mask.
int attach_from(MaskFolder& folder, std::span<Photo* const> photos, bool by_file_name,
                bool replaces, const std::unordered_set<std::string>& unlisted) {
  const Photo* without = nullptr;
  int count = 0;
  for (Photo* photo : photos) {
    const std::string name = by_file_name ? photo->path.filename().string() : photo->name;
    count += folder.attach(*photo, names_for_masks(name), replaces);
    const bool lacks =
        photo->masks.file.empty() && photo->masks.alpha.empty() && is_file(photo->path);
    if (lacks && without == nullptr) without = photo;
  }
  if (count > 0 && without != nullptr) folder.refuse_leftovers(*without, unlisted);
  return count;
}

}  // namespace

MaskName parse_mask_name(std::string stem) {
  const auto take = [&](std::string_view start, std::string_view end) {
    if (stem.size() <= start.size() + end.size() || !stem.starts_with(start) ||
        !stem.ends_with(end))
      return false;
    stem = stem.substr(start.size(), stem.size() - start.size() - end.size());
    return true;
  };
  const MaskRole role = take("dynamic_mask_", "") ? MaskRole::inverted_mask
                        : take("", ".alpha")      ? MaskRole::alpha
                                                  : MaskRole::mask;
  const bool is_marked = role != MaskRole::mask || take("", ".mask") || take("", "_mask") ||
                         take("", "-mask") || take("mask_", "");
  return {stem, role, is_marked};
}

void attach_masks(Listing& listing, const fs::path& given) {
  std::set<fs::path> photo_files;
  std::map<fs::path, std::vector<Photo*>> by_folder;
  std::vector<Photo*> all;
  for (Photo& photo : listing.photos) {
    photo_files.insert(fs::absolute(photo.path).lexically_normal());
    by_folder[photo.path.parent_path()].push_back(&photo);
    all.push_back(&photo);
  }
  const std::unordered_set<std::string> unlisted = unlisted_pictures(listing);
  for (const auto& [folder, photos] : by_folder) {
    MaskFolder beside(folder, false, listing, photo_files);
    attach_from(beside, photos, true, false, unlisted);
  }

  if (!given.empty()) {
    if (!is_folder(given)) fail(given, "no such folder of masks");
    MaskFolder masks(given, true, listing, photo_files);
    if (attach_from(masks, all, false, true, unlisted) == 0)
      fail(given, "it holds no mask for any photo, such as {}", quote(all[0]->name + ".png"));
    return;
  }
  const std::optional<fs::path> own = listing.files.folder(listing.capture.folder, "masks");
  const auto has_mask = [](const Photo* photo) { return !photo->masks.file.empty(); };
  if (!own || std::ranges::all_of(all, has_mask)) return;
  MaskFolder masks(*own, true, listing, photo_files);
  if (attach_from(masks, all, false, false, unlisted) == 0 && std::ranges::none_of(all, has_mask) &&
      !fs::is_empty(*own)) {
    listing.capture.notes.push_back(
        fmt::format("{} holds no mask for any photo, such as {}, so none is used", own->string(),
                    quote(all[0]->name + ".png")));
  }
}

}  // namespace mipgrad::scene
