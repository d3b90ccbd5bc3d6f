find_package(X11 QUIET)
find_program(MIPGRAD_XVFB Xvfb)
find_program(MIPGRAD_XDOTOOL xdotool)
if(NOT TARGET mipgrad-view OR NOT X11_FOUND OR NOT MIPGRAD_XVFB OR NOT MIPGRAD_XDOTOOL)
  message(STATUS "mipgrad: the viewer's tests are skipped: they need the viewer, Xvfb and xdotool")
  return()
endif()
mipgrad_add_tests(viewer mipgrad::viewer X11::X11)
add_dependencies(viewer_tests mipgrad-view)
target_compile_definitions(viewer_tests PRIVATE
  VIEWER_PROGRAM="$<TARGET_FILE:mipgrad-view>" DEMO_FOLDER="${PROJECT_SOURCE_DIR}/assets/demo"
  SMALL_CAPTURE="${PROJECT_SOURCE_DIR}/tests/cli/checkpoint_1"
  XVFB_PROGRAM="${MIPGRAD_XVFB}" XDOTOOL_PROGRAM="${MIPGRAD_XDOTOOL}")
