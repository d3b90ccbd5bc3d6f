#pragma once

/// Before a loop that is to vectorize: no two of its iterations meet, and it isn't to be unrolled
/// first.
#ifdef __clang__
#define MIPGRAD_ACROSS_LANES _Pragma("clang loop vectorize(assume_safety)")
#else
#define MIPGRAD_ACROSS_LANES _Pragma("GCC ivdep") _Pragma("GCC unroll 1")
#endif
/// Before a loop over a stencil's texels.
#define MIPGRAD_UNROLL_FULLY _Pragma("GCC unroll 16")
