// From a file's materials to the pages of a model.
#include <map>
#include <utility>

#include "images/codecs.h"
#include "models/colours.h"
#include "models/mesh_file.h"
#include "udim.h"

namespace mipgrad::scene {
namespace {

bool is_tiled(const MeshFile& file, const Material& material) {
  if (material.texture < 0) return false;
  return lowercase(file.textures[material.texture].name).find(udim_token) != std::string::npos;
}

Picture load_texture(ModelFiles& files, TextureSource source, int tile) {
  if (const std::size_t token = lowercase(source.name).find(udim_token);
      tile > 0 && token != std::string::npos)
    source.name.replace(token, udim_token.size(), std::to_string(tile));
  if (!source.embedded) return load_picture(files.picture(source.name));
  return decode_picture(*source.embedded,
                        fmt::format("{}: {}", files.model().string(), source.name));
}

/// An MTL's map of alpha is a picture's alpha or, if it has none, its red. `rgba` may have to grow.
void multiply_by_alpha_map(const Image& map, ImageSize& size, std::vector<float>& rgba) {
  const ImageSize old =
      std::exchange(size, {std::max(size.width, map.width), std::max(size.height, map.height)});
  const auto nearest = [&](std::int64_t i, int width, int height) {
    return i / size.width * height / size.height * width + i % size.width * width / size.width;
  };
  std::vector<float> result(std::size_t{4} * size.width * size.height);
  visit_samples(map, [&](auto samples) {
    for (std::int64_t i = 0; 4 * i < std::ssize(result); ++i) {
      std::copy_n(&rgba[4 * nearest(i, old.width, old.height)], 4, &result[4 * i]);
      result[4 * i + 3] = samples[nearest(i, map.width, map.height) * map.channels +
                                  (map.has_alpha() ? map.channels - 1 : 0)] /
                          white_of(map.type);
    }
  });
  rgba = std::move(result);
}

/// Whether anything in the file gives its faces a colour.
bool has_appearance(const MeshFile& file) {
  return !are_one_grey(file.mesh.colours) ||
         (file.format == MeshFormat::gltf && file.materials.size() > 1) ||
         std::ranges::any_of(file.materials, [&](const Material& material) {
           return material.texture >= 0 ? file.mesh.has_uvs()
                                        : material.colour.r != material.colour.g ||
                                              material.colour.g != material.colour.b;
         });
}

}  // namespace

std::shared_ptr<const std::string> read_texture_file(ModelFiles& files,
                                                     const TextureSource& source) {
  auto bytes = source.embedded
                   ? source.embedded
                   : std::make_shared<const std::string>(read_file(files.picture(source.name)));
  if (!bytes->starts_with(ktx2_signature)) decode_picture(*bytes, source.name, Decode::ending);
  return bytes;
}

Image make_page(ModelFiles& files, const MeshFile& file, const Material& material, int tile) {
  const Context context = Context::cpu(1);
  Picture picture{{1, 1, 3, SampleType::srgb8, {255, 255, 255}}};
  if (material.texture >= 0) picture = load_texture(files, file.textures[material.texture], tile);
  if (file.format != MeshFormat::gltf)
    convert_to_srgb(picture.image, picture.colours);  // glTF forbids it.
  const bool is_opaque = material.style.alpha == AlphaMode::opaque;
  const int exposure = material.texture >= 0 ? material.exposure : 0;
  const glm::vec4 factor(glm::vec3(material.colour) * std::ldexp(1.0F, -exposure),
                         is_opaque ? 1 : material.colour.a);
  if (factor == glm::vec4(1) &&
      (is_opaque || (picture.image.has_alpha() && material.alpha_texture < 0)))
    return std::move(picture.image);

  const int channels = is_opaque ? 3 : 4;
  ImageSize size = picture.size();
  std::vector<float> values = (is_opaque ? to_linear_rgb : to_linear_rgba)(context, picture.image);
  if (!is_opaque && material.alpha_texture >= 0)
    multiply_by_alpha_map(load_texture(files, file.textures[material.alpha_texture], tile).image,
                          size, values);
  for (std::size_t i = 0; i < values.size(); ++i) values[i] *= factor[i % channels];
  return from_linear(context, values, size.width, size.height, channels,
                     exposure == 0 ? picture.image.type : SampleType::linear_float);
}

void apply_uv_transforms(Mesh& mesh, std::span<const Material> materials) {
  std::map<std::pair<int, int>, int> moved;
  for (int t = 0; t < std::ssize(mesh.triangle_uvs); ++t) {
    const glm::dmat3x2& transform = materials[mesh.triangle_pages[t]].uv_transform;
    for (int corner = 0; corner < 3 && transform != glm::dmat3x2(1); ++corner) {
      const auto [entry, is_new] = moved.try_emplace(
          {mesh.triangle_pages[t], mesh.triangle_uvs[t][corner]}, mesh.uvs.size());
      const glm::dvec2 uv = transform * glm::dvec3(mesh.uv(t, corner), 1);
      if (is_new)
        mesh.uvs.push_back(std::abs(uv.x) + std::abs(uv.y) <= max_uv ? uv : glm::dvec2(0));
      mesh.triangle_uvs[t][corner] = entry->second;
    }
  }
}

std::vector<int> find_texture_tiles(const fs::path& path, const MeshFile& file) {
  const Mesh& mesh = file.mesh;
  // A face of no area may lie in a tile that has no file, so it takes another face's.
  std::vector<int> any_tile, tiles(mesh.triangles.size());
  for (const Material& material : file.materials)
    any_tile.push_back(is_tiled(file, material) * 1001);
  for (int t = 0; t < std::ssize(mesh.triangle_uvs); ++t) {
    if (any_tile[mesh.triangle_pages[t]] == 0 || uv_area(mesh, t) == 0) continue;
    const std::optional<int> tile = udim_number(square_of(mesh, t));
    if (!tile) fail(path, "triangle {} lies outside the UDIM tiles", t + 1);
    tiles[t] = any_tile[mesh.triangle_pages[t]] = *tile;
  }
  for (int t = 0; t < mesh.triangle_count(); ++t) {
    if (tiles[t] == 0) tiles[t] = any_tile[mesh.triangle_pages[t]];
  }
  return tiles;
}

Model undo_exposure(const Context& context, Model model) {
  if (model.exposure == 0) return model;
  const float gain = std::ldexp(1.0F, -std::exchange(model.exposure, 0));
  for (Image& image : model.textures) {
    image = from_linear(context, to_linear_rgb(context, image), image.width, image.height, 3,
                        SampleType::linear_float);
    for (float& value : image.samples<float>()) value *= gain;
  }
  return model;
}

Model load_model(const fs::path& path, const fs::path& texture_folder) {
  ModelFiles files(path, texture_folder);
  MeshFile file = read_mesh_file(files);
  Mesh& mesh = file.mesh;
  if (mesh.has_uvs() || are_one_grey(mesh.colours)) read_material_libraries(files, file);
  if (!has_appearance(file))
    throw_file_error(path,
                     mesh.has_uvs() ? "it names no texture" : "it has no UVs, and so no texture");
  if (!mesh.has_uvs()) {
    mesh.uvs = {{0, 0}};
    mesh.triangle_uvs.assign(mesh.triangles.size(), glm::ivec3(0));
  }
  apply_uv_transforms(mesh, file.materials);

  const std::vector<int> tiles = find_texture_tiles(path, file);
  const bool colours_count = !are_one_grey(mesh.colours) ||
                             (file.colours_multiply() && !mesh.colours.empty() &&
                              (mesh.colours[0].r < 1 || std::ranges::min(mesh.colour_alphas) < 1));
  Model model;
  std::map<Look, int> page_of_look;
  std::map<std::tuple<int, int, bool>, int> known;
  for (int t = 0; t < mesh.triangle_count(); ++t) {
    int& page = mesh.triangle_pages[t];
    const bool is_coloured = colours_count && colour_index(mesh, t, 0) >= 0 &&
                             (file.colours_multiply() || file.materials[page].texture < 0);
    const auto [entry, is_new] = known.try_emplace({page, tiles[t], is_coloured});
    if (is_new) {
      Material material = file.materials[page];
      material.style.uses_colours = is_coloured;
      if (is_coloured && !file.colours_multiply()) material.colour = {1, 1, 1, material.colour.a};
      entry->second =
          page_of_look.try_emplace(look_of(material, tiles[t]), page_of_look.size()).first->second;
      if (entry->second == max_pages) fail(path, "it has more than {} materials", max_pages);
      if (entry->second == std::ssize(model.textures)) {
        model.textures.push_back(make_page(files, file, material, tiles[t]));
        model.styles.push_back(material.style);
      }
    }
    page = entry->second;
  }
  mesh.page_count = model.textures.size();
  mesh.triangle_parts.clear();
  model.mesh = std::move(mesh);
  return model;
}

}  // namespace mipgrad::scene
