# A project outside mipgrad's that uses the package's components. ../check-components builds it.
cmake_minimum_required(VERSION 3.22)
project(fit_consumer LANGUAGES CXX)

set(COMPONENT fit CACHE STRING "The component to ask for")
find_package(mipgrad 0.1 REQUIRED COMPONENTS ${COMPONENT})

add_executable(fit_wall fit_wall.cpp)
target_link_libraries(fit_wall PRIVATE mipgrad::fit)

# Each installed header of the components must compile with only installed ones.
get_target_property(include_folder mipgrad::headers INTERFACE_INCLUDE_DIRECTORIES)
file(GLOB headers RELATIVE ${include_folder} ${include_folder}/mipgrad/scene/*.h
     ${include_folder}/mipgrad/atlas/*.h ${include_folder}/mipgrad/fit/*.h)
list(TRANSFORM headers REPLACE ".+" "#include <\\0>\n")
file(WRITE ${PROJECT_BINARY_DIR}/all_headers.cpp ${headers})
target_sources(fit_wall PRIVATE ${PROJECT_BINARY_DIR}/all_headers.cpp)
