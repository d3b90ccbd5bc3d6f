// The photos' side of the fit: Gauss-Newton steps on each one's few parameters, from sums by patch.
#pragma once

#include <mipgrad/fit/optimizer.h>

#include "pose_system.h"

namespace mipgrad::fit {

inline constexpr float kMostBlur2 = 150;

struct PhotoFit {
  explicit PhotoFit(const scene::Photo& photo);

  Camera given;
  PixelGrid grid;
  glm::dvec3 turn{0}, shift{0};  ///< A point in the given camera's space is turned, then shifted.
  glm::vec3 log_gain{0};
  ControlGrid<glm::vec3> log_field;
  Warp warp;
  float warp_pixels = 0;  ///< Root mean square.
  /// The square of the factor by which the photo's footprints are wider than its pixels.
  float blur2 = 1;

  Camera camera() const;
  /// The gain times its field.
  ControlGrid<glm::vec3> gains() const;
  /// Forgets the parts that are switched off.
  void restrict_to(const PhotoModel& model);

  void update_gains(const Measurement& measured, const PhotoModel& model);
  PoseSystem pose_system(const Measurement& measured, float noise) const;
  /// `noise` is the typical error, which sets the prior's strength. Returns how far the pixels
  /// moved.
  float update_motion(const Measurement& measured, float noise, bool pose, bool with_warp);
  /// May leave blur2 below 1: the caller shifts all photos' together.
  void update_blur(const std::vector<Motion>& motions);
};

}  // namespace mipgrad::fit
