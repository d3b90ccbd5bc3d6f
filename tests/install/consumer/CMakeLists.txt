# A project outside mipgrad's, as a renderer would write it. scripts/check-install builds it.
cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES CXX)

option(WITH_OWN_KERNEL "Enable CUDA and build a kernel too" OFF)
set(MIPGRAD_SOURCE "" CACHE PATH "Add this checkout as a subdirectory, instead of finding a package")

if(MIPGRAD_SOURCE)
  add_subdirectory(${MIPGRAD_SOURCE} mipgrad)
else()
  find_package(mipgrad 0.1 REQUIRED)
endif()

set(examples ${CMAKE_CURRENT_SOURCE_DIR}/../../../apps/examples)
add_executable(ray_tracer ${examples}/ray_tracer.cpp)
target_link_libraries(ray_tracer PRIVATE mipgrad::mipgrad)

if(WITH_OWN_KERNEL AND mipgrad_WITH_CUDA)
  enable_language(CUDA)
  add_executable(cuda_kernel ${examples}/cuda_kernel.cu)
  target_link_libraries(cuda_kernel PRIVATE mipgrad::mipgrad)
endif()
