# For the build and for the installed package, whose libraries are static.

# Sets `targets` to what the scene library links, and `missing` to the first package not found.
function(mipgrad_find_scene_dependencies targets missing)
  set(${missing} "" PARENT_SCOPE)
  foreach(package IN ITEMS glm fmt JPEG PNG ZLIB TIFF OpenEXR nlohmann_json pugixml tinyobjloader
                           draco meshoptimizer PkgConfig)
    find_package(${package} QUIET)
    if(NOT ${package}_FOUND)
      set(${missing} ${package} PARENT_SCOPE)
      return()
    endif()
  endforeach()
  # Each stands before those that it uses, as static libraries must.
  set(found fmt::fmt TIFF::TIFF JPEG::JPEG PNG::PNG OpenEXR::OpenEXR ZLIB::ZLIB
            nlohmann_json::nlohmann_json pugixml::pugixml tinyobjloader::tinyobjloader draco::draco
            meshoptimizer::meshoptimizer)
  foreach(module IN ITEMS lcms2 libexif libutf8proc libwebpdemux libwebp stb)
    pkg_check_modules(mipgrad_${module} QUIET IMPORTED_TARGET ${module})
    if(NOT mipgrad_${module}_FOUND)
      set(${missing} ${module} PARENT_SCOPE)
      return()
    endif()
    list(APPEND found PkgConfig::mipgrad_${module})
  endforeach()
  set(${targets} ${found} PARENT_SCOPE)
endfunction()
