#include <tiny_obj_loader.h>

#include <set>
#include <sstream>

#include "matrices.h"
#include "models/mesh_file.h"

namespace mipgrad::scene {
namespace {

using tinyobj::material_t;

/// As tinyobjloader spells them. Tr is left out, since programs disagree on which end is opaque.
constexpr std::array keywords{"newmtl", "Ka",       "Kd",     "Ks",     "Ke",       "Ns",
                              "Ni",     "d",        "illum",  "Pr",     "Pm",       "map_Kd",
                              "map_Ks", "map_Ke",   "map_Ns", "map_d",  "map_Bump", "bump",
                              "norm",   "map_Disp", "disp",   "map_Pr", "map_Pm"};

/// Fills in the components that -s, -o and -t may leave out, for which tinyobjloader would take the
/// file's name.
std::string complete_options(std::string_view rest) {
  std::string options;
  const auto peek = [&] {
    std::string_view copy = rest;
    return take_word(copy);
  };
  constexpr std::string_view known =
      " -blendu -blendv -bm -boost -cc -clamp -colorspace -imfchan -mm -o -s -t -texres -type ";
  while (known.find(fmt::format(" {} ", peek())) != std::string_view::npos) {
    const std::string_view option = take_word(rest);
    std::string values(take_word(rest));
    int count = 1;
    for (; parse_number<double>(peek()); ++count) values.append(" ").append(take_word(rest));
    for (; count < (option == "-mm" ? 2 : option.size() == 2 ? 3 : 1); ++count)
      values += option == "-s" || option == "-mm" ? " 1" : " 0";
    if (option != "-cc") options += fmt::format("{} {} ", option, values);
  }
  const std::string_view name = trim(rest);
  const bool is_quoted = name.size() > 2 && name.front() == '"' && name.back() == '"';
  return options.append(is_quoted ? name.substr(1, name.size() - 2) : name);
}

/// tinyobjloader heeds the letter case, and takes a missing or damaged number for 0.
std::string plain_mtl(const fs::path& path, std::string_view contents) {
  std::string plain;
  for (TextReader text(path, contents); text.next_line();) {
    const std::string word = lowercase(text.word());
    const auto* keyword =
        std::ranges::find(keywords, word, [](const char* known) { return lowercase(known); });
    if (keyword == keywords.end()) {
      if (word.find("\xC2\xA0") != std::string::npos)
        text.expected("a keyword, with plain spaces around it", word);
      continue;
    }
    std::string rest(text.rest());
    if (word == "kd") {
      const double red = text.finite_number("a colour");
      const double green = text.has_word() ? text.finite_number("a colour") : red;
      rest = fmt::format("{} {} {}", red, green,
                         text.has_word() ? text.finite_number("a colour") : red);
    }
    // The mark lets a material have no name, and the white is for one that has no Kd.
    plain += word == "newmtl" ? fmt::format("newmtl ={}\nKd 1 1 1\n", rest)
                              : fmt::format("{} {}\n", *keyword, complete_options(rest));
  }
  return plain;
}

/// The numbers after a comment of mipgrad's own. Empty if it isn't there.
std::vector<double> numbers_after(const fs::path& path, std::string_view contents,
                                  std::string_view comment, int count) {
  const std::size_t start = contents.find(comment);
  if (start == std::string_view::npos) return {};
  contents.remove_prefix(start + comment.size());
  std::vector<double> numbers;
  while (std::ssize(numbers) < count) {
    const std::string_view word = take_word(contents);
    numbers.push_back(parse_number<double>(word).value_or(NAN));
    if (!(std::abs(numbers.back()) <= max_exposure))
      fail(path, "expected a number from -{0} to {0} after \"{1}\", found {2}", max_exposure,
           trim(comment), quote(word));
  }
  return numbers;
}

class Library {
 public:
  /// `folder` is its own, from the model's.
  Library(fs::path folder, MeshFile& file) : folder_(std::move(folder)), file_(file) {}

  void convert(const material_t& source, int exposure, Material& material) {
    material.texture = texture_of(source.diffuse_texname);
    material.alpha_texture = texture_of(source.alpha_texname);
    // Exporters leave a grey Kd beside a texture, which viewers ignore, and write a d of 0 for
    // opaque.
    const glm::vec3 colour =
        material.texture >= 0 ? glm::vec3(1)
                              : glm::vec3(source.diffuse[0], source.diffuse[1], source.diffuse[2]);
    material.colour = {colour, source.dissolve > 0 && source.dissolve < 1 ? source.dissolve : 1};
    if (material.alpha_texture >= 0 || material.colour.a < 1)
      material.style.alpha = AlphaMode::blend;
    if (material.texture >= 0) {
      const tinyobj::texture_option_t& options = source.diffuse_texopt;
      material.exposure = exposure;
      material.style.wrap = options.clamp ? Wrap::border : Wrap::repeat;
      // The file's v counts from the last row.
      material.uv_transform = {
          {options.scale[0], 0},
          {0, options.scale[1]},
          {options.origin_offset[0], 1 - options.scale[1] - options.origin_offset[1]}};
    }
    read_other_maps(source, material);
  }

 private:
  int texture_of(const std::string& name) {
    if (name.empty()) return -1;
    const std::string path = (folder_ / written_path(name)).string();
    const auto [entry, is_new] = textures_.try_emplace(path, file_.textures.size());
    if (is_new) file_.textures.push_back({path});
    return entry->second;
  }

  void read_other_maps(const material_t& m, Material& material) {
    material.other_maps.clear();
    const auto add = [&](std::string statement, const std::string& name,
                         const tinyobj::texture_option_t& options) {
      if (name.empty()) return;
      const auto &scale = options.scale, &offset = options.origin_offset;
      if (options.bump_multiplier != 1)
        statement += fmt::format(" -bm {}", options.bump_multiplier);
      if (scale[0] != 1 || scale[1] != 1)
        statement += fmt::format(" -s {} {} 1", scale[0], scale[1]);
      if (offset[0] != 0 || offset[1] != 0)
        statement += fmt::format(" -o {} {} 0", offset[0], offset[1]);
      material.other_maps.push_back({statement, texture_of(name)});
    };
    add("map_Ks", m.specular_texname, m.specular_texopt);
    add("map_Ns", m.specular_highlight_texname, m.specular_highlight_texopt);
    add("map_Ke", m.emissive_texname, m.emissive_texopt);
    add("map_Bump", m.bump_texname, m.bump_texopt);
    add("norm", m.normal_texname, m.normal_texopt);
    add("disp", m.displacement_texname, m.displacement_texopt);
    add("map_Pr", m.roughness_texname, m.roughness_texopt);
    add("map_Pm", m.metallic_texname, m.metallic_texopt);
    const auto triple = [](const auto& rgb) {
      return fmt::format("{} {} {}", rgb[0], rgb[1], rgb[2]);
    };
    material.lighting = fmt::format("Ks {}\nKe {}\nNs {}\nNi {}\nillum {}\n", triple(m.specular),
                                    triple(m.emission), m.shininess, m.ior, m.illum);
    if (m.roughness != 0 || m.metallic != 0)
      material.lighting += fmt::format("Pr {}\nPm {}\n", m.roughness, m.metallic);
  }

  fs::path folder_;
  MeshFile& file_;
  std::unordered_map<std::string, int> textures_;
};

void read_mtl(const fs::path& path, const fs::path& obj_folder, MeshFile& file) {
  const std::string contents = read_file(path);
  const std::vector<double> exposure = numbers_after(path, contents, exposure_comment, 1);
  if (const std::vector<double> turn = numbers_after(path, contents, upright_comment, 9);
      !turn.empty())
    file.mesh.upright_turn = matrix_by_rows(turn);

  std::istringstream stream(plain_mtl(path, contents));
  std::map<std::string, int> indices;
  std::vector<material_t> sources;
  std::string warnings;
  tinyobj::LoadMtl(&indices, &sources, &stream, &warnings, &warnings);
  Library library(path.parent_path().lexically_relative(obj_folder), file);
  for (Material& material : file.materials) {
    const auto found = indices.find("=" + material.name);
    // Faces with no usemtl take the first material, as in MeshLab.
    const bool takes_first =
        material.name.empty() && file.materials.size() == 1 && !sources[0].name.empty();
    if (found == indices.end() && !takes_first) continue;
    library.convert(sources[takes_first ? 0 : found->second],
                    exposure.empty() ? 0 : static_cast<int>(exposure[0]), material);
  }
}

}  // namespace

void read_material_libraries(ModelFiles& files, MeshFile& file) {
  std::set<fs::path> done;  // Some exporters name the library again at each object.
  for (const std::string_view statement :
       std::set(file.material_libraries.begin(), file.material_libraries.end())) {
    // One name with spaces in it, or else several names.
    std::vector<std::optional<fs::path>> libraries{files.find(statement)};
    if (!libraries[0]) libraries.clear();
    for (std::string_view rest = libraries.empty() ? statement : ""; !trim(rest).empty();)
      libraries.push_back(files.find(take_word(rest)));
    for (const std::optional<fs::path>& library : libraries) {
      if (!library) fail(files.model(), "its material file {} is missing", quote(statement));
      if (done.insert(*library).second) read_mtl(*library, files.folder(), file);
    }
  }
}

}  // namespace mipgrad::scene
