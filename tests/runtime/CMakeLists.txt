mipgrad_add_tests(runtime mipgrad::runtime)
if(MIPGRAD_WITH_CUDA)
  # The linker takes the mock's functions before the CUDA runtime's, so these need no GPU.
  target_sources(runtime_tests PRIVATE cuda/cuda_test.cpp cuda/mock_cuda.cpp)
  target_include_directories(runtime_tests SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  target_include_directories(runtime_tests PRIVATE ${PROJECT_SOURCE_DIR}/src/runtime)
endif()
