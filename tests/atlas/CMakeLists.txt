mipgrad_add_tests(atlas mipgrad::atlas)
