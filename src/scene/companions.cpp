// Finds the files that a mesh refers to. Unlike the readers, it takes every statement, used or not,
// and refuses nothing.
#include <mipgrad/scene/sources.h>

#include <nlohmann/json.hpp>

#include "mesh_file.h"

namespace mipgrad::scene {
namespace {

using Paths = std::set<fs::path>;

/// Calls visit(keyword in lower case, the rest) for each line.
template <class Visit>
void for_each_statement(std::string_view contents, const Visit& visit) {
  for (TextReader text({}, contents); text.next_line();) {
    const std::string keyword = lowercase(text.word());
    visit(keyword, text.rest());
  }
}

/// Adds the name as it is written, and the file that it means, which it returns.
std::optional<fs::path> add_file(const fs::path& folder, std::string_view name, Paths& paths) {
  if (name.size() > 2 && name.front() == '"' && name.back() == '"')
    name = name.substr(1, name.size() - 2);
  paths.insert(folder / forward_slashes(name));
  std::optional<fs::path> found = find_file(folder, name);
  if (found) paths.insert(*found);
  return found;
}

/// With every tile that is there, if the name stands for UDIM tiles.
bool add_texture_in(const fs::path& folder, std::string_view name, Paths& paths) {
  const std::size_t token = lowercase(name).find(udim_token);
  if (token == std::string::npos) return add_file(folder, name, paths).has_value();
  const fs::path pattern = folder / forward_slashes(name);
  const std::string wanted = lowercase(pattern.filename().native());
  const std::size_t digits = wanted.find(udim_token);
  bool any = false;
  std::error_code error;
  for (fs::directory_iterator entry(pattern.parent_path(), error), end; entry != end;
       entry.increment(error)) {
    std::string found = lowercase(entry->path().filename().native());
    if (digits >= found.size() || !parse_number<int>(found.substr(digits, 4))) continue;
    if (found.replace(digits, 4, udim_token) != wanted) continue;
    paths.insert(entry->path());
    any = true;
  }
  return any;
}

/// One that isn't where it is said to be is looked for beside the model.
void add_texture(const fs::path& model_folder, const fs::path& folder, std::string_view name,
                 Paths& paths) {
  if (!add_texture_in(folder, name, paths))
    add_texture_in(model_folder, fs::path(forward_slashes(name)).filename().native(), paths);
}

bool names_a_texture(std::string_view keyword) {
  return keyword.starts_with("map_") || keyword == "bump" || keyword == "disp" ||
         keyword == "decal" || keyword == "refl" || keyword == "norm";
}

void add_mtl_textures(const fs::path& model_folder, const fs::path& library, Paths& paths) {
  for_each_statement(read_file(library), [&](std::string_view keyword, std::string_view rest) {
    if (!names_a_texture(keyword)) return;
    // Options end where the name starts, which may be at any word.
    const bool has_options = rest.starts_with('-');
    do {
      add_texture(model_folder, library.parent_path(), trim(rest), paths);
      take_word(rest);
    } while (has_options && !rest.empty());
  });
}

void find_mtllib_statements(std::string_view lines, std::set<std::string>& statements) {
  // Numbers have no such letter, so this skips nearly all of a large file at once.
  for (const char initial : {'m', 'M'}) {
    for (std::size_t at = 0; (at = lines.find(initial, at)) != std::string_view::npos; ++at) {
      if (lowercase(lines.substr(at, 6)) != "mtllib") continue;
      const std::string_view rest = lines.substr(at + 6);
      statements.emplace(trim(rest.substr(0, rest.find_first_of("\r\n"))));
    }
  }
}

/// A piece at a time, since a fit may hold all the memory that the process is allowed.
std::set<std::string> read_mtllib_statements(const fs::path& obj) {
  std::set<std::string> statements;
  platform::InputFile file(obj);
  std::string piece(1 << 16, 0), text;
  while (const std::size_t count = file.read(piece)) {
    const std::size_t whole = std::string_view(piece.data(), count).find_last_of("\r\n") + 1;
    if (whole > 0) {
      find_mtllib_statements(text.append(piece, 0, whole), statements);
      text.clear();
    }
    text.append(piece, whole, count - whole);
  }
  find_mtllib_statements(text, statements);
  return statements;
}

void add_obj_companions(const fs::path& folder, const fs::path& obj, Paths& paths) {
  const auto add_library = [&](std::string_view name) {
    const std::optional<fs::path> library = add_file(folder, name, paths);
    if (library) add_mtl_textures(folder, *library, paths);
    return library.has_value();
  };
  // One name with spaces in it, or else several names.
  for (std::string_view rest : read_mtllib_statements(obj)) {
    while (!trim(rest).empty() && !add_library(trim(rest))) add_library(take_word(rest));
  }
}

void add_ply_companions(const fs::path& folder, std::string_view contents, Paths& paths) {
  const std::string_view header = contents.substr(0, contents.find("end_header"));
  for_each_statement(header, [&](std::string_view keyword, std::string_view rest) {
    if (keyword == "comment" && lowercase(take_word(rest)) == "texturefile")
      add_texture(folder, folder, trim(rest), paths);
  });
}

std::string percent_decoded(std::string_view uri) {
  std::string name;
  for (const char *next = uri.data(), *const end = next + uri.size(); next != end; ++next) {
    std::uint8_t byte = *next;
    if (byte == '%' && end - next > 2) next = std::from_chars(next + 1, next + 3, byte, 16).ptr - 1;
    name += static_cast<char>(byte);
  }
  return name;
}

void add_gltf_companions(const fs::path& folder, std::string_view contents, Paths& paths) {
  if (contents.starts_with("glTF")) {
    ByteReader header({}, contents);
    header.skip(3, 4);
    const auto json_size = header.read<std::uint32_t>();
    header.skip(1, 4);
    contents = header.unread().substr(0, json_size);
  }
  check_json_depth({}, contents);
  const auto top = nlohmann::json::parse(contents, nullptr, /*allow_exceptions=*/false);
  for (const char* list : {"buffers", "images"}) {
    if (!top.contains(list)) continue;
    for (const nlohmann::json& item : top[list]) {
      const auto* uri = item.contains("uri") ? item["uri"].get_ptr<const std::string*>() : nullptr;
      if (uri == nullptr || uri->starts_with("data:")) continue;
      add_texture(folder, folder, percent_decoded(*uri), paths);
      // tinygltf takes a plus for a space.
      std::string spaced = *uri;
      std::ranges::replace(spaced, '+', ' ');
      add_file(folder, percent_decoded(spaced), paths);
    }
  }
}

}  // namespace

std::vector<fs::path> companions_of(const fs::path& mesh) {
  Paths paths;
  try {
    const platform::MappedFile file(mesh);
    const fs::path folder = fs::absolute(mesh).parent_path();
    const MeshFormat format = format_of(mesh, file.contents());
    if (format == MeshFormat::obj) add_obj_companions(folder, mesh, paths);
    if (format == MeshFormat::ply) add_ply_companions(folder, file.contents(), paths);
    if (format == MeshFormat::gltf) add_gltf_companions(folder, file.contents(), paths);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): what can't be read refers to nothing.
  }
  return {paths.begin(), paths.end()};
}

}  // namespace mipgrad::scene
