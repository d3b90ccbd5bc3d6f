# Each layer is a library, and can include only the headers of the layers that it links.

# Declares the static library mipgrad::<name>. Headers under the folder's include/ are its interface.
function(mipgrad_add_library name)
  add_library(mipgrad_${name} STATIC ${ARGN})
  add_library(mipgrad::${name} ALIAS mipgrad_${name})
  set_target_properties(mipgrad_${name} PROPERTIES EXPORT_NAME ${name})
  target_compile_features(mipgrad_${name} PUBLIC cxx_std_20)
  if(IS_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/include)
    target_include_directories(mipgrad_${name} PUBLIC
      $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
  endif()
  mipgrad_set_flags(mipgrad_${name})
  set_property(GLOBAL APPEND PROPERTY MIPGRAD_LAYERS ${name})
endfunction()

# Gives a layer the headers in include/mipgrad that match these patterns and have no owner yet.
function(mipgrad_public_headers name)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/include/mipgrad/)
  file(GLOB headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/include ${ARGN})
  get_property(owned GLOBAL PROPERTY MIPGRAD_PUBLIC_HEADERS)
  list(REMOVE_ITEM headers ${owned})
  set_property(GLOBAL APPEND PROPERTY MIPGRAD_PUBLIC_HEADERS ${headers})
  set_property(TARGET mipgrad_${name} PROPERTY MIPGRAD_PUBLIC_HEADERS ${headers})
endfunction()

# The public headers of `target` and of all that it links.
function(mipgrad_visible_headers target result)
  get_property(visible TARGET ${target} PROPERTY MIPGRAD_PUBLIC_HEADERS)
  get_property(linked TARGET ${target} PROPERTY INTERFACE_LINK_LIBRARIES)
  string(REGEX MATCHALL "mipgrad::[a-z_]+" linked "${linked}")
  foreach(layer IN LISTS linked)
    mipgrad_visible_headers(${layer} below)
    list(APPEND visible ${below})
  endforeach()
  set(${result} ${visible} PARENT_SCOPE)
endfunction()

# Include paths keep a layer from the private headers above it. The public ones share a folder, so
# each that a layer may not see is hidden from it behind one that stops the build.
function(mipgrad_enforce_layers)
  get_property(layers GLOBAL PROPERTY MIPGRAD_LAYERS)
  foreach(name IN LISTS layers)
    get_property(hidden GLOBAL PROPERTY MIPGRAD_PUBLIC_HEADERS)
    mipgrad_visible_headers(mipgrad_${name} visible)
    list(REMOVE_ITEM hidden ${visible})
    set(folder ${PROJECT_BINARY_DIR}/hidden/${name})
    file(REMOVE_RECURSE ${folder})
    foreach(header IN LISTS hidden)
      file(WRITE ${folder}/${header} "#error \"The layer '${name}' may not include ${header}.\"\n")
    endforeach()
    if(hidden)
      target_include_directories(mipgrad_${name} BEFORE PRIVATE ${folder})
    endif()
  endforeach()
endfunction()
