#pragma once

#include "surface.h"

namespace mipgrad::fit {

/// The rasterizer, for a mesh with UVs. Its results last until its next call.
class Tracer {
 public:
  Tracer(const Context& context, const scene::Mesh& mesh);

  TracedImage trace(const Camera& camera, const Warp* warp = nullptr);
  GBuffer centres(const Camera& camera);

  RayGrid host_rays(const scene::Lens& lens) { return tables_.on_host(context_, lens); }

 private:
  Context context_;
  int pages_;
  RayTables tables_;
  Visibility visibility_;
  DeviceArray<TriangleUvs> uvs_;
  DeviceArray<TracedPixel> pixels_;
};

}  // namespace mipgrad::fit
