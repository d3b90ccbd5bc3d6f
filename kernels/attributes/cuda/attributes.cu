#include "attributes/stages.h"
#include "raster/cuda/schedule.cuh"

namespace mipgrad::cuda {
MIPGRAD_ATTRIBUTE_KERNELS(MIPGRAD_DEFINE_SCHEDULED)
}
