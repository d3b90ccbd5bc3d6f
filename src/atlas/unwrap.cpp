#include <fmt/core.h>
#include <mipgrad/atlas/unwrap.h>
#include <mipgrad/error.h>
#include <runtime/parallel.h>

#include "pack.h"

namespace mipgrad::atlas {
namespace {

constexpr int smallest_chosen_size = 256;
constexpr double wanted_use = 0.6, usual_use = 0.7;
/// Below this share the atlas is nearly all gutter, and counts as too small.
constexpr double least_use = 0.1;
/// Gutters widen for as long as they take no more than this share.
constexpr double gutter_share = 0.08;

/// Fits one set of patches into square atlases.
class Fitter {
 public:
  Fitter(const Context& context, std::span<const Patch> patches)
      : context_(context), patches_(patches) {
    for (const Patch& patch : patches) {
      const glm::dvec2 box = bounding_box(patch.points).second;
      area_ += patch_area(patch);
      outline_ += 2 * (box.x + box.y);
      longest_ = std::max({longest_, box.x, box.y});
    }
  }

  double area() const { return area_; }

  /// Texels per cell of the canvas, which stays near 1024 cells a side unless the patches are many.
  int cell(int size) const {
    return divide_up(size, std::max<int>(1024, 8 * std::sqrt(patches_.size())));
  }

  /// The lowest scale worth having, in texels per unit of the patches.
  double least_scale(int size) const {
    return size * std::min(std::sqrt(least_use / area_), 0.5 / longest_);
  }

  std::optional<Packing> try_scale(int size, double scale) const {
    const double outline = outline_ * size * std::sqrt(usual_use / area_);
    const double gutter = std::clamp(std::floor(2 * gutter_share * size * size / outline),
                                     size < 1024 ? 2.0 : 4.0, std::max(4.0, size / 128.0));
    Packing packing = pack(context_, patches_, {scale / cell(size), gutter / 2 / cell(size)},
                           {Canvas(glm::ivec2(size / cell(size)))}, true);
    if (!packing.is_complete()) return std::nullopt;
    return packing;
  }

  /// At about the largest scale that fits.
  std::optional<Packing> fit(int size) const {
    const double least = least_scale(size);
    double fits = 0, fails = size * std::min(1 / std::sqrt(area_), 1 / longest_);
    std::optional<Packing> best;
    for (double scale = std::min(0.97 * fails, size * std::sqrt(usual_use / area_));
         fails > 1.012 * fits;) {
      if (std::optional<Packing> packing = try_scale(size, scale)) {
        best = std::move(packing);
        fits = scale;
      } else if (scale <= least) {
        break;
      } else {
        fails = scale;
      }
      scale = best ? std::min((fits + fails) / 2, 1.05 * fits) : std::max(0.91 * scale, least);
    }
    return best;
  }

  /// The first power of two above `size` that the patches fit.
  int size_that_works(int size) const {
    for (int larger = 1; larger <= max_side; larger *= 2) {
      if (larger > size && try_scale(larger, least_scale(larger))) return larger;
    }
    throw Error(fmt::format("the mesh falls into {} charts, which is too many for any atlas",
                            patches_.size()));
  }

 private:
  const Context& context_;
  std::span<const Patch> patches_;
  double area_ = 0, outline_ = 0, longest_ = 0;
};

void check_arguments(const Mesh& mesh, std::span<const float> density,
                     const UnwrapOptions& options) {
  if (options.size < 0 || options.size > max_side || options.max_size < 1 ||
      options.max_size > max_side) {
    throw InvalidArgument(fmt::format("unwrap: an atlas has 1 to {} texels a side", max_side));
  }
  if (density.empty() ? options.size == 0 : density.size() != mesh.triangles.size()) {
    throw InvalidArgument("unwrap: expected a density for each triangle, or else a size");
  }
  if (!std::all_of(density.begin(), density.end(),
                   [](float d) { return d >= 0 && std::isfinite(d); })) {
    throw InvalidArgument("unwrap: density: expected finite numbers of 0 or more");
  }
}

/// The power of two that comes nearest the wanted densities, leaning towards the larger.
int choose_size(double texels, int max_size) {
  int size = smallest_chosen_size;
  while (size < max_size && size < 0.85 * std::sqrt(texels / usual_use)) size *= 2;
  return std::min(size, max_size);
}

/// A triangle whose corners coincide shows nothing. It shrinks to a UV of one of its vertices.
void place_collapsed_triangles(const Surface& surface, Mesh& mesh) {
  std::vector<int> uv_of_vertex(mesh.positions.size());
  for (int corner = 0; corner < 3 * mesh.triangle_count(); ++corner) {
    if (surface.is_collapsed(corner / 3)) continue;
    uv_of_vertex[surface.vertex(corner)] = mesh.triangle_uvs[corner / 3][corner % 3];
  }
  for (int t = 0; t < mesh.triangle_count(); ++t) {
    if (surface.is_collapsed(t))
      mesh.triangle_uvs[t] = glm::ivec3(uv_of_vertex[surface.vertex(3 * t)]);
  }
}

}  // namespace

Unwrapped unwrap(const Context& context, const Mesh& mesh, std::span<const float> density,
                 const UnwrapOptions& options) {
  check_arguments(mesh, density, options);
  Terrain terrain(mesh);
  terrain.density = condition_density(terrain, density);
  std::vector<int> triangles;
  for (int t = 0; t < mesh.triangle_count(); ++t) {
    if (!terrain.surface.is_collapsed(t)) triangles.push_back(t);
  }
  if (triangles.empty()) throw Error("the mesh has no face with any area");

  // A few large charts may leave wide gaps. If they do, smaller ones get a try.
  Unwrapped best;
  for (const double largest_share : {1.0 / 10, 1.0 / 40}) {
    const std::vector<Patch> patches = cut_into_patches(context, terrain, triangles, largest_share);
    const Fitter fitter(context, patches);
    int size = options.size > 0 ? options.size : choose_size(fitter.area(), options.max_size);
    if (best.size > 0) size = best.size;
    std::optional<Packing> packing = fitter.fit(size);
    const auto scale = [&] { return packing ? packing->scale.scale * fitter.cell(size) : 0; };
    const auto used = [&] { return fitter.area() * scale() * scale() / size / size; };
    // Gutters keep their width, so in a chosen size that is mostly gutter a larger one wastes less.
    const bool may_grow = options.size == 0 && best.size == 0;
    while (may_grow && size < options.max_size &&
           (!packing || (used() < wanted_use && scale() < 1))) {
      size = std::min(2 * size, options.max_size);
      packing = fitter.fit(size);
    }
    if (!packing && best.size > 0) break;
    if (!packing) {
      throw Error(fmt::format(
          "an atlas of {0} x {0} is too small for the mesh's {1} charts: a size of {2} works", size,
          patches.size(), fitter.size_that_works(size)));
    }
    if (used() > best.used) {
      best = {mesh, size, static_cast<int>(patches.size()), used(), scale()};
      best.mesh.uvs.clear();
      best.mesh.triangle_uvs.resize(mesh.triangles.size());
      best.mesh.triangle_pages.assign(mesh.triangles.size(), 0);
      best.mesh.page_count = 1;
      apply(patches, *packing, glm::dvec2(1.0 * fitter.cell(size) / size), best.mesh);
      place_collapsed_triangles(terrain.surface, best.mesh);
    }
    constexpr std::size_t few_charts = 100;
    if (best.used >= wanted_use || patches.size() > few_charts) break;
  }
  return best;
}

}  // namespace mipgrad::atlas
