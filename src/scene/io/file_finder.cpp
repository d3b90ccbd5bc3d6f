#include "io/file_finder.h"

#include <utf8proc.h>

#include <memory>

namespace mipgrad::scene {

std::string fold(std::string_view name) {
  if (std::ranges::all_of(name, [](unsigned char c) { return c < 0x80; })) return lowercase(name);
  utf8proc_uint8_t* folded = nullptr;
  const utf8proc_ssize_t size =
      utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(name.data()), std::ssize(name),
                   &folded, static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_CASEFOLD));
  const std::unique_ptr<utf8proc_uint8_t, void (*)(void*)> owner(folded, std::free);
  // A file's name need not be UTF-8.
  return size < 0 ? lowercase(name) : std::string(reinterpret_cast<const char*>(folded), size);
}

const FileFinder::Contents& FileFinder::list(const fs::path& folder) {
  const auto [known, is_new] = folders_.try_emplace(folder.generic_string());
  Contents& contents = known->second;
  if (!is_new) return contents;
  std::error_code error, unknown;
  for (fs::directory_iterator entry(folder.empty() ? "." : folder, error), end; entry != end;
       entry.increment(error)) {
    const fs::path name = entry->path().filename();
    if (name.string().starts_with('.')) continue;
    if (entry->is_directory(unknown)) contents.folders.push_back(folder / name);
    if (entry->is_regular_file(unknown)) contents.files.push_back(folder / name);
  }
  for (std::vector<fs::path>* paths : {&contents.files, &contents.folders}) {
    std::ranges::sort(*paths, {}, &fs::path::native);
    for (const fs::path& path : *paths)
      contents.by_folded_name.try_emplace(fold(path.filename().string()), path);
  }
  return contents;
}

std::optional<fs::path> FileFinder::entry(const fs::path& folder, std::string_view name) {
  if (name.find('\0') != std::string_view::npos) return std::nullopt;
  fs::path path = folder;
  for (const fs::path& part : written_path(name).lexically_normal()) {
    if (std::error_code absent; fs::exists(path / part, absent)) {
      path /= part;
      continue;
    }
    const auto& names = list(path).by_folded_name;
    const auto found = names.find(fold(part.generic_string()));
    if (found == names.end()) return std::nullopt;
    path = found->second;
  }
  return path;
}

std::optional<fs::path> FileFinder::file(const fs::path& folder, std::string_view name) {
  const std::optional<fs::path> path = entry(folder, name);
  return path && is_file(*path) ? path : std::nullopt;
}

std::optional<fs::path> FileFinder::folder(const fs::path& folder, std::string_view name) {
  const std::optional<fs::path> path = entry(folder, name);
  return path && is_folder(*path) ? path : std::nullopt;
}

}  // namespace mipgrad::scene
