find_package(nlohmann_json REQUIRED)
find_package(hwy REQUIRED)
mipgrad_add_tests(core mipgrad::mipgrad hwy::hwy nlohmann_json::nlohmann_json)
