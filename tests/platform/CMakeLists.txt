mipgrad_add_tests(platform mipgrad::platform)
target_link_options(platform_tests PRIVATE $<$<PLATFORM_ID:Linux>:LINKER:--wrap=statfs>)
