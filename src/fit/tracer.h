#pragma once

#include "surface.h"

namespace mipgrad::fit {

/// The rasterizer, for a mesh with UVs. Its results last until its next call.
class Tracer {
 public:
  Tracer(const Context& context, const scene::Mesh& mesh, const Room& for_lenses = kLensRoom,
         const std::filesystem::path& scratch_folder = {});

  TracedImage trace(const Camera& camera, const Strip& strip, const Warp* warp = nullptr);
  GBuffer centres(const Camera& camera);

 private:
  Context context_;
  int pages_;
  RayTables tables_;
  Visibility visibility_;
  DeviceArray<TriangleUvs> uvs_;
  DeviceArray<TracedPixel> pixels_;
};

}  // namespace mipgrad::fit
