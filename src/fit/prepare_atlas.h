#pragma once

#include <mipgrad/fit/optimizer.h>

namespace mipgrad::fit {

/// Gives `mesh` the UVs that the fit will use, and chooses the texture's size. Throws Error if no
/// fitted photo sees the mesh. `charts` is left 0.
AtlasSummary prepare_atlas(const Context& context, scene::Mesh& mesh, const scene::Capture& capture,
                           const FitOptions& options);

double surface_area(const scene::Mesh& mesh, int triangle);

}  // namespace mipgrad::fit
