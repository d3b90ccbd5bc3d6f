# The build's own rules.

# Includes a header with a layer's include paths, and expects these words from the compiler.
function(expect_include layer header words)
  string(MAKE_C_IDENTIFIER ${header} name)
  add_test(NAME layers.${layer}.${name} COMMAND_EXPAND_LISTS
    COMMAND ${CMAKE_CXX_COMPILER} -std=c++20 -x c++ -MM -MT included -include ${header} /dev/null
            "-I$<JOIN:$<TARGET_PROPERTY:mipgrad_${layer},INCLUDE_DIRECTORIES>,;-I>")
  set_tests_properties(layers.${layer}.${name} PROPERTIES PASS_REGULAR_EXPRESSION "${words}")
  if(words STREQUAL "included:")
    set_tests_properties(layers.${layer}.${name} PROPERTIES FAIL_REGULAR_EXPRESSION "error:")
  endif()
endfunction()

set(accepted "included:")
set(hidden "may not include")
set(missing "No such file|not found")
expect_include(platform mipgrad/error.h ${accepted})
expect_include(platform mipgrad/context.h ${hidden})
expect_include(platform runtime/parallel.h ${missing})
expect_include(runtime platform/machine.h ${accepted})
expect_include(runtime common/dispatch.h ${missing})
expect_include(kernels mipgrad/math/lookup.h ${accepted})
expect_include(kernels mipgrad/sample.h ${hidden})
expect_include(core mipgrad/scene/mesh.h ${missing})
if(MIPGRAD_BUILD_FIT)
  expect_include(scene mipgrad/atlas/atlas.h ${missing})
  expect_include(atlas mipgrad/fit/optimizer.h ${missing})
  expect_include(fit mipgrad/sample.h ${accepted})
  expect_include(fit sample/sample.h ${missing})
endif()
