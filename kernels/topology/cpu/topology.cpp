#include "raster/cpu/targets.h"
#include "topology/stages.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "topology/cpu/topology.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "raster/cpu/schedule-inl.h"

namespace mipgrad::cpu::HWY_NAMESPACE {
MIPGRAD_TOPOLOGY_KERNELS(MIPGRAD_DEFINE_SCHEDULED)
}

#if HWY_ONCE
namespace mipgrad::cpu {
MIPGRAD_TOPOLOGY_KERNELS(MIPGRAD_DISPATCH_SCHEDULED)
}
#endif
