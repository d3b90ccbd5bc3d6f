add_executable(mipgrad-bench sampler.cpp)
mipgrad_set_flags(mipgrad-bench)
target_link_libraries(mipgrad-bench PRIVATE mipgrad::mipgrad)

if(MIPGRAD_BUILD_FIT)
  add_executable(mipgrad-bench-atlas atlas.cpp)
  mipgrad_set_flags(mipgrad-bench-atlas)
  target_link_libraries(mipgrad-bench-atlas PRIVATE mipgrad::atlas)
endif()
