file(GLOB sources CONFIGURE_DEPENDS *.cpp)
mipgrad_add_library(platform ${sources})
target_link_libraries(mipgrad_platform PUBLIC mipgrad::headers PRIVATE ${CMAKE_DL_LIBS})
mipgrad_public_headers(platform error.h)
