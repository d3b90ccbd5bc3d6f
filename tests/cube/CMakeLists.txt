mipgrad_add_tests(cube mipgrad::mipgrad)
