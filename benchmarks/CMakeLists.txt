add_executable(mipgrad-bench sampler.cpp)
mipgrad_set_flags(mipgrad-bench)
target_link_libraries(mipgrad-bench PRIVATE mipgrad::mipgrad)
