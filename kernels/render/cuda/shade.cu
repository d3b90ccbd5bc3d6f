#include "raster/cuda/schedule.cuh"
#include "render/shade.h"

namespace mipgrad::cuda {
MIPGRAD_SHADE_KERNELS(MIPGRAD_DEFINE_SCHEDULED)
}
