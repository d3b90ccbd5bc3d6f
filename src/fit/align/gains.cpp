#include "align/gains.h"

#include <mipgrad/interpolate.h>

#include "align/conjugate_gradients.h"
#include "align/statistics.h"
#include "render/planes.h"
#include "runtime/parallel.h"

namespace mipgrad::fit {
namespace {

// A trend in the surface's brightness looks just like a ramp in every photo plus a trend in their
// gains. Priors tell them apart.

/// Standard deviations of logarithms: of a ramp, and the least that the gains are taken to have.
constexpr double kRampSpread = 0.04, kLeastGainSpread = 0.015;
/// The weight of a ramp's prior, as a share of the photo's data. With much weaker priors on ramps
/// and fields, a photo under other lights passes for an inlier, and its shading gets in.
constexpr double kRampPrior = 0.03;
/// The share of that which a ramp is spared if all photos have it, as from a lens or the sun.
constexpr double kCommonRamp = 0.9;
/// A field's priors, as shares of a typical control point's data.
constexpr float kFieldToZero = 0.1f, kFieldSmoothness = 0.1f;
constexpr int kFieldSweeps = 30;
/// The trends are what converges last.
constexpr Convergence kGainConvergence{400, 1e-12};
/// The largest logarithm of a gain, which keeps a black photo's finite.
constexpr float kMostLogGain = 12;

/// A patch's weight halves where its ratio is further from its photo's median than this multiple of
/// what is usual, and than this logarithm.
constexpr float kRatioOverUsual = 5, kLeastOutlier = 0.1f;

/// By photo and measured patch.
struct Ratio {
  glm::vec3 log, weight;
};
using Ratios = std::vector<std::vector<Ratio>>;

/// An occluder, and its ghost in the mean, must not pass for a change of lighting.
std::vector<Ratio> ratios_of(const Measurement& photo) {
  std::vector<Ratio> ratios;
  ratios.reserve(photo.patches.size());
  for (const MeasuredPatch& patch : photo.patches)
    ratios.push_back({patch.errors.log_ratio(), patch.errors.brightness});
  std::vector<float> values(ratios.size());
  glm::vec3 centre(0);
  for (int c = 0; c < 3; ++c) {
    std::ranges::transform(ratios, values.begin(),
                           [&](const Ratio& ratio) { return ratio.log[c]; });
    centre[c] = median(values);
  }
  std::ranges::transform(ratios, values.begin(),
                         [&](const Ratio& ratio) { return glm::distance(ratio.log, centre); });
  const float outlier = std::max(kRatioOverUsual * median(values), kLeastOutlier);
  for (std::size_t t = 0; t < ratios.size(); ++t)
    ratios[t].weight /= 1 + std::pow(values[t] / outlier, 4.0f);
  return ratios;
}

/// A gain and two ramps, of one channel, for each photo.
using Unknowns = std::vector<glm::dvec3>;

/// Least squares for one channel, with the cells' brightness eliminated.
class GainSystem {
 public:
  GainSystem(std::span<const Measurement> photos, const Ratios& ratios, const Overlaps& overlaps,
             int channel)
      : overlaps_(overlaps), links_(overlaps.links.size()), totals_(photos.size(), 1e-30) {
    for (std::size_t i = 0; i < photos.size(); ++i) {
      for (std::size_t t = 0; t < ratios[i].size(); ++t) {
        LinkSums& link = links_[overlaps.link_of[i][t]];
        const double weight = ratios[i][t].weight[channel];
        link.weight += weight;
        link.basis +=
            weight *
            glm::dvec3(1, photos[i].level.share_of_photo(photos[i].patches[t].place.centre) - 0.5f);
        link.log_ratio += weight * ratios[i][t].log[channel];
      }
    }
    for (std::size_t k = 0; k < links_.size(); ++k) {
      links_[k].basis /= links_[k].weight, links_[k].log_ratio /= links_[k].weight;
      totals_[overlaps.links[k].photo] += links_[k].weight;
    }
  }

  /// The step from `now`. `priors` holds each unknown's weight, and `is_free` 1 or 0.
  Unknowns solve(const Unknowns& now, const Unknowns& priors, glm::dvec3 is_free) const {
    const std::size_t count = now.size();
    std::vector<glm::dmat3> inverses(count, glm::dmat3(0));
    for (std::size_t k = 0; k < links_.size(); ++k) {
      const glm::dvec3 basis = links_[k].basis * is_free;
      inverses[overlaps_.links[k].photo] += links_[k].weight * glm::outerProduct(basis, basis);
    }
    Unknowns step(count, glm::dvec3(0));
    Unknowns residual = pulls([&](int k) { return links_[k].log_ratio; });
    for (std::size_t i = 0; i < count; ++i) {
      inverses[i] = glm::inverse(inverses[i] / totals_[i] + glm::dmat3(kRampPrior)) / totals_[i];
    }
    add_priors(priors, now, -1, residual);
    const auto times = [&](const Unknowns& direction) {
      Unknowns product = pulls([&](int k) { return explained(k, direction); });
      add_priors(priors, direction, 1, product);
      return product;
    };
    const auto precondition = [&](Unknowns values) {
      for (std::size_t i = 0; i < count; ++i) values[i] = inverses[i] * (values[i] * is_free);
      return values;
    };
    conjugate_gradients(step, std::move(residual), times, precondition, kGainConvergence);
    return step;
  }

  /// What the texture will take up in a cell, after this step.
  double cell_change(const Overlaps::Cell& cell, const Unknowns& step) const {
    return mean_in(cell, [&](int k) { return links_[k].log_ratio - explained(k, step); });
  }

 private:
  struct LinkSums {
    double weight = 1e-30, log_ratio = 0;
    glm::dvec3 basis{0};
  };

  void add_priors(const Unknowns& priors, const Unknowns& values, double sign,
                  Unknowns& sums) const {
    glm::dvec3 common(0);
    for (std::size_t i = 0; i < values.size(); ++i)
      common += totals_[i] * glm::dvec3(1, values[i].y, values[i].z);
    const glm::dvec3 forgiven = kCommonRamp / common.x * glm::dvec3(0, common.y, common.z);
    for (std::size_t i = 0; i < values.size(); ++i)
      sums[i] += sign * totals_[i] * priors[i] * (values[i] - forgiven);
  }
  double explained(int link, const Unknowns& unknowns) const {
    return glm::dot(links_[link].basis, unknowns[overlaps_.links[link].photo]);
  }
  template <class ValueOf>
  double mean_in(const Overlaps::Cell& cell, const ValueOf& value_of) const {
    double sum = 0, weight = 0;
    for (const int k : cell.links())
      sum += links_[k].weight * value_of(k), weight += links_[k].weight;
    return sum / weight;
  }
  /// The transposed Jacobian times each link's value, less its cell's mean.
  template <class ValueOf>
  Unknowns pulls(const ValueOf& value_of) const {
    Unknowns result(totals_.size(), glm::dvec3(0));
    for (const Overlaps::Cell& cell : overlaps_.cells) {
      const double mean = mean_in(cell, value_of);
      for (const int k : cell.links())
        result[overlaps_.links[k].photo] +=
            links_[k].basis * (links_[k].weight * (value_of(k) - mean));
    }
    return result;
  }

  const Overlaps& overlaps_;
  std::vector<LinkSums> links_;
  std::vector<double> totals_;
};

/// The gains' prior is as tight as they have turned out so far: a survey at one exposure keeps it.
Unknowns priors_for(const Unknowns& now) {
  std::vector<float> sizes;
  for (const glm::dvec3& photo : now) sizes.push_back(static_cast<float>(std::abs(photo.x)));
  const double spread = std::max(1.5 * median(sizes), kLeastGainSpread);
  Unknowns priors;
  for (const glm::dvec3& photo : now) {
    const double over_ramp =
        kRampSpread * kRampSpread / (spread * spread + std::pow(photo.x, 4) / (spread * spread));
    priors.push_back(kRampPrior * glm::dvec3(over_ramp, 1, 1));
  }
  return priors;
}

struct FieldTerm {
  glm::vec3 weight{0}, pull{0};
};

/// `left` is by patch of the grid. Gauss and Seidel's method is plenty for a hundred points.
void update_field(const PatchGrid& patches, std::vector<FieldTerm>& left,
                  ControlGrid<glm::vec3>& field) {
  std::vector<FieldTerm> terms(field.values.size());
  interpolate_backward(Context::cpu(1), planes_of(left, patches.rows(), patches.columns()),
                       planes_of(terms, field.rows, field.columns),
                       {.mode = Interpolation::linear, .align_corners = true});
  glm::vec3 typical(1e-20f);
  for (std::size_t i = 0; i < terms.size(); ++i) {
    typical += terms[i].weight / static_cast<float>(terms.size());
    terms[i].pull += terms[i].weight * field.values[i];
  }
  for (int sweep = 0; sweep < kFieldSweeps; ++sweep) {
    for (int i = 0; i < std::ssize(terms); ++i) {
      FieldTerm sum{terms[i].weight + kFieldToZero * typical, terms[i].pull};
      const auto tie = [&](bool is_there, int other) {
        if (!is_there) return;
        sum.weight += kFieldSmoothness * typical;
        sum.pull += kFieldSmoothness * typical * field.values[other];
      };
      tie(i % field.columns > 0, i - 1), tie(i % field.columns + 1 < field.columns, i + 1);
      tie(i >= field.columns, i - field.columns),
          tie(i / field.columns + 1 < field.rows, i + field.columns);
      field.values[i] = glm::clamp(sum.pull / sum.weight, -kMostLogGain, kMostLogGain);
    }
  }
}

}  // namespace

void update_gains(const Context& context, std::span<const Measurement> photos,
                  const Overlaps& overlaps, const PhotoModel& model, bool with_fields,
                  std::span<PhotoParameters> parameters) {
  if (!model.gain && !model.gain_field) return;
  Ratios ratios(photos.size());
  parallel_ranges(context, std::ssize(photos), 1, [&](int begin, int end) {
    for (int i = begin; i < end; ++i) ratios[i] = ratios_of(photos[i]);
  });
  std::vector<glm::mat3> steps(photos.size());  // Their columns are the gain and the ramps.
  std::vector<glm::vec3> cell_changes(overlaps.cells.size());
  parallel_ranges(context, 3, 1, [&](int begin, int end) {
    for (int c = begin; c < end; ++c) {
      Unknowns now;
      for (const Measurement& photo : photos) {
        const PhotoParameters& own = parameters[photo.photo];
        now.emplace_back(own.log_gain[c], own.ramps[0][c], own.ramps[1][c]);
      }
      const GainSystem system(photos, ratios, overlaps, c);
      const Unknowns step =
          system.solve(now, priors_for(now), {model.gain, model.gain_field, model.gain_field});
      for (std::size_t i = 0; i < photos.size(); ++i) {
        for (int k = 0; k < 3; ++k) steps[i][k][c] = static_cast<float>(step[i][k]);
      }
      for (std::size_t k = 0; k < cell_changes.size(); ++k)
        cell_changes[k][c] = static_cast<float>(system.cell_change(overlaps.cells[k], step));
    }
  });

  parallel_ranges(context, std::ssize(photos), 1, [&](int begin, int end) {
    for (int i = begin; i < end; ++i) {
      const Measurement& photo = photos[i];
      PhotoParameters& own = parameters[photo.photo];
      own.log_gain = glm::clamp(own.log_gain + steps[i][0], -kMostLogGain, kMostLogGain);
      for (int k = 0; k < 2; ++k)
        own.ramps[k] = glm::clamp(own.ramps[k] + steps[i][k + 1], -kMostLogGain, kMostLogGain);
      if (!with_fields || !model.gain_field) continue;
      std::vector<FieldTerm> left(photo.level.patches.count());
      for (std::size_t t = 0; t < photo.patches.size(); ++t) {
        const MeasuredPatch& patch = photo.patches[t];
        const glm::vec3 taken =
            steps[i] * glm::vec3(1, photo.level.share_of_photo(patch.place.centre) - 0.5f) +
            cell_changes[overlaps.links[overlaps.link_of[i][t]].cell];
        left[patch.index()] = {ratios[i][t].weight,
                               ratios[i][t].weight * (ratios[i][t].log - taken)};
      }
      update_field(photo.level.patches, left, own.field);
    }
  });

  // What all photos share can't be told from the texture. It gets the exposure of most of them.
  for (int c = 0; c < 3; ++c) {
    std::vector<float> gains;
    for (const Measurement& photo : photos) gains.push_back(parameters[photo.photo].log_gain[c]);
    const float common = median(gains);
    for (const Measurement& photo : photos) parameters[photo.photo].log_gain[c] -= common;
  }
}

}  // namespace mipgrad::fit
