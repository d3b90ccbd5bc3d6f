// The order of a fit's steps, and how far it has come.
#pragma once

#include <cstdint>

namespace mipgrad::fit {

/// Which of a photo's parameters one step moves.
struct Alignment {
  int pool = 1;
  bool field = false, warp = false, blur = false;
};

struct Step {
  enum Kind : std::uint8_t { average, align, sharpen, reweigh, refine } kind;
  Alignment parts = {};
  /// Dropped if the step before it found little left to do.
  bool optional = false;
};

/// Checkpoints store these fields, so a change to the steps needs a new version of them.
struct Schedule {
  /// Steps past the end go on refining.
  Step next() const;
  int steps_planned() const;
  double progress() const;
  void advance(bool has_settled);
  /// Whether the fields could have come about.
  bool is_valid() const;
  /// Whether the next thing to do is a conjugate-gradient step.
  bool needs_linear_problem() const;

  std::int32_t steps_done = 0;
  std::uint32_t dropped = 0;  ///< One bit a step.
  /// A step of two passes can be interrupted between them.
  bool half_done = false;
  bool settled = false;  ///< What its first half found.
};

}  // namespace mipgrad::fit
