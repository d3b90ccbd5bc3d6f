find_package(fmt REQUIRED)
find_package(hwy REQUIRED)
find_package(ZLIB REQUIRED)

mipgrad_add_library(fit
  cache.cpp checkpoint.cpp checkpoint_file.cpp consensus.cpp exchange.cpp fit_state.cpp
  memory_plan.cpp optimizer.cpp outliers.cpp photo_fit.cpp photo_target.cpp pose_system.cpp
  prepare_atlas.cpp renderer.cpp schedule.cpp score.cpp scratch_file.cpp strips.cpp views.cpp)
mipgrad_portable_sources(mipgrad_fit
  collector.cpp comparison.cpp confidence.cpp pinhole_visibility.cpp pixel_samples.cpp ray_grid.cpp
  survey.cpp texture_solver.cpp tracer.cpp visibility.cpp)
target_sources(mipgrad_fit PRIVATE find_nearest.cpp)
# Without fused multiplies, every instruction set finds the same triangles, with no cracks between.
set_source_files_properties(find_nearest.cpp PROPERTIES
  COMPILE_OPTIONS -ffp-contract=off INCLUDE_DIRECTORIES ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(mipgrad_fit
  PUBLIC mipgrad::mipgrad mipgrad::scene
  PRIVATE mipgrad::atlas mipgrad::runtime fmt::fmt hwy::hwy ZLIB::ZLIB)
