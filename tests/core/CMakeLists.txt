find_package(nlohmann_json REQUIRED)
mipgrad_add_tests(core mipgrad::mipgrad nlohmann_json::nlohmann_json)
