#pragma once

#include <cstdint>

namespace mipgrad {

/// How a value between texel centres is reconstructed. `bicubic` is Keys' with a = −0.75.
enum class Filter : std::uint8_t { nearest, bilinear, bicubic };

/// What lies outside the texture. With `cube`, which only sample() takes, it is the next face.
enum class Wrap : std::uint8_t { repeat, border, reflection, zeros, cube };

/// The area that a sample averages. docs/sampler.md defines each.
enum class Footprint : std::uint8_t { ellipse, opengl, box };

inline constexpr int kMaxLevels = 32;
inline constexpr int kMaxAnisotropy = 1024;
/// The most texels along one axis of a texture.
inline constexpr std::int64_t kMaxSide = 1 << 29;

/// Give the backward the same options as the forward.
struct SampleOptions {
  Footprint footprint = Footprint::ellipse;
  Filter filter = Filter::bilinear;
  Wrap wrap = Wrap::repeat;
  /// The most taps along the footprint's long axis: 1 to kMaxAnisotropy.
  int max_anisotropy = 16;
  /// Spreads max_anisotropy taps over every footprint, at the level it would have had anyway.
  bool force_max_taps = false;
  /// Shortens footprints that ask for a level coarser than the last, so that taps don't skip
  /// texels.
  bool clip_footprint = false;
};

}  // namespace mipgrad
