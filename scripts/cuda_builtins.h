// What nvcc declares for device code, so that clang-tidy can read a .cu file as C++.
#pragma once

#include <cuda_runtime.h>

#define MIPGRAD_LINTING_CUDA
#undef __noinline__
#define __noinline__
#undef __shared__
#define __shared__ static
#undef __launch_bounds__
#define __launch_bounds__(...)
#undef __grid_constant__
#define __grid_constant__

extern const uint3 threadIdx, blockIdx;
extern const dim3 blockDim, gridDim;

void __syncthreads();
int __syncthreads_or(bool);
void __threadfence();
template <class T>
T __ldcg(const T*);
unsigned __ldg(const unsigned*);
void __syncwarp();
int __float_as_int(float);
float __int_as_float(int);
int __float2int_rz(float);
int __ldg(const int*);
unsigned __funnelshift_r(unsigned, unsigned, unsigned);
unsigned __match_any_sync(unsigned, unsigned);
int __popc(unsigned);
template <class T>
T __shfl_up_sync(unsigned, T, int);
int __ffs(unsigned);
unsigned __activemask();
int __all_sync(unsigned, bool);
int __any_sync(unsigned, bool);
unsigned __ballot_sync(unsigned, bool);
template <class T>
T __shfl_down_sync(unsigned, T, int);
unsigned __umulhi(unsigned, unsigned);
template <class T>
T __shfl_sync(unsigned, T, int, int = 32);
template <class T>
T __ldcs(const T*);
template <class T>
void __stcs(T*, T);
template <class T>
T __shfl_xor_sync(unsigned, T, int);
template <class T, class U>
T atomicAdd(T*, U);
template <class T, class U>
T atomicMax(T*, U);
template <class T, class U>
T atomicMin(T*, U);
template <class T>
T atomicCAS(T*, T, T);
template <class T, class U>
T atomicOr(T*, U);
template <class T>
T tex2DGrad(cudaTextureObject_t, float, float, float2, float2);
