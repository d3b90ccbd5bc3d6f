find_package(hwy REQUIRED)
mipgrad_add_tests(raster mipgrad::mipgrad hwy::hwy)
