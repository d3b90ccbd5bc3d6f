#include "captures/listing.h"
#include "models/mesh_file.h"

namespace mipgrad::scene {
namespace {

void add_meshes(const fs::path& folder, FileFinder& files, std::vector<fs::path>& meshes) {
  for (const fs::path& file : files.files_in(folder)) {
    if (may_hold_faces(file)) meshes.push_back(file);
  }
}

}  // namespace

void find_mesh(Listing& listing) {
  Capture& capture = listing.capture;
  FileFinder& files = listing.files;
  std::vector<fs::path> usual(default_meshes.begin(), default_meshes.end());
  usual.insert(usual.end(), listing.usual_meshes.begin(), listing.usual_meshes.end());
  for (const fs::path& name : usual) {
    capture.mesh = files.file(capture.folder, name.generic_string()).value_or("");
    if (!capture.mesh.empty()) return;
  }

  std::vector<fs::path> meshes, own;
  add_meshes(capture.folder, files, meshes);
  // An earlier fit's model would otherwise change what the next one reads.
  std::ranges::copy_if(meshes, std::back_inserter(own), is_own_model);
  std::erase_if(meshes, is_own_model);
  if (const auto dense = files.folder(capture.folder, "dense"); dense && meshes.empty()) {
    add_meshes(*dense, files, meshes);
    for (const fs::path& folder : files.folders_in(*dense)) add_meshes(folder, files, meshes);
  }
  if (meshes.empty()) meshes = own;
  if (meshes.size() == 1) {
    capture.mesh = meshes[0];
  } else {
    capture.other_meshes = std::move(meshes);
  }
}

}  // namespace mipgrad::scene
