#pragma once

#include <mipgrad/fit/renderer.h>
#include <mipgrad/pyramid.h>

#include "tracer.h"

namespace mipgrad::fit {

/// Linear RGBA, premultiplied. The texture's fourth channel is 1, so alpha comes out as coverage.
std::vector<glm::vec4> render_image(const Context& context, Tracer& tracer, const Pyramid& texture,
                                    const Camera& camera);

std::optional<Score> score_held_out(const Context& context, Tracer& tracer, const Pyramid& texture,
                                    const scene::Capture& capture);

/// From four linear floats a pixel.
scene::Image to_rgba_image(const Context& context, const std::vector<glm::vec4>& pixels,
                           PixelGrid grid, scene::SampleType type);

}  // namespace mipgrad::fit
