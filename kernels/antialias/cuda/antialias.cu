#include "antialias/stages.h"
#include "raster/cuda/schedule.cuh"

namespace mipgrad::cuda {
MIPGRAD_ANTIALIAS_KERNELS(MIPGRAD_DEFINE_SCHEDULED)
}
