// Include before Highway's headers. The rasterizer's stages are scalar, apart from channels: they
// gain from AVX2's fused multiply-add, and nothing more from AVX-512.
#pragma once

#undef HWY_DISABLED_TARGETS
#define HWY_DISABLED_TARGETS \
  (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3 | HWY_AVX3_DL | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128)
