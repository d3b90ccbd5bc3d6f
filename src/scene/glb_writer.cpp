// The JSON holds only numbers and fixed words, so it is written as text.
#include <glm/common.hpp>
#include <glm/geometric.hpp>

#include "mesh_file.h"

namespace mipgrad::scene {
namespace {

static_assert(std::endian::native == std::endian::little, "GLB is written from memory as it is");

constexpr int float32 = 5126, uint32 = 5125, vertex_buffer = 34962, index_buffer = 34963;

class JsonArray {
 public:
  /// Returns the item's index.
  int add(const std::string& item) {
    items_ += (count_ == 0 ? "" : ",") + item;
    return count_++;
  }
  std::string text() const { return "[" + items_ + "]"; }

 private:
  std::string items_;
  int count_ = 0;
};

std::string to_json(const glm::dvec3& v) { return fmt::format("[{},{},{}]", v.x, v.y, v.z); }

template <class Value>
std::string_view as_text(const std::vector<Value>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(Value)};
}

/// glTF's positions are float32, so a mesh far from the origin is stored around its own centre.
glm::dvec3 choose_origin(const Mesh& mesh) {
  const Bounds box = bounds(mesh);
  const bool exact = std::all_of(mesh.positions.begin(), mesh.positions.end(),
                                 [](const glm::dvec3& p) { return glm::dvec3(glm::vec3(p)) == p; });
  if (exact || length(box.center()) < 10 * distance(box.low, box.high)) return glm::dvec3(0);
  return glm::vec3(box.center());  // Readers that hold it as a float lose nothing.
}

/// glTF wants a unit normal at every vertex or at none.
bool has_complete_normals(const Mesh& mesh) {
  for (const glm::ivec3& normals : mesh.triangle_normals) {
    for (int i = 0; i < 3; ++i) {
      if (normals[i] < 0 || !(length(mesh.normals[normals[i]]) > 0)) return false;
    }
  }
  return !mesh.triangle_normals.empty();
}

class GlbWriter {
 public:
  explicit GlbWriter(const Mesh& mesh)
      : mesh_(mesh), origin_(choose_origin(mesh)), with_normals_(has_complete_normals(mesh)) {}

  void add_page(const std::vector<int>& triangles, const std::string& png) {
    const int image = images_.add(
        fmt::format(R"({{"bufferView":{},"mimeType":"image/png"}})", add_view(png, "")));
    textures_.add(fmt::format(R"({{"sampler":0,"source":{}}})", image));
    materials_.add(fmt::format(
        R"({{"name":"page_{0}","doubleSided":true,"extensions":{{"KHR_materials_unlit":{{}}}},)"
        R"("pbrMetallicRoughness":{{"baseColorTexture":{{"index":{0}}},"metallicFactor":0,"roughnessFactor":1}}}})",
        image));
    add_primitive(triangles, image);
  }

  std::string finish(const fs::path& path) const {
    std::string json = fmt::format(
        R"({{"asset":{{"version":"2.0","generator":"mipgrad"}},"extensionsUsed":["KHR_materials_unlit"],)"
        R"("scene":0,"scenes":[{{"nodes":[0]}}],"nodes":[{{"mesh":0,"translation":{}}}],)"
        R"("meshes":[{{"primitives":{}}}],"materials":{},"textures":{},"images":{},)"
        R"("samplers":[{{"magFilter":9729,"minFilter":9987}}],)"
        R"("accessors":{},"bufferViews":{},"buffers":[{{"byteLength":{}}}]}})",
        to_json(origin_), primitives_.text(), materials_.text(), textures_.text(), images_.text(),
        accessors_.text(), views_.text(), buffer_.size());
    json.append(-json.size() % 4, ' ');
    const std::size_t size = 28 + json.size() + buffer_.size();
    if (size > UINT32_MAX) fail(path, "a GLB can't be larger than 4 GiB: write an OBJ instead");
    const auto word = [](std::size_t value) {
      return std::string(as_text(std::vector{static_cast<std::uint32_t>(value)}));
    };
    return "glTF" + word(2) + word(size) + word(json.size()) + "JSON" + json +
           word(buffer_.size()) + std::string("BIN\0", 4) + buffer_;
  }

 private:
  int add_view(std::string_view bytes, const std::string& more) {
    const int view = views_.add(fmt::format(R"({{"buffer":0,"byteOffset":{},"byteLength":{}{}}})",
                                            buffer_.size(), bytes.size(), more));
    buffer_ += bytes;
    buffer_.append(-buffer_.size() % 4, '\0');
    return view;
  }

  template <class Value>
  int add_accessor(const std::vector<Value>& values, const char* type,
                   const std::string& more = "") {
    constexpr bool indices = std::is_integral_v<Value>;
    const int view = add_view(
        as_text(values), fmt::format(R"(,"target":{})", indices ? index_buffer : vertex_buffer));
    return accessors_.add(
        fmt::format(R"({{"bufferView":{},"componentType":{},"count":{},"type":"{}"{}}})", view,
                    indices ? uint32 : float32, values.size(), type, more));
  }

  /// A glTF vertex is one distinct combination of position, UV and normal.
  void add_primitive(const std::vector<int>& triangles, int material) {
    std::vector<std::array<int, 4>> corners;
    for (const int t : triangles) {
      for (int i = 0; i < 3; ++i) {
        const Corner c = corner_of(mesh_, t, i);
        corners.push_back({c.position, c.uv, with_normals_ ? c.normal : -1, int(corners.size())});
      }
    }
    std::sort(corners.begin(), corners.end());

    std::vector<glm::vec3> positions, normals;
    std::vector<glm::vec2> uvs;
    std::vector<std::uint32_t> indices(corners.size());
    Corner previous{-1};
    for (const auto& [position, uv, normal, slot] : corners) {
      if (const Corner corner{position, uv, normal}; corner != previous) {
        previous = corner;
        positions.emplace_back(mesh_.positions[position] - origin_);
        uvs.emplace_back(mesh_.uvs[uv]);
        if (with_normals_) normals.emplace_back(normalize(mesh_.normals[normal]));
      }
      indices[slot] = positions.size() - 1;
    }
    glm::vec3 low = positions[0], high = low;
    for (const glm::vec3& position : positions) {
      low = min(low, position);
      high = max(high, position);
    }

    const std::string range = fmt::format(R"(,"min":{},"max":{})", to_json(low), to_json(high));
    std::string attributes =
        fmt::format(R"("POSITION":{})", add_accessor(positions, "VEC3", range));
    attributes += fmt::format(R"(,"TEXCOORD_0":{})", add_accessor(uvs, "VEC2"));
    if (with_normals_) attributes += fmt::format(R"(,"NORMAL":{})", add_accessor(normals, "VEC3"));
    primitives_.add(fmt::format(R"({{"attributes":{{{}}},"indices":{},"material":{}}})", attributes,
                                add_accessor(indices, "SCALAR"), material));
  }

  const Mesh& mesh_;
  glm::dvec3 origin_;
  bool with_normals_;
  std::string buffer_;
  JsonArray views_, accessors_, images_, textures_, materials_, primitives_;
};

}  // namespace

std::string write_glb(const Context& context, const fs::path& path, const Model& model) {
  const std::vector<std::vector<int>> pages = triangles_by_page(model.mesh);
  GlbWriter writer(model.mesh);
  for (std::size_t page = 0; page < pages.size(); ++page) {
    if (!pages[page].empty())
      writer.add_page(pages[page], encode_image(context, model.textures[page]));
  }
  return writer.finish(path);
}

}  // namespace mipgrad::scene
