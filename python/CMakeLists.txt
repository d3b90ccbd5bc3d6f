# Leaves an importable package in <build>/python. Under pip, it installs the binaries.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module
             OPTIONAL_COMPONENTS Development.SABIModule)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(mipgrad_python STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN mipgrad
  native/arguments.cpp native/arrays.cpp native/environment.cpp native/exporter.cpp
  native/laplacian.cpp native/launcher.cpp native/module.cpp native/operators.cpp
  native/rasterizer.cpp native/render.cpp native/sampler.cpp native/sparse_texture.cpp
  native/texture_set.cpp)
mipgrad_set_flags(mipgrad_python)
mipgrad_compile_in_batches(mipgrad_python)
target_link_libraries(mipgrad_python PRIVATE mipgrad::mipgrad mipgrad::platform)
target_compile_definitions(mipgrad_python PRIVATE MIPGRAD_VERSION="${PROJECT_VERSION}")
if(MIPGRAD_BUILD_FIT)
  target_sources(mipgrad_python PRIVATE
    native/atlas.cpp native/bake.cpp native/cameras.cpp native/fit.cpp native/fit_results.cpp
    native/program.cpp native/saving.cpp native/scene.cpp)
  target_link_libraries(mipgrad_python PRIVATE mipgrad::atlas mipgrad::workflow mipgrad_program)
  target_compile_definitions(mipgrad_python PRIVATE MIPGRAD_WITH_FIT)
endif()
# Our copy of the CUDA runtime must not meet PyTorch's.
target_link_options(mipgrad_python PRIVATE $<$<PLATFORM_ID:Linux>:LINKER:--exclude-libs,ALL>)

set(package ${CMAKE_CURRENT_BINARY_DIR}/mipgrad)
set_target_properties(mipgrad_python PROPERTIES
  OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY $<1:${package}> INSTALL_RPATH_USE_LINK_PATH ON)

# Links, so that an edit to a Python file needs no build.
file(MAKE_DIRECTORY ${package})
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/mipgrad mipgrad/*)
list(REMOVE_ITEM sources __pycache__)
foreach(source IN LISTS sources)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/mipgrad/${source} ${package}/${source} SYMBOLIC)
endforeach()

if(SKBUILD)
  install(TARGETS mipgrad_python LIBRARY DESTINATION mipgrad)
  install(FILES _mipgrad_program.py DESTINATION .)
  if(MIPGRAD_BUNDLED_LICENCES)
    install(DIRECTORY ${MIPGRAD_BUNDLED_LICENCES}/ DESTINATION ${SKBUILD_METADATA_DIR}/licenses/bundled)
  endif()
endif()
