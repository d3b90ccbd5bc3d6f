#pragma once

#include <mipgrad/scene/files.h>
#include <mipgrad/scene/image.h>
#include <mipgrad/scene/mesh.h>

#include <filesystem>
#include <vector>

namespace mipgrad::scene {

/// A mesh with UVs, and one texture per page. Pages that were loaded may differ in size and type.
struct Model {
  Mesh mesh;
  std::vector<Image> textures;
};

/// Reads OBJ with its MTL, textured PLY, glTF or GLB. A material of one colour becomes a page of
/// one texel. A mesh with no texture at all is an error.
Model load_model(const std::filesystem::path& path);

/// Throws Error unless `path` is an .obj or .glb that can be written with textures of `type`.
void check_model_output(const std::filesystem::path& path, SampleType type);
/// The same once the pages are known, with each of their files.
void check_model_output(const std::filesystem::path& path, SampleType type, const Mesh& mesh);

/// NAME.obj comes with NAME.mtl and NAME.png, or NAME_0.png and so on for several pages, or
/// NAME.1001.png and so on for UDIM tiles; float textures are EXR. NAME.glb is unlit and
/// self-contained, and takes 8-bit textures only.
void stage_model(const Context& context, StagedFiles& files, const std::filesystem::path& path,
                 const Model& model);
/// Stages the model and commits it.
void save_model(const Context& context, const std::filesystem::path& path, const Model& model);

}  // namespace mipgrad::scene
