#pragma once

#include <mipgrad/fit/rasterizer.h>
#include <mipgrad/scene/model.h>

#include <optional>

namespace mipgrad::fit {

/// In dB, on the sRGB values of fully covered pixels, averaged over photos.
struct Score {
  double psnr = 0;
  /// The same after one gain per photo and channel, which forgives exposure.
  double psnr_aligned = 0;
  int photos = 0;
};

/// Draws a textured model unlit, averaging each pixel's area in linear light.
/// One thread at a time may use it.
class Renderer {
 public:
  Renderer(const Context& context, const scene::Model& model);
  Renderer(Renderer&&) noexcept;
  Renderer& operator=(Renderer&&) noexcept;
  ~Renderer();

  /// RGBA. Alpha is the share of the pixel that the model covers.
  scene::Image render(const Camera& camera, scene::SampleType type = scene::SampleType::srgb8);

  /// Compares with the capture's held-out photos. Nothing if none of them sees the model.
  std::optional<Score> score(const scene::Capture& capture);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace mipgrad::fit
