// JPEG, PNG and EXR, through each depth of check and then as a photo and its mask.
#include <mipgrad/scene/capture.h>
#include <zlib.h>

#include "driver.h"
#include "scene/jpeg_writer.h"

namespace mipgrad::fuzz {
namespace {

/// Otherwise libpng would refuse nearly every change to a chunk.
std::string with_png_checksums(std::string file) {
  const auto bytes = reinterpret_cast<Bytef*>(file.data());
  for (std::size_t at = 8, size = 0; at + 12 <= file.size(); at += size + 12) {
    size = 0;
    for (int i = 0; i < 4; ++i) size = size << 8 | bytes[at + i];
    if (size > file.size() - at - 12) break;
    const uLong check = crc32_z(0, bytes + at + 4, size + 4);
    for (int i = 0; i < 4; ++i) bytes[at + 8 + size + i] = check >> (24 - 8 * i);
  }
  return file;
}

}  // namespace

std::vector<std::string> seeds() {
  std::vector<std::string> files;
  for (int channels = 1; channels <= 4; ++channels) {
    for (const auto type :
         {scene::SampleType::srgb8, scene::SampleType::srgb16, scene::SampleType::linear_float}) {
      scene::Image image = scene::blank_image(19, 17, channels, type);
      for (std::size_t i = 0; i < image.bytes.size(); ++i) image.bytes[i] = i % 48;
      files.push_back(scene::encode_image(Context::cpu(1), image));
      if (type != scene::SampleType::srgb8 || channels == 2) continue;
      files.push_back(scene::to_jpeg(image, false));
      files.push_back(scene::to_jpeg(image, true) + "trailer");
    }
  }
  return files;
}

void run(std::string_view input) {
  const std::string file(input);
  const scene::ImageSize size = scene::load_image_size(
      put("a", file.starts_with("\x89PNG") ? with_png_checksums(file) : file));
  // Large pictures that are mostly empty are valid, and would take all the time.
  if (1.0 * size.width * size.height > 1e6) return;
  put("transforms.json", R"({"fl_x":1,"frames":[{"file_path":"a","mask_path":"a",)"
                         R"("transform_matrix":[[1,0,0,0],[0,1,0,0],[0,0,1,0]]}]})");
  const scene::CaptureOptions options{{}, {}, false, input.size() % 2 == 0};
  const scene::PhotoPixels pixels =
      scene::load_photo(scene::load_capture(Context::cpu(1), folder(), options).photos.at(0));
  require(pixels.rgb.width == size.width && pixels.rgb.height == size.height &&
              pixels.valid.size() == pixels.rgb.pixel_count(),
          "a photo has the size that its header gives");
}

}  // namespace mipgrad::fuzz
