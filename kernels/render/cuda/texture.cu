#include "raster/cuda/schedule.cuh"
#include "render/texture.h"

namespace mipgrad::cuda {
MIPGRAD_TEXTURE_KERNELS(MIPGRAD_DEFINE_SCHEDULED)
}
