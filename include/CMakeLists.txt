# All public headers share one folder. Layers.cmake keeps each layer to those that it may see.
foreach(name IN ITEMS headers math)
  add_library(mipgrad_${name} INTERFACE)
  add_library(mipgrad::${name} ALIAS mipgrad_${name})
  set_target_properties(mipgrad_${name} PROPERTIES EXPORT_NAME ${name})
endforeach()
target_compile_features(mipgrad_headers INTERFACE cxx_std_20)
target_include_directories(mipgrad_headers INTERFACE
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)

target_link_libraries(mipgrad_math INTERFACE mipgrad::headers)
mipgrad_public_headers(math math/*.h levels.h view.h)
