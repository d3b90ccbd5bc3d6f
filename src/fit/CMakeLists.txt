mipgrad_add_library(fit
  consensus.cpp pose_system.cpp fit_state.cpp optimizer.cpp outliers.cpp photo_fit.cpp photo_target.cpp prepare_atlas.cpp renderer.cpp score.cpp)
mipgrad_portable_sources(mipgrad_fit
  comparison.cpp confidence.cpp pixel_samples.cpp ray_grid.cpp texture_solver.cpp tracer.cpp
  visibility.cpp)
target_link_libraries(mipgrad_fit
  PUBLIC mipgrad::mipgrad mipgrad::scene PRIVATE mipgrad::atlas mipgrad::runtime)
