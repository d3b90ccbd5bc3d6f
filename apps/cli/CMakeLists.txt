find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)

add_executable(mipgrad_cli fit_command.cpp main.cpp progress_bar.cpp render_command.cpp report.cpp)
set_target_properties(mipgrad_cli PROPERTIES OUTPUT_NAME mipgrad)
mipgrad_set_flags(mipgrad_cli)
target_compile_definitions(mipgrad_cli PRIVATE MIPGRAD_VERSION="${PROJECT_VERSION}")
target_link_libraries(mipgrad_cli PRIVATE mipgrad::fit CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json)
