add_library(mipgrad_math INTERFACE)
add_library(mipgrad::math ALIAS mipgrad_math)
set_target_properties(mipgrad_math PROPERTIES EXPORT_NAME math)
target_compile_features(mipgrad_math INTERFACE cxx_std_20)
target_include_directories(mipgrad_math INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)

find_package(hwy REQUIRED)
find_package(TBB REQUIRED)

# Devices, threads and memory: what any stage needs to run, ours or the fit's.
mipgrad_add_library(runtime runtime/context.cpp runtime/parallel.cpp)
target_include_directories(mipgrad_runtime PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/runtime/include>)
target_compile_definitions(mipgrad_runtime PUBLIC
  $<BUILD_INTERFACE:MIPGRAD_WITH_CUDA=$<BOOL:${MIPGRAD_WITH_CUDA}>>)
target_link_libraries(mipgrad_runtime PUBLIC mipgrad::math PRIVATE TBB::tbb)
if(MIPGRAD_WITH_CUDA)
  target_sources(mipgrad_runtime PRIVATE runtime/cuda_device.cpp)
  target_link_libraries(mipgrad_runtime PRIVATE CUDA::cudart_static)
else()
  target_sources(mipgrad_runtime PRIVATE runtime/no_cuda_device.cpp)
endif()

# cpu/ and cuda/ hold schedules tuned for one device, and common/ the stages that run on both.
file(GLOB cpu_sources CONFIGURE_DEPENDS cpu/*.cpp)
file(GLOB cuda_sources CONFIGURE_DEPENDS cuda/*.cu)
file(GLOB common_sources CONFIGURE_DEPENDS common/*.cpp)
mipgrad_add_library(kernels ${cpu_sources})
mipgrad_portable_sources(mipgrad_kernels ${common_sources})
if(MIPGRAD_WITH_CUDA)
  target_sources(mipgrad_kernels PRIVATE ${cuda_sources})
endif()
target_include_directories(mipgrad_kernels PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>)
target_link_libraries(mipgrad_kernels PUBLIC mipgrad::runtime PRIVATE hwy::hwy)
# Each instruction set is one more compilation of every CPU kernel. AVX-512, AVX2, NEON and the
# scalar fallback are kept. Kernels name their vector sizes, which SVE's types don't allow.
target_compile_definitions(mipgrad_kernels PRIVATE
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_AVX3_DL|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128)")
