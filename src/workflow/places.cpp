#include "places.h"

#include <mipgrad/scene/files.h>

#include <algorithm>

namespace mipgrad::workflow {
namespace {

FolderKey key_of(const fs::path& folder) {
  // A part at a time, because "missing/.." leads back to where there may be links.
  fs::path found, rest;
  for (const fs::path& part : fs::absolute(folder.empty() ? "." : folder)) {
    if (part.empty() || part == ".") continue;
    if (rest.empty() && platform::id_of(found / part)) {
      found /= part;
    } else {
      rest = part == ".." ? rest.parent_path() : rest / part;
    }
  }
  return {platform::id_of(found).value_or(platform::FileId{}), lowercase(rest.generic_string())};
}

}  // namespace

const FolderKey& Places::folder(const fs::path& path) {
  const auto [entry, is_new] = folders_.try_emplace(path.string());
  if (is_new) entry->second = key_of(path);
  return entry->second;
}

Place Places::of_name(const fs::path& path) {
  return {folder(path.parent_path()), path.filename().string(), platform::id_of(path)};
}

Place Places::of_target(const fs::path& path) { return of_name(scene::follow_links(path).back()); }

std::string lowercase(std::string text) {
  std::ranges::transform(text, text.begin(), [](unsigned char c) { return std::tolower(c); });
  return text;
}

}  // namespace mipgrad::workflow
