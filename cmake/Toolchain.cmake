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

# The name of the subfolders that hold the code for this system.
set(MIPGRAD_SYSTEM linux)
if(WIN32)
  set(MIPGRAD_SYSTEM windows)
  enable_language(RC)
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
    message(FATAL_ERROR "mipgrad needs MinGW's GCC 13 or later. Earlier ones garble accents in paths.")
  endif()
endif()
include(${CMAKE_CURRENT_LIST_DIR}/Cuda.cmake)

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
  if(MINGW)
    # GCC doesn't align the stack for AVX there (its bug 54412).
    list(APPEND host -Wa,-muse-unaligned-vector-move -Wa,-mbig-obj)
  endif()
  get_target_property(type ${target} TYPE)
  if(WIN32 AND type STREQUAL EXECUTABLE)
    target_sources(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src/platform/windows/program.rc)
  endif()
  if(MIPGRAD_SANITIZE)
    string(REPLACE "," ";" sanitizers "${MIPGRAD_SANITIZE}")
    list(TRANSFORM sanitizers PREPEND -fsanitize=)
    list(APPEND host ${sanitizers} -fno-sanitize-recover=all -fno-omit-frame-pointer)
    target_link_options(${target} PRIVATE ${sanitizers})
  endif()
  # These have few loops that the tests wait for, and compile much sooner without optimization.
  if(MIPGRAD_SANITIZE AND NOT MIPGRAD_SANITIZE MATCHES fuzzer AND target MATCHES "^mipgrad_(scene|workflow|program)$")
    list(APPEND host -O0)
  endif()
  list(JOIN host "," host_through_nvcc)
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:CXX>:${host}>"
    # Kernels join conditions with & so that they have no branch, and their loop hints are wishes.
    "$<$<COMPILE_LANG_AND_ID:CXX,Clang,AppleClang>:-Wno-bitwise-instead-of-logical;-Wno-bitwise-conditional-parentheses;-Wno-pass-failed>"
    "$<$<COMPILE_LANGUAGE:CUDA>:${cuda};-Xcompiler=${host_through_nvcc}>")
endfunction()

# Compiles the target's C++ files several at a time, since a small file spends most of its time on
# headers. Names in anonymous namespaces must then differ across the target.
function(mipgrad_compile_in_batches target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 10)
endfunction()

# Adds .cpp files whose stages run on both devices: nvcc compiles them where there is one.
function(mipgrad_portable_sources target)
  target_sources(${target} PRIVATE ${ARGN})
  if(MIPGRAD_WITH_CUDA)
    set_source_files_properties(${ARGN} TARGET_DIRECTORY ${target} PROPERTIES LANGUAGE CUDA)
  endif()
endfunction()
