mipgrad_add_tests(fit mipgrad::fit)
