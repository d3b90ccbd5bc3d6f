#pragma once

#include "inspection.h"

namespace mipgrad::viewer {

/// Fills the current panel with a pixel's footprint on each level, and with its numbers.
void show_pixel(const Subject& subject, const Inspection& pixel);

}  // namespace mipgrad::viewer
