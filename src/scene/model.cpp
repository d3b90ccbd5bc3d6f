#include <glm/gtc/type_ptr.hpp>
#include <map>

#include "mesh_file.h"

namespace mipgrad::scene {
namespace {

Image load_texture(const fs::path& model, const TextureSource& source) {
  if (!source.embedded.empty()) {
    return decode_image(source.embedded, fmt::format("{}: {}", model.native(), source.name));
  }
  // Exporters often leave a path from their own machine, with the file beside the model.
  const fs::path name = forward_slashes(source.name);
  for (const fs::path& candidate : {name, name.filename()}) {
    if (const auto path = find_file(model.parent_path(), candidate.native()))
      return load_image(*path);
  }
  fail(model, "its texture {} is missing", quote(source.name));
}

Image make_page(const fs::path& path, const MeshFile& file, const Material& material) {
  if (material.texture < 0) {
    return from_linear(Context::cpu(1), {value_ptr(material.colour), 3}, 1, 1, 3,
                       SampleType::srgb8);
  }
  Image image = load_texture(path, file.textures[material.texture]);
  if (material.colour == glm::vec3(1)) return image;
  const Context context = Context::cpu(1);
  std::vector<float> rgb = to_linear_rgb(context, image);
  for (std::size_t i = 0; i < rgb.size(); ++i) rgb[i] *= material.colour[i % 3];
  return from_linear(context, rgb, image.width, image.height, 3, image.type);
}

bool is_glb(const fs::path& path) { return lowercase(path.extension().native()) == ".glb"; }

void check_format(const fs::path& path, SampleType type) {
  if (is_glb(path)) {
    if (type != SampleType::srgb8) fail(path, "a GLB's textures are 8-bit: write an OBJ for more");
    return;
  }
  if (lowercase(path.extension().native()) != ".obj")
    fail(path, "the name must end in .obj or .glb");
  if (path.filename().native().find_first_of("\n\r\\") != std::string::npos) {
    fail(path, "an OBJ can't refer to a name with a line break or a backslash in it");
  }
}

fs::path companion(const fs::path& path, const std::string& ending) {
  return path.parent_path() / (path.stem().native() + ending);
}

}  // namespace

Model load_model(const fs::path& path) {
  MeshFile file = read_mesh_file(path);
  if (!file.mesh.has_uvs()) fail(path, "it has no UVs, and so no texture");
  read_material_libraries(path, file);

  Model model{std::move(file.mesh), {}};
  std::map<std::tuple<int, float, float, float>, int> page_of_look;
  bool textured = false;
  for (int& page : model.mesh.triangle_pages) {
    const Material& material = file.materials[page];
    const glm::vec3& colour = material.colour;
    const auto [entry, is_new] = page_of_look.try_emplace(
        {material.texture, colour.r, colour.g, colour.b}, page_of_look.size());
    if (entry->second == max_pages) fail(path, "it has more than {} materials", max_pages);
    if (is_new) model.textures.push_back(make_page(path, file, material));
    textured |= material.texture >= 0;
    page = entry->second;
  }
  if (!textured) fail(path, "it names no texture");
  model.mesh.page_count = model.textures.size();
  return model;
}

void check_model_output(const fs::path& path, SampleType type) {
  check_format(path, type);
  check_writable(path);
  if (is_glb(path)) return;
  check_writable(companion(path, ".mtl"));
  check_writable(companion(path, image_extension(type)));
}

void stage_model(const Context& context, StagedFiles& files, const fs::path& path,
                 const Model& model) {
  const Mesh& mesh = model.mesh;
  if (!mesh.has_uvs() || mesh.triangle_uvs.size() != mesh.triangles.size() ||
      mesh.triangle_pages.size() != mesh.triangles.size() ||
      std::ssize(model.textures) != mesh.page_count) {
    throw InvalidArgument(
        "model: expected UVs and a page for each triangle, and a texture for each page");
  }
  for (const Image& texture : model.textures) check_format(path, texture.type);
  if (is_glb(path)) return files.add(path, write_glb(context, path, model));

  // The OBJ comes last, so that whoever sees it finds the rest.
  std::vector<std::string> texture_names;
  for (const Image& texture : model.textures) {
    const std::string number = mesh.page_count > 1 ? fmt::format("_{}", texture_names.size()) : "";
    const fs::path file = companion(path, number + image_extension(texture.type));
    files.add(file, encode_image(context, texture));
    texture_names.push_back(file.filename());
  }
  const fs::path mtl = companion(path, ".mtl");
  files.add(mtl, write_mtl(texture_names));
  files.add(path, write_obj(context, mesh, mtl.filename()));
}

void save_model(const Context& context, const fs::path& path, const Model& model) {
  StagedFiles files;
  stage_model(context, files, path, model);
  files.commit();
}

}  // namespace mipgrad::scene
