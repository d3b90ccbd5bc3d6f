mipgrad_add_tests(threads mipgrad::fit)
