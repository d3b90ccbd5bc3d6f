// Checkpoints of a tiny fit. The input lacks the closing CRC, which would stop every mutation.
#include <mipgrad/fit/optimizer.h>
#include <zlib.h>

#include "driver.h"
#include "fit/quads.h"

namespace mipgrad::fuzz {
namespace {

constexpr int kSide = 12;
const testing::Quad kWall{
    {-1, -1, 0}, {2, 0, 0}, {0, 2, 0}, [](glm::dvec2 place) { return glm::dvec3(place, 0.5); }};

scene::Capture make_capture() {
  const fit::Camera camera =
      testing::looking(testing::pinhole(kSide, kSide, kSide), {0.3, 0, -2}, {0, 0, 0});
  const Context host = Context::cpu(1);
  const scene::Image image = scene::from_linear(host, testing::photograph({kWall}, camera), kSide,
                                                kSide, 3, scene::SampleType::srgb8);
  scene::Capture capture;
  scene::Photo& photo = capture.photos.emplace_back();
  photo.path = put("photo.png", scene::encode_image(host, image));
  std::tie(photo.lens, photo.rotation, photo.translation) =
      std::tie(camera.lens, camera.rotation, camera.translation);
  return capture;
}

fit::Optimizer start(const std::filesystem::path& checkpoint) {
  static const scene::Capture capture = make_capture();
  return {Context::cpu(1), testing::mesh_of({kWall}), capture, {.size = 16, .resume = checkpoint}};
}

}  // namespace

std::vector<std::string> seeds() {
  std::vector<std::string> files;
  for (fit::Optimizer optimizer = start({}); !optimizer.done();) {
    optimizer.step();
    optimizer.save_checkpoint(folder() / "seed");
    std::string& file = files.emplace_back(scene::read_file(folder() / "seed"));
    file.resize(file.size() - sizeof(std::uint32_t));
  }
  return files;
}

void run(std::string_view input) {
  const auto crc = static_cast<std::uint32_t>(
      crc32_z(0, reinterpret_cast<const Bytef*>(input.data()), input.size()));
  fit::Optimizer optimizer = start(put("checkpoint", std::string(input) + bytes_of(crc)));
  optimizer.step();
  optimizer.photo_state(0);
  require(optimizer.model().textures.size() == std::size_t(optimizer.atlas().pages),
          "each page has a texture");
}

}  // namespace mipgrad::fuzz
