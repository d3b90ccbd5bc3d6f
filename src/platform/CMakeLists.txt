file(GLOB sources CONFIGURE_DEPENDS *.cpp)
mipgrad_add_library(platform ${sources})
target_link_libraries(mipgrad_platform PUBLIC mipgrad::headers)
mipgrad_public_headers(platform error.h)
