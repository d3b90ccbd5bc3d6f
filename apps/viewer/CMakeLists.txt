option(MIPGRAD_BUILD_VIEWER "Build mipgrad-view, if its libraries are installed" ON)
if(NOT MIPGRAD_BUILD_VIEWER)
  return()
endif()

find_package(PkgConfig QUIET)
set(missing)
foreach(package IN ITEMS epoxy glfw3 stb) # Debian's Dear ImGui links stb.
  if(PKG_CONFIG_FOUND)
    pkg_check_modules(${package} QUIET IMPORTED_TARGET GLOBAL ${package})
  endif()
  if(NOT ${package}_FOUND)
    list(APPEND missing ${package})
  endif()
endforeach()
# Dear ImGui has no build of its own, so each packager lays it out differently.
find_path(MIPGRAD_IMGUI_HEADERS imgui.h PATH_SUFFIXES imgui)
find_library(MIPGRAD_IMGUI_LIBRARY imgui)
if(NOT MIPGRAD_IMGUI_HEADERS OR NOT MIPGRAD_IMGUI_LIBRARY)
  list(APPEND missing imgui)
endif()
if(epoxy_FOUND)
  add_subdirectory(gl)
endif()
if(missing)
  list(JOIN missing ", " missing)
  message(STATUS "mipgrad: the viewer is OFF, since it doesn't find ${missing}. "
                 "On Debian: apt install pkg-config libepoxy-dev libglfw3-dev libimgui-dev")
  return()
endif()

find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(Threads REQUIRED)

# Read when the viewer starts. Without them it has Dear ImGui's own font.
set(font_folders /usr/share/fonts/truetype/roboto/unhinted/RobotoTTF /usr/share/fonts/truetype/dejavu)
find_file(MIPGRAD_FONT NAMES Roboto-Regular.ttf DejaVuSans.ttf PATHS ${font_folders})
find_file(MIPGRAD_STRONG_FONT NAMES Roboto-Medium.ttf DejaVuSans-Bold.ttf PATHS ${font_folders})

# The demo lies at the same place relative to the program, built or installed.
set(demo ${CMAKE_INSTALL_DATADIR}/mipgrad/demo)
cmake_path(RELATIVE_PATH demo BASE_DIRECTORY ${CMAKE_INSTALL_BINDIR} OUTPUT_VARIABLE demo_from_program)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_DATADIR}/mipgrad)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/assets/demo ${PROJECT_BINARY_DIR}/${demo} SYMBOLIC)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/(main|arguments).cpp$")
mipgrad_add_library(viewer ${sources})
mipgrad_compile_in_batches(mipgrad_viewer)
target_include_directories(mipgrad_viewer PUBLIC .)
target_include_directories(mipgrad_viewer SYSTEM PUBLIC
  ${MIPGRAD_IMGUI_HEADERS} ${MIPGRAD_IMGUI_HEADERS}/backends)
# The heavy work is OpenGL's and the libraries', and the panels compile much faster this way.
target_compile_options(mipgrad_viewer PRIVATE -O1)
target_link_libraries(mipgrad_viewer
  PUBLIC mipgrad::gl mipgrad::workflow fmt::fmt ${MIPGRAD_IMGUI_LIBRARY} PkgConfig::stb
         PkgConfig::glfw3
  PRIVATE mipgrad::platform Threads::Threads ${CMAKE_DL_LIBS})
target_compile_definitions(mipgrad_viewer
  PUBLIC GLFW_INCLUDE_NONE
  PRIVATE MIPGRAD_FONT="${MIPGRAD_FONT}" MIPGRAD_STRONG_FONT="${MIPGRAD_STRONG_FONT}"
          MIPGRAD_DEMO_FROM_PROGRAM="${demo_from_program}")
file(GLOB shaders CONFIGURE_DEPENDS shaders/*)
mipgrad_embed_shaders(mipgrad_viewer ${shaders})

add_executable(mipgrad-view main.cpp arguments.cpp)
mipgrad_set_flags(mipgrad-view)
target_compile_options(mipgrad-view PRIVATE -O0)
target_link_libraries(mipgrad-view PRIVATE mipgrad::viewer mipgrad::platform CLI11::CLI11)
target_compile_definitions(mipgrad-view PRIVATE MIPGRAD_VERSION="${PROJECT_VERSION}")

if(MIPGRAD_INSTALL OR (PROJECT_IS_TOP_LEVEL AND NOT DEFINED MIPGRAD_INSTALL))
  install(TARGETS mipgrad-view)
  install(DIRECTORY ${PROJECT_SOURCE_DIR}/assets/demo/ DESTINATION ${demo})
endif()
