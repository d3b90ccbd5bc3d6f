#include "render/texture.h"
#include "raster/cpu/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "render/cpu/texture.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "raster/cpu/schedule-inl.h"

namespace mipgrad::cpu::HWY_NAMESPACE {
MIPGRAD_TEXTURE_KERNELS(MIPGRAD_DEFINE_SCHEDULED)
}

#if HWY_ONCE
namespace mipgrad::cpu {
MIPGRAD_TEXTURE_KERNELS(MIPGRAD_DISPATCH_SCHEDULED)
}
#endif
