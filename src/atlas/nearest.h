#pragma once

#include <mipgrad/atlas/atlas.h>

namespace mipgrad::atlas {

/// For each texel, the nearest of its page that is `inside`, or -1 if there is none. Pages wrap.
std::vector<int> find_nearest_inside(const Context& context, const TexelMap& map);

}  // namespace mipgrad::atlas
