# Compilers, flags, and the functions that every folder uses to declare its targets.
include(GNUInstallDirs)

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

set(MIPGRAD_WITH_CUDA ${MIPGRAD_CUDA})
if(MIPGRAD_CUDA STREQUAL "AUTO")
  include(CheckLanguage)
  check_language(CUDA)
  set(MIPGRAD_WITH_CUDA OFF)
  if(CMAKE_CUDA_COMPILER)
    set(MIPGRAD_WITH_CUDA ON)
  endif()
endif()
if(MIPGRAD_WITH_CUDA)
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    execute_process(COMMAND nvidia-smi -L RESULT_VARIABLE no_gpu OUTPUT_QUIET ERROR_QUIET)
    if(no_gpu)
      set(architectures 75-virtual 90-real) # Runs on any supported GPU.
    else()
      set(architectures native)
    endif()
    set(CMAKE_CUDA_ARCHITECTURES "${architectures}" CACHE STRING "CUDA architectures")
  endif()
  enable_language(CUDA)
  # CMake 3.25.1, which is Debian 12's, doesn't know this flag yet.
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
  find_package(CUDAToolkit REQUIRED)
  # Linked as an ordinary library instead, so that projects without CUDA enabled can link us.
  set(CMAKE_CUDA_RUNTIME_LIBRARY None)
endif()
message(STATUS "mipgrad: CUDA is ${MIPGRAD_WITH_CUDA}")

# The project's warnings and code generation flags, private to `target`.
function(mipgrad_set_flags target)
  # Without the two math flags, loops holding sqrt, floor or a comparison don't vectorize.
  # Neither changes a result.
  set(host -Wall -Wextra -Wshadow -fno-math-errno -fno-trapping-math)
  set(cuda --expt-relaxed-constexpr --diag-suppress=20012)
  if(MIPGRAD_WARNINGS_AS_ERRORS)
    list(APPEND host -Werror)
    list(APPEND cuda --Werror=all-warnings)
  endif()
  if(MIPGRAD_SANITIZE)
    string(REPLACE "," ";" sanitizers "${MIPGRAD_SANITIZE}")
    list(TRANSFORM sanitizers PREPEND -fsanitize=)
    list(APPEND host ${sanitizers} -fno-sanitize-recover=all -fno-omit-frame-pointer)
    target_link_options(${target} PRIVATE ${sanitizers})
  endif()
  list(JOIN host "," host_through_nvcc)
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:CXX>:${host}>"
    "$<$<COMPILE_LANGUAGE:CUDA>:${cuda};-Xcompiler=${host_through_nvcc}>")
endfunction()

# Adds .cpp files whose stages run on both devices: nvcc compiles them where there is one.
function(mipgrad_portable_sources target)
  target_sources(${target} PRIVATE ${ARGN})
  if(MIPGRAD_WITH_CUDA)
    set_source_files_properties(${ARGN} TARGET_DIRECTORY ${target} PROPERTIES LANGUAGE CUDA)
  endif()
endfunction()
