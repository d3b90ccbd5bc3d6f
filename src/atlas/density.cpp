#include <runtime/parallel.h>

#include "patch.h"

namespace mipgrad::atlas {
namespace {

constexpr float most_above_median = 6, most_below_median = 12;
/// Unseen faces get a quarter of the median density, or less to stay within their share of texels.
constexpr double unseen_density = 0.25, unseen_share = 0.08;
constexpr int smoothing_passes = 10;
/// Smoothing reaches about this share of the atlas's side, so that large faces keep their density.
constexpr double smoothing_reach = 1.0 / 64;

/// Of the seen faces, weighted between their area on the surface and in the photos.
float median_density(std::span<const float> density, std::span<const double> areas) {
  std::vector<std::pair<float, double>> seen;
  seen.reserve(density.size());
  double total = 0;
  for (std::size_t t = 0; t < density.size(); ++t) {
    if (density[t] > 0) total += seen.emplace_back(density[t], areas[t] * density[t]).second;
  }
  if (seen.empty()) return 1;
  // Halves the range that holds the median, without sorting the rest.
  auto first = seen.begin(), last = seen.end();
  for (double below = 0; last - first > 1;) {
    const auto middle = first + (last - first) / 2;
    std::nth_element(first, middle, last);
    const double lower = std::accumulate(first, middle, 0.0,
                                         [](double sum, auto& face) { return sum + face.second; });
    if (below + lower >= total / 2) {
      last = middle;
    } else {
      below += lower;
      first = middle;
    }
  }
  return first->first;
}

}  // namespace

std::vector<float> condition_density(const Context& context, const Terrain& terrain,
                                     std::span<const float> wanted) {
  const int count = terrain.mesh.triangle_count();
  if (wanted.empty()) return std::vector<float>(count, 1);
  std::vector<double> areas(count);
  for (int t = 0; t < count; ++t) areas[t] = length(area_vector(terrain.mesh, t));
  const float median = median_density(wanted, areas);

  std::vector<float> density(count);
  double seen_texels = 0, unseen_area = 0;
  for (int t = 0; t < count; ++t) {
    if (wanted[t] > 0) {
      density[t] = std::clamp(wanted[t], median / most_below_median, median * most_above_median);
      seen_texels += areas[t] * density[t] * density[t];
    } else {
      unseen_area += areas[t];
    }
  }
  if (seen_texels == 0) return std::vector<float>(count, median);
  const double low =
      std::min(median * unseen_density, std::sqrt(unseen_share * seen_texels / unseen_area));
  std::replace(density.begin(), density.end(), 0.0F, static_cast<float>(low));

  // Small faces that missed every pixel by chance lie among seen ones. So seen faces count for far
  // more in the mean.
  const double reach = seen_texels * smoothing_reach * smoothing_reach;
  std::vector<float> weights(count), mobility(count);
  for (int t = 0; t < count; ++t) {
    weights[t] = areas[t] * median * median * (wanted[t] > 0 ? 1 : 0.05);
    mobility[t] = reach / (reach + smoothing_passes * areas[t] * median * median);
  }
  std::vector<float> smoothed(count);
  for (int pass = 0; pass < smoothing_passes; ++pass) {
    parallel_ranges(context, count, 1 << 14, [&](int begin, int end) {
      for (int t = begin; t < end; ++t) {
        float sum = 0, total = weights[t];
        for (int edge = 3 * t; edge < 3 * t + 3; ++edge) {
          if (terrain.twins[edge] < 0) continue;
          const int other = terrain.twins[edge] / 3;
          sum += weights[other] * (density[other] - density[t]);
          total += weights[other];
        }
        smoothed[t] = density[t] + (total > 0 ? 0.9F * mobility[t] * sum / total : 0);
      }
    });
    density.swap(smoothed);
  }
  return density;
}

}  // namespace mipgrad::atlas
