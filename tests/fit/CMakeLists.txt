find_package(hwy REQUIRED)
mipgrad_add_tests(fit mipgrad::fit mipgrad::atlas mipgrad::runtime hwy::hwy)
target_include_directories(fit_tests PRIVATE ${PROJECT_SOURCE_DIR}/src/fit)
