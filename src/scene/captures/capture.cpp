#include <set>

#include "captures/listing.h"

namespace mipgrad::scene {
namespace {

/// Renders are saved under these names, so none may repeat or lead out of a folder.
void make_names_safe(std::vector<ListedPhoto>& photos) {
  std::set<std::string> taken;
  for (Photo& photo : photos) {
    fs::path name;
    for (const fs::path& part : fs::path(photo.name).lexically_normal().relative_path()) {
      if (part != "..") name /= part;
    }
    photo.name = name.generic_string();
    for (std::size_t n = taken.size(); !taken.insert(photo.name).second; ++n) {
      photo.name = (name.parent_path() /
                    fmt::format("{}_{}{}", name.stem().string(), n, name.extension().string()))
                       .generic_string();
    }
  }
}

}  // namespace

Capture load_capture(const Context& context, const fs::path& path, const CaptureOptions& options) {
  Listing listing = list_photos(path);
  if (listing.photos.empty()) fail(path, "it has no posed photos");
  make_names_safe(listing.photos);
  find_mesh(listing);
  const fs::path own_list = listing.files.file(listing.capture.folder, "holdout.txt").value_or("");
  if (const fs::path& list = options.holdout.empty() ? own_list : options.holdout;
      !list.empty() && !options.cameras_only)
    hold_out(listing, list);
  for (const fs::path& list : {options.holdout, own_list}) {
    if (!list.empty()) listing.capture.sources.files.push_back({fs::absolute(list), holdout_role});
  }
  if (!options.cameras_only) attach_masks(listing, options.masks);
  add_capture_sources(path, options, listing);
  Capture capture = check_photos(context, options, std::move(listing));
  if (capture.photos.empty()) {
    fail(path, "none of its {} photos is of use. The first: {}", capture.skipped.size(),
         capture.skipped[0].reason);
  }
  return capture;
}

bool Capture::has_float_photos() const {
  return std::ranges::any_of(
      photos, [](const Photo& photo) { return photo.has_floats && !photo.held_out; });
}

}  // namespace mipgrad::scene
