#pragma once

#include "fit_session.h"
#include "renderer.h"
#include "widgets.h"

namespace mipgrad::viewer {

/// Cameras usually stand so far off that a view of them all shows a tiny model. `near` draws them
/// in their true directions, but closer.
enum class CameraPlaces : std::uint8_t { near, actual, hidden };

/// Draws each photo's camera over the scene, and returns the one under the pointer, or -1.
int draw_cameras(const ui::Rect& place, const Shot& shot, const Geometry& geometry,
                 const scene::Capture& capture, const FitStatus& status, CameraPlaces places,
                 int chosen);

}  // namespace mipgrad::viewer
