#include "outliers.h"

#include <algorithm>

namespace mipgrad::fit {
namespace {

/// A tile's squared error counts as an outlier's from the sum of two parts: a multiple of the whole
/// capture's noise, squared, and a multiple of what is usual at its place.
constexpr float kOverNoise = 1.5f, kLeastError = 0.03f, kOverUsual = 2.5f;
/// Outliers cast doubt on patches this far away, if they are more than a change of lighting.
constexpr int kReach = 2;
constexpr float kLightingError = 0.06f;
/// A few outliers among many patches are errors of the mesh, not an occluder.
constexpr float kStrayShare = 0.08f;

}  // namespace

std::vector<Doubt> doubts_of(const Measurement& measured, std::span<const float> usual_errors,
                             float noise) {
  const int columns = measured.patches.columns(), rows = measured.patches.rows();
  const float least = std::max(kOverNoise * noise, kLeastError);
  std::vector<Doubt> doubts(measured.patches.count(), {least * least, 1});
  std::vector<float> weights(doubts.size(), -1);
  for (std::size_t t = 0; t < measured.places.size(); ++t) {
    Doubt& doubt = doubts[measured.places[t].index()];
    doubt.outlier_error += kOverUsual * usual_errors[t];
    const Doubt gross{doubt.outlier_error + kLightingError * kLightingError, 1};
    weights[measured.places[t].index()] = gross.weight_at(measured.errors[t].mean());
  }
  // An occluder is all of a piece. Its rim, and parts of it that happen to match, lie among
  // outliers.
  for (const PatchPlace& patch : measured.places) {
    const int x = patch.index() % columns, y = patch.index() / columns;
    float sum = 0, count = 0;
    for (int j = std::max(y - kReach, 0); j <= std::min(y + kReach, rows - 1); ++j) {
      for (int i = std::max(x - kReach, 0); i <= std::min(x + kReach, columns - 1); ++i) {
        const float weight = weights[j * columns + i];
        if (weight < 0) continue;
        sum += weight;
        ++count;
      }
    }
    const float inliers = std::min(sum / count / (1 - kStrayShare), 1.0f);
    doubts[patch.index()].trust = std::max(std::pow(inliers, 10.0f), 1e-3f);
  }
  return doubts;
}

}  // namespace mipgrad::fit
