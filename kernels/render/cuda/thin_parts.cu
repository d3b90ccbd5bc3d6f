#include "raster/cuda/schedule.cuh"
#include "render/thin_parts.h"

namespace mipgrad::cuda {
MIPGRAD_THIN_PART_KERNELS(MIPGRAD_DEFINE_SCHEDULED)
}
