#include "raster/cuda/schedule.cuh"
#include "topology/stages.h"

namespace mipgrad::cuda {
MIPGRAD_TOPOLOGY_KERNELS(MIPGRAD_DEFINE_SCHEDULED)
}
