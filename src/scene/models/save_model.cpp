#include <glm/ext/matrix_transform.hpp>

#include "images/codecs.h"
#include "models/model_writers.h"

namespace mipgrad::scene {
namespace {

bool is_glb(const fs::path& path) { return extension_of(path) == ".glb"; }

void check_format(const fs::path& path, SampleType type, const Pages& pages,
                  const SaveOptions& options) {
  if (!is_glb(path) && extension_of(path) != ".obj")
    fail(path, "the name must end in .obj or .glb");
  if (is_glb(path) && type != SampleType::srgb8)
    fail(path, "a GLB's textures are 8-bit: write an OBJ for more");
  if (!is_glb(path) && options.one_sided)
    fail(path, "an OBJ can't say that its faces are one-sided: write a GLB");
  if (options.compression == Compression::lossless) return;
  if (type != SampleType::srgb8) fail(path, "JPEG and WebP textures are 8-bit");
  if (options.quality < 1 || options.quality > 100)
    fail(path, "expected a quality from 1 to 100, got {}", options.quality);
  if (options.compression == Compression::jpeg && pages.have_alpha)
    fail(path,
         "a JPEG can't keep the transparency that the mesh came with: write PNG or WebP textures");
}

/// Readers of OBJ cut a name at a space, and take some other characters for options or patterns.
fs::path companion(const fs::path& path, const std::string& ending) {
  std::string stem = path.stem().string();
  std::ranges::replace_if(
      stem, [](unsigned char c) { return c <= ' ' || std::strchr("\"#<>\\", c) != nullptr; }, '_');
  if (stem.starts_with('-')) stem[0] = '_';
  return path.parent_path() / (stem + ending);
}

const char* page_extension(SampleType type, const SaveOptions& options) {
  if (options.compression != Compression::lossless)
    return options.compression == Compression::jpeg ? ".jpg" : ".webp";
  return type == SampleType::linear_float ? ".exr" : ".png";
}

fs::path page_path(const fs::path& path, SampleType type, const Pages& pages, int page,
                   const SaveOptions& options) {
  const std::string ending = pages.count == 1      ? ""
                             : pages.tiles.empty() ? fmt::format("_{}", page)
                                                   : fmt::format(".{}", pages.tiles[page]);
  return companion(path, ending + page_extension(type, options));
}

fs::path map_path(const fs::path& path, const Pages& pages, int map) {
  return companion(path, fmt::format("_map_{}{}", map, pages.other_maps[map]));
}

void turn_mesh(Mesh& mesh, const glm::dmat3& turn) {
  for (glm::dvec3& position : mesh.positions) position = turn * position;
  for (glm::dvec3& normal : mesh.normals) normal = turn * normal;
  mesh.upright_turn = turn * mesh.upright_turn.value_or(glm::dmat3(1));
}

void stage_obj(const Context& context, StagedFiles& files, const fs::path& path, const Model& model,
               const SaveOptions& options) {
  const Pages pages = pages_of(model.mesh);
  std::vector<std::string> page_names;
  for (int page = 0; page < pages.count; ++page) {
    const fs::path file = page_path(path, model.textures[page].type, pages, page, options);
    files.stream(
        file, [&](const ByteSink& sink) { write_page(context, file, model, page, options, sink); });
    page_names.push_back(file.filename().string());
  }
  std::map<int, std::string> map_names;
  for (const int picture : other_maps_of(model.mesh)) {
    const fs::path file = map_path(path, pages, map_names.size());
    files.add(file, *model.mesh.provenance->pictures[picture]);
    map_names[picture] = file.filename().string();
  }
  const MaterialNames materials = name_materials(model.mesh);
  const fs::path mtl = companion(path, ".mtl");
  files.add(mtl, write_mtl(model, materials, page_names, map_names));
  // The OBJ comes last, so that whoever sees it finds the rest.
  files.stream(path, [&](const ByteSink& sink) {
    write_obj(context, model.mesh, materials, mtl.filename().string(), sink);
  });
}

}  // namespace

glm::dmat3 upright_turn(const SaveOptions& options) {
  if (!options.up) return glm::dmat3(1);
  if (!std::isnormal(length(*options.up))) throw InvalidArgument("up: expected a direction");
  const glm::dvec3 up = normalize(*options.up), axis = cross(up, glm::dvec3(0, 1, 0));
  glm::dmat3 turn(rotate(glm::dmat4(1), std::atan2(length(axis), up.y),
                         length(axis) > 1e-12 ? axis : glm::dvec3(1, 0, 0)));
  // A turn from one axis to another keeps the coordinates' digits.
  for (int i = 0; i < 9; ++i) turn[i / 3][i % 3] = std::round(turn[i / 3][i % 3] * 1e15) / 1e15;
  return turn;
}

void write_page(const Context& context, const fs::path& path, const Model& model, int page,
                const SaveOptions& options, const ByteSink& sink) {
  const Image& given = model.textures[page];
  std::optional<Image> changed;
  if (has_cut_outs(model.mesh)) changed = with_old_alpha(model.mesh, page, given);
  if (options.compression == Compression::lossless)
    return write_image(context, changed ? *changed : given, sink);
  const int channels = changed || model.style(page).alpha != AlphaMode::opaque ? 4 : 3;
  if (options.compression == Compression::jpeg && channels == 4)
    fail(path, "a JPEG can't hold a texture's transparency");
  if (!changed && given.channels != channels) {
    changed = from_linear(context, (channels == 4 ? to_linear_rgba : to_linear_rgb)(context, given),
                          given.width, given.height, channels, given.type);
  }
  sink((options.compression == Compression::jpeg ? encode_jpeg : encode_webp)(
      changed ? *changed : given, options.quality, path));
}

Transparency transparency_of(const Model& model, int page, int material) {
  if (material < 0) {
    const PageStyle style = model.style(page);
    return {style.alpha, style.alpha_cutoff, 1, style.alpha != AlphaMode::opaque};
  }
  const Provenance& source = *model.mesh.provenance;
  const Material& old = source.materials[material];
  const bool is_opaque = old.style.alpha == AlphaMode::opaque;
  return {old.style.alpha, old.style.alpha_cutoff, is_opaque ? 1 : old.colour.a,
          source.alphas[material] != nullptr};
}

Pages pages_of(const Mesh& mesh) {
  Pages pages{
      .count = mesh.page_count, .tiles = udim_tiles(mesh), .have_alpha = has_cut_outs(mesh)};
  for (const int picture : other_maps_of(mesh)) {
    const std::string_view extension = format_extension(*mesh.provenance->pictures[picture]);
    pages.other_maps.emplace_back(extension.empty() ? ".ktx2" : extension);
  }
  return pages;
}

std::vector<fs::path> companions_for(const fs::path& path, SampleType type, const Pages& pages,
                                     const SaveOptions& options) {
  check_format(path, type, pages, options);
  if (is_glb(path)) return {};
  std::vector<fs::path> paths{companion(path, ".mtl")};
  for (int map = 0; map < std::ssize(pages.other_maps); ++map)
    paths.push_back(map_path(path, pages, map));
  for (int page = 0; page < pages.count; ++page)
    paths.push_back(page_path(path, type, pages, page, options));
  return paths;
}

std::vector<std::string> losses_in_saving(const fs::path& path, const Mesh& mesh) {
  const Provenance* source = mesh.provenance.get();
  if (source == nullptr || std::ranges::none_of(source->pictures, [](const auto& picture) {
        return picture != nullptr;
      }))
    return {};
  if (source->gltf ? is_glb(path) && is_as_in_gltf(mesh)
                   : !is_glb(path) && !other_maps_of(mesh).empty())
    return {};
  return {fmt::format("the mesh's other maps, such as of normals, are not written: that takes {}",
                      source->gltf ? "a .glb" : "an .obj with the mesh's own UVs")};
}

void stage_model(const Context& context, StagedFiles& files, const fs::path& path,
                 const Model& model, const SaveOptions& options) {
  const Mesh& mesh = model.mesh;
  if (!mesh.has_uvs() || mesh.triangle_uvs.size() != mesh.triangles.size() ||
      mesh.triangle_pages.size() != mesh.triangles.size() ||
      std::ssize(model.textures) != mesh.page_count ||
      (!model.maps.empty() && std::ssize(model.maps) != mesh.page_count) ||
      (!model.styles.empty() && std::ssize(model.styles) != mesh.page_count)) {
    throw InvalidArgument(
        "model: expected UVs and a page for each triangle, and a texture for each page");
  }
  const Pages pages{.have_alpha = has_cut_outs(mesh)};
  for (const Image& texture : model.textures) check_format(path, texture.type, pages, options);
  if (!model.maps.empty() && !is_glb(path))
    fail(path, "an OBJ has no place for metalness, roughness, occlusion or emission: write a .glb");
  const bool is_lit = options.lit || !model.maps.empty();
  const bool turns_vertices = options.up && !is_glb(path);  // A GLB has a node for it.
  std::optional<Model> changed;
  if (is_lit || turns_vertices) changed = model;
  if (is_lit) add_normals(changed->mesh);
  if (turns_vertices) turn_mesh(changed->mesh, upright_turn(options));
  const Model& written = changed ? *changed : model;
  if (!is_glb(path)) return stage_obj(context, files, path, written, options);
  files.stream(path,
               [&](const ByteSink& sink) { write_glb(context, path, written, options, sink); });
}

void save_model(const Context& context, const fs::path& path, const Model& model,
                const SaveOptions& options) {
  StagedFiles files;
  stage_model(context, files, path, model, options);
  files.commit();
}

}  // namespace mipgrad::scene
