#include "tracer.h"

#include <mipgrad/atlas/atlas.h>

#include "runtime/for_each.h"

namespace mipgrad::fit {
namespace {

struct ShadePixels {
  TracedImage image;

  /// Whether the quarters lie where the pixel's own footprint puts them, to a tenth of a pixel.
  MIPGRAD_INLINE static bool is_affine(const SurfacePoint (&points)[4], const SurfacePoint& mean) {
    const float tolerance2 = 0.005f * glm::dot(mean.jacobian, mean.jacobian);
    bool affine = true;
    for (int k = 0; k < 4; ++k) {
      const glm::vec2 offset = quarter_offset(k);
      const glm::vec2 miss = points[k].uv - mean.uv -
                             offset.x * glm::vec2(mean.jacobian.x, mean.jacobian.y) -
                             offset.y * glm::vec2(mean.jacobian.z, mean.jacobian.w);
      affine &= glm::dot(miss, miss) <= tolerance2;
    }
    return affine;
  }

  MIPGRAD_INLINE void operator()(std::int64_t item) const {
    const Surface& surface = image.surface;
    const int x = static_cast<int>(item) % image.grid().pitch(),
              y = static_cast<int>(item) / image.grid().pitch();
    const int* const ids = image.quarters + 4 * item;
    TracedPixel& pixel = image.pixels[item];
    if ((ids[0] & ids[1] & ids[2] & ids[3]) == kNoTriangle || x >= image.grid().width ||
        y >= image.grid().height) {
      pixel = {glm::vec2(NAN), UvJacobian(0), 0, 0, 0};
      return;
    }
    const Ray ray = surface.rays.cell(x / kCell, y / kCell).at(x % kCell + 0.5f, y % kCell + 0.5f);
    const int first = math::max(math::max(ids[0], ids[1]), math::max(ids[2], ids[3]));
    const int chart = surface.uvs[first].chart;
    SurfacePoint mean{};
    bool whole = true, charted = chart >= 0;
    if (ids[0] == ids[1] && ids[0] == ids[2] && ids[0] == ids[3]) {
      mean = surface.at(first, ray);
    } else {
      SurfacePoint points[4] = {};
      float covered = 0;
      for (int k = 0; k < 4; ++k) {
        const int own_chart = ids[k] == kNoTriangle ? -1 : surface.uvs[ids[k]].chart;
        charted &= own_chart >= 0;
        whole &= own_chart == chart;
        if (ids[k] == kNoTriangle) continue;
        const glm::vec2 offset = quarter_offset(k);
        points[k] = surface.at(ids[k], {ray.direction + offset.x * ray.per_x + offset.y * ray.per_y,
                                        ray.per_x, ray.per_y});
        mean = {mean.uv + points[k].uv, mean.jacobian + points[k].jacobian,
                mean.closeness + points[k].closeness};
        ++covered;
      }
      const float share = 1 / covered;
      mean = {mean.uv * share, mean.jacobian * share, mean.closeness * share};
      whole = whole && charted && is_affine(points, mean);
    }
    mean = surface.stacked(mean, first);
    const glm::vec3 plane = surface.triangles[first].plane;
    const float per_length = math::rsqrt(glm::dot(ray.direction, ray.direction));
    const float facing =
        glm::dot(plane, ray.direction) * per_length * math::rsqrt(glm::dot(plane, plane));
    pixel = {whole ? mean.uv : glm::vec2(NAN), mean.jacobian, mean.closeness * per_length,
             charted ? math::max(facing, 1e-6f) : 0, 1};
  }
};

struct ShadeCentres {
  Surface surface;
  const int* nearest;
  glm::vec2* uv;
  UvJacobian* jacobian;
  float* mask;

  MIPGRAD_INLINE void operator()(std::int64_t i) const {
    const PixelGrid grid = surface.rays.grid;
    const int x = static_cast<int>(i) % grid.width, y = static_cast<int>(i) / grid.width;
    const int triangle = nearest[y * grid.pitch() + x];
    SurfacePoint point{};
    if (triangle != kNoTriangle) {
      point = surface.stacked(surface.at(triangle, surface.rays.at(x + 0.5f, y + 0.5f)), triangle);
    }
    uv[i] = point.uv;
    jacobian[i] = point.jacobian;
    mask[i] = triangle != kNoTriangle;
  }
};

std::vector<TriangleUvs> uvs_by_triangle(const scene::Mesh& mesh) {
  if (!mesh.has_uvs()) throw InvalidArgument("mesh: expected UVs, got none");
  const atlas::Charts charts = atlas::find_charts(mesh);
  std::vector<TriangleUvs> uvs(mesh.triangles.size());
  for (int i = 0; i < mesh.triangle_count(); ++i) {
    // UVs repeat, and a float would be coarse far out, as in the tenth UDIM tile.
    const glm::dvec2 tile = glm::floor((mesh.uv(i, 0) + mesh.uv(i, 1) + mesh.uv(i, 2)) / 3.0);
    uvs[i] = {mesh.uv(i, 0) - (mesh.page_count > 1 ? tile : glm::dvec2(0)),
              mesh.uv(i, 1) - mesh.uv(i, 0), mesh.uv(i, 2) - mesh.uv(i, 0), charts.of_triangle[i],
              mesh.page_count > 1 ? mesh.triangle_pages[i] : 0};
  }
  return uvs;
}

}  // namespace

Tracer::Tracer(const Context& context, const scene::Mesh& mesh, const Room& for_lenses,
               const std::filesystem::path& scratch_folder)
    : context_(context),
      pages_(mesh.page_count),
      tables_(context, for_lenses, scratch_folder),
      visibility_(context, mesh),
      uvs_(context, uvs_by_triangle(mesh)) {}

TracedImage Tracer::trace(const Camera& camera, const Strip& strip, const Warp* warp) {
  const RayGrid rays = tables_.of_strip(camera.lens, strip, warp);
  const int* quarters = visibility_.find(camera, rays, 2).data();
  const TracedImage image{strip,
                          {rays, visibility_.triangles(), uvs_.data(), pages_},
                          quarters,
                          pixels_.resize(context_, rays.grid.padded_pixels())};
  for_each(context_, pixels_.size(), ShadePixels{image});
  return image;
}

GBuffer Tracer::centres(const Camera& camera) {
  const RayGrid rays = tables_.of_lens(camera.lens);
  const int* nearest = visibility_.find(camera, rays, 1).data();
  const int width = rays.grid.width, height = rays.grid.height;
  GBuffer buffer{Tensor(context_, DType::float32, {1, height, width, 2}),
                 Tensor(context_, DType::float32, {1, height, width, 2, 2}),
                 Tensor(context_, DType::float32, {1, height, width})};
  for_each(context_, std::int64_t{width} * height,
           ShadeCentres{{rays, visibility_.triangles(), uvs_.data(), pages_},
                        nearest,
                        buffer.uv.view().as<glm::vec2>(),
                        buffer.jacobian.view().as<UvJacobian>(),
                        buffer.mask.view().as<float>()});
  return buffer;
}

struct Rasterizer::State : Tracer {
  using Tracer::Tracer;
};

Rasterizer::Rasterizer(const Context& context, const scene::Mesh& mesh)
    : state_(std::make_unique<State>(context, mesh)) {}
Rasterizer::Rasterizer(Rasterizer&&) noexcept = default;
Rasterizer& Rasterizer::operator=(Rasterizer&&) noexcept = default;
Rasterizer::~Rasterizer() = default;

GBuffer Rasterizer::rasterize(const Camera& camera) { return state_->centres(camera); }

}  // namespace mipgrad::fit
