// Finds the files that a mesh refers to. Unlike the readers, it takes every statement, used or not,
// and refuses nothing.
#include <mipgrad/scene/sources.h>

#include "models/gltf_document.h"
#include "models/mesh_file.h"

namespace mipgrad::scene {
namespace {

struct PathSet : std::set<fs::path> {
  FileFinder finder;
};

/// Calls visit(keyword in lower case, the rest) for each line.
template <class Visit>
void for_each_statement(std::string_view contents, const Visit& visit) {
  for (TextReader text({}, contents); text.next_line();) {
    const std::string keyword = lowercase(text.word());
    visit(keyword, text.rest());
  }
}

/// Adds the name as it is written, and the file that it means, which it returns.
std::optional<fs::path> add_file(const fs::path& folder, std::string_view name, PathSet& paths) {
  if (name.size() > 2 && name.front() == '"' && name.back() == '"')
    name = name.substr(1, name.size() - 2);
  paths.insert(folder / written_path(name));
  std::optional<fs::path> found = paths.finder.file(folder, name);
  if (found) paths.insert(*found);
  return found;
}

/// With every tile that is there, if the name stands for UDIM tiles.
bool add_texture_in(const fs::path& folder, std::string_view name, PathSet& paths) {
  const std::size_t token = lowercase(name).find(udim_token);
  if (token == std::string::npos) return add_file(folder, name, paths).has_value();
  const fs::path pattern = folder / written_path(name);
  const std::string wanted = lowercase(pattern.filename().string());
  const std::size_t digits = wanted.find(udim_token);
  bool any = false;
  std::error_code error;
  for (fs::directory_iterator entry(pattern.parent_path(), error), end; entry != end;
       entry.increment(error)) {
    std::string found = lowercase(entry->path().filename().string());
    if (digits >= found.size() || !parse_number<int>(found.substr(digits, 4))) continue;
    if (found.replace(digits, 4, udim_token) != wanted) continue;
    paths.insert(entry->path());
    any = true;
  }
  return any;
}

/// Also where one is looked for that isn't where it is said to be, or may not be read there.
void add_texture(const fs::path& model_folder, const fs::path& folder, std::string_view name,
                 PathSet& paths) {
  const fs::path written = written_path(name);
  if (add_texture_in(folder, name, paths) && written.is_relative() &&
      !written.generic_string().starts_with(".."))
    return;
  for (const char* fallback : picture_fallbacks) {
    if (add_texture_in(model_folder / fallback, written.filename().string(), paths)) return;
  }
}

bool names_a_texture(std::string_view keyword) {
  return keyword.starts_with("map_") || keyword == "bump" || keyword == "disp" ||
         keyword == "decal" || keyword == "refl" || keyword == "norm";
}

void add_mtl_textures(const fs::path& model_folder, const fs::path& library, PathSet& paths) {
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

void add_obj_companions(const fs::path& folder, const fs::path& obj, PathSet& paths) {
  const auto add_library = [&](std::string_view name) {
    std::optional<fs::path> library = add_file(folder, name, paths);
    if (!library) library = add_file(folder, written_path(name).filename().string(), paths);
    if (library) add_mtl_textures(folder, *library, paths);
    return library.has_value();
  };
  // One name with spaces in it, or else several names.
  for (std::string_view rest : read_mtllib_statements(obj)) {
    while (!trim(rest).empty() && !add_library(trim(rest))) add_library(take_word(rest));
  }
}

void add_ply_companions(const fs::path& folder, std::string_view contents, PathSet& paths) {
  const std::string_view header = contents.substr(0, contents.find("end_header"));
  for_each_statement(header, [&](std::string_view keyword, std::string_view rest) {
    if (keyword == "comment" && lowercase(take_word(rest)) == "texturefile")
      add_texture(folder, folder, trim(rest), paths);
  });
}

void add_gltf_companions(const fs::path& folder, std::string_view contents, PathSet& paths) {
  const Json top = parse_json({}, gltf_text({}, contents));
  for (const char* list : {"buffers", "images"}) {
    for (const Json& item : field(top, list)) {
      const auto* uri = field(item, "uri").get_ptr<const std::string*>();
      if (uri != nullptr && !uri->starts_with("data:"))
        add_texture(folder, folder, percent_decoded(*uri), paths);
    }
  }
}

}  // namespace

std::vector<fs::path> companions_of(const fs::path& mesh) {
  PathSet paths;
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
