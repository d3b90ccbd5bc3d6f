# For scripts/build-dependencies: the libraries whose own builds don't cross-compile through CMake.
# SOURCES is the folder of unpacked packages.
cmake_minimum_required(VERSION 3.22)
project(plain_libraries C)

function(add_plain_library module name kind)
  file(GLOB sources ${ARGN})
  add_library(${name} ${kind} ${sources})
  install(TARGETS ${name})
  file(WRITE ${PROJECT_BINARY_DIR}/pkgconfig/${module}.pc
       "Name: ${module}\nDescription: ${module}\nVersion: 0\n"
       "Cflags: -I${CMAKE_INSTALL_PREFIX}/include -I${CMAKE_INSTALL_PREFIX}/include/stb\n"
       "Libs: -L${CMAKE_INSTALL_PREFIX}/lib -l${name}\n")
endfunction()
install(DIRECTORY ${PROJECT_BINARY_DIR}/pkgconfig DESTINATION lib)

add_plain_library(zlib z STATIC ${SOURCES}/zlib/*.c)
target_compile_definitions(z PRIVATE HAVE_UNISTD_H)
install(FILES ${SOURCES}/zlib/zlib.h ${SOURCES}/zlib/zconf.h TYPE INCLUDE)

add_plain_library(lcms2 lcms2 STATIC ${SOURCES}/lcms2/src/*.c)
target_include_directories(lcms2 PRIVATE ${SOURCES}/lcms2/include)
install(FILES ${SOURCES}/lcms2/include/lcms2.h TYPE INCLUDE)

# Shared, so that users can replace it, as its licence asks.
add_plain_library(libexif exif SHARED ${SOURCES}/libexif/libexif/*.c ${SOURCES}/libexif/libexif/*/*.c)
file(WRITE ${PROJECT_BINARY_DIR}/config.h "#define GETTEXT_PACKAGE \"\"\n#define LOCALEDIR \"\"\n")
file(WRITE ${PROJECT_BINARY_DIR}/libexif/_stdint.h "#include <stdint.h>\n")
target_include_directories(exif PRIVATE ${SOURCES}/libexif ${PROJECT_BINARY_DIR})
target_link_libraries(exif PRIVATE m)
install(DIRECTORY ${SOURCES}/libexif/libexif ${PROJECT_BINARY_DIR}/libexif TYPE INCLUDE
        FILES_MATCHING PATTERN *.h)

file(WRITE ${PROJECT_BINARY_DIR}/stb.c "#define STB_IMAGE_IMPLEMENTATION\n#include <stb_image.h>\n")
add_plain_library(stb stb STATIC ${PROJECT_BINARY_DIR}/stb.c)
target_include_directories(stb PRIVATE ${CMAKE_INSTALL_PREFIX}/include/stb)
