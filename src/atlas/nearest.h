#pragma once

#include <mipgrad/atlas/atlas.h>

#include <functional>

namespace mipgrad::atlas {

/// Calls visit(first, nearest) for each row, on several threads. nearest[x] is the texel of the
/// same page that is `inside` and nearest to texel first + x, or -1 if there is none. Pages wrap.
void find_nearest_inside(const Context& context, const TexelMap& map,
                         const std::function<void(int, std::span<const int>)>& visit);

}  // namespace mipgrad::atlas
