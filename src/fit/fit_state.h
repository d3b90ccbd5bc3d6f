// All that a fit holds, and the kinds of step that change it.
//
// Each pass over the photos changes nothing until it is complete. So if one throws, as when it is
// interrupted or loses a rank, the state is still fit to save or to go on from.
#pragma once

#include "comparison.h"
#include "exchange.h"
#include "schedule.h"
#include "texture_solver.h"
#include "views.h"

namespace mipgrad::fit {

/// How smooth the texture is asked to be.
enum class Prior : std::uint8_t { none, weak, by_noise };

class FitState {
 public:
  /// The mesh has the UVs that `atlas` describes.
  FitState(const Context& context, scene::Mesh mesh, scene::Capture capture,
           const FitOptions& options, const AtlasSummary& atlas, const MemoryPlan& plan);

  void step();
  /// From the first alignment, unless there is no texture yet.
  void restart();
  void reset();

  Viewing viewing(int photo) const;

  Context context;
  scene::Mesh mesh;
  scene::Capture capture;
  FitOptions options;
  Exchange exchange;
  AtlasSummary atlas;
  atlas::TexelMap texels;
  TextureSolver solver;
  std::vector<FittedPhoto> photos;
  Views views;
  Comparison comparison;

  Schedule schedule;
  bool views_changed = false;
  Prior prior = Prior::none;
  double loss = 0, total_confidence = 0;

 private:
  /// The weighted mean of the photos. It needs no texture to start from.
  void average();
  /// Moves each photo's parameters towards the texture. Returns whether they had already settled.
  bool align(const Alignment& parts);
  std::vector<Measurement> measure(const PhotoModel& model, int pool);
  void remove_common_gain_and_blur(const std::vector<int>& fitted, bool blur);
  /// Weighs the pixels anew, and starts a linear problem. Only refine() needs the weights kept.
  void linearize(Prior new_prior, bool keep_weights);
  const std::byte* weigh_and_keep(const Visit& at);
  /// Returns whether it has converged.
  bool refine();

  /// This rank's share, with or without those that aren't fitted.
  std::vector<int> own_photos(bool enabled_only) const;
  /// Throws Interrupted on all ranks if one was.
  void pass(const std::function<void(const Visit&)>& body);
  void trace_anew(int photo);
  /// Has every photo traced anew, and forgets which triangles they saw.
  void forget_views();
  void share_triangles_seen();
};

}  // namespace mipgrad::fit
