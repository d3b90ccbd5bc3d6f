# Makes the CUDA files of whatever links `target` C++20, which cxx_std_20 alone doesn't.
function(mipgrad_require_cuda_20 target)
  if(CMAKE_VERSION VERSION_LESS 3.25.2) # It doesn't know the dialect.
    target_compile_options(${target} INTERFACE $<$<COMPILE_LANGUAGE:CUDA>:-std=c++20>)
  else()
    target_compile_features(${target} INTERFACE cuda_std_20)
  endif()
endfunction()
