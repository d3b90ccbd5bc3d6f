mipgrad_add_tests(workflow mipgrad::workflow)
