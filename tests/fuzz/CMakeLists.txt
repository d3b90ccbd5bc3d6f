add_custom_target(fuzzers)

# Only `fuzzers` builds these, with the fuzz preset. Other builds list them for the linter.
add_library(fuzz_driver OBJECT EXCLUDE_FROM_ALL driver.cpp)
mipgrad_set_flags(fuzz_driver)
target_include_directories(fuzz_driver PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(fuzz_driver PUBLIC mipgrad::scene)

# fuzz_<name>, from <name>.cpp, which defines what driver.h asks for.
function(mipgrad_add_fuzzer name)
  add_executable(fuzz_${name} EXCLUDE_FROM_ALL ${name}.cpp)
  mipgrad_set_flags(fuzz_${name})
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  target_link_libraries(fuzz_${name} PRIVATE fuzz_driver ${ARGN})
  add_dependencies(fuzzers fuzz_${name})
endfunction()

find_package(JPEG REQUIRED)
find_package(ZLIB REQUIRED)
mipgrad_add_fuzzer(mesh)
mipgrad_add_fuzzer(capture)
mipgrad_add_fuzzer(image JPEG::JPEG ZLIB::ZLIB)
mipgrad_add_fuzzer(checkpoint mipgrad::fit ZLIB::ZLIB)
