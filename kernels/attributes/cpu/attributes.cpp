#include "attributes/stages.h"
#include "raster/cpu/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "attributes/cpu/attributes.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "raster/cpu/schedule-inl.h"

namespace mipgrad::cpu::HWY_NAMESPACE {
MIPGRAD_ATTRIBUTE_KERNELS(MIPGRAD_DEFINE_SCHEDULED)
}

#if HWY_ONCE
namespace mipgrad::cpu {
MIPGRAD_ATTRIBUTE_KERNELS(MIPGRAD_DISPATCH_SCHEDULED)
}
#endif
