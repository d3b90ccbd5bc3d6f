// All that a fit holds, and the kinds of step that change it.
#pragma once

#include "confidence.h"
#include "photo_fit.h"
#include "texture_solver.h"
#include "tracer.h"

namespace mipgrad::fit {

struct FittedPhoto {
  explicit FittedPhoto(const scene::Photo& photo) : fit(photo), enabled(!photo.held_out) {}

  PhotoFit fit;
  bool enabled;
  DeviceArray<TargetPixel> target;
  PixelSamples samples;
  bool samples_are_stale = true;
  DeviceArray<float> weights;     ///< Of the texture's present linear problem.
  DeviceArray<TileDoubt> doubts;  ///< Empty until photos have been compared.
  TileErrors totals{};
};

/// Which of a photo's parameters one step moves.
struct Alignment {
  int pool = 1;
  bool field = false, warp = false, blur = false;
};

/// How smooth the texture is asked to be.
enum class Prior : std::uint8_t { none, weak, by_noise };

class FitState {
 public:
  FitState(const Context& context, scene::Mesh mesh, scene::Capture capture,
           const FitOptions& options);

  /// The weighted mean of the photos. It needs no texture to start from.
  void average();
  /// Moves each photo's parameters towards the texture, and then the texture towards the photos.
  /// Returns whether the photos had already settled.
  bool align(const Alignment& parts);
  /// Weighs the pixels anew, and starts a linear problem for refine().
  void linearize(Prior prior);
  /// Returns whether it has converged.
  bool refine();

  void reset();
  /// Has every photo traced again, and forgets which triangles they saw.
  void forget_views();
  /// Leaves the photo's comparison in `comparison`, and returns what it was made under.
  std::vector<TileErrors> compare(int photo, const ControlGrid<glm::vec3>& gains);
  Viewing viewing(int photo, const ControlGrid<glm::vec3>& gains) const;

  Context context;
  scene::Mesh mesh;
  scene::Capture capture;
  FitOptions options;
  AtlasSummary atlas;
  atlas::TexelMap texels;
  Tracer tracer;
  TextureSolver solver;
  Comparison comparison;
  std::vector<FittedPhoto> photos;
  DeviceArray<std::uint8_t> triangle_seen;
  double loss = 0;

 private:
  std::vector<int> enabled_photos() const;
  void load_targets(const std::vector<int>& indices);
  void update_samples(int photo);
  void remove_common_gain_and_blur(const std::vector<int>& fitted, bool blur);

  Confidence confidence_;
  Prior prior_ = Prior::none;
  float noise_ = 0;  // The typical error of a pixel.
  double total_confidence_ = 0;
};

}  // namespace mipgrad::fit
