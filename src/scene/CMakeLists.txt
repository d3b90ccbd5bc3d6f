find_package(glm REQUIRED)
find_package(fmt REQUIRED)
find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)
find_package(ZLIB REQUIRED)
find_package(OpenEXR REQUIRED)
find_package(TinyGLTF REQUIRED)
find_package(nlohmann_json REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
mipgrad_add_library(scene ${sources})
target_link_libraries(mipgrad_scene
  PUBLIC mipgrad::math glm::glm
  PRIVATE mipgrad::platform mipgrad::runtime fmt::fmt JPEG::JPEG PNG::PNG ZLIB::ZLIB OpenEXR::OpenEXR
          TinyGLTF::TinyGLTF nlohmann_json::nlohmann_json)
