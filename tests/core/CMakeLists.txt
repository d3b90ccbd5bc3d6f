mipgrad_add_tests(core mipgrad::mipgrad)
