find_package(hwy REQUIRED)
mipgrad_add_tests(operators mipgrad::mipgrad mipgrad::kernels hwy::hwy)
