#pragma once

#include <mipgrad/scene/capture.h>

namespace mipgrad::fit {

/// For each triangle, the most pixels per unit length that any fitted photo has on it. 0 if none
/// sees it.
std::vector<float> survey_density(const Context& context, const scene::Mesh& mesh,
                                  const scene::Capture& capture);

}  // namespace mipgrad::fit
