#include <csetjmp>
#include <cstdio>

// jpeglib.h needs <cstdio> before it.
#include <jerror.h>
#include <jpeglib.h>

#include "codecs.h"

namespace mipgrad::scene {
namespace {

/// libjpeg's state. Its errors jump back to attempt(), which throws them.
class JpegReader {
 public:
  explicit JpegReader(fs::path name) : name_(std::move(name)) {
    info.err = jpeg_std_error(&errors_);
    info.client_data = this;
    errors_.error_exit = stop;
    errors_.emit_message = stop_if_pixels_are_lost;
  }
  JpegReader(const JpegReader&) = delete;
  JpegReader& operator=(const JpegReader&) = delete;
  ~JpegReader() { jpeg_destroy_decompress(&info); }

  /// `calls` must hold nothing that has a destructor.
  template <class Calls>
  void attempt(const Calls& calls) {
    if (setjmp(jump_) == 0) return calls();
    if (errors_.msg_code == JWRN_JPEG_EOF) fail(name_, "the file is truncated");
    char message[JMSG_LENGTH_MAX];
    errors_.format_message(reinterpret_cast<j_common_ptr>(&info), message);
    fail(name_, "bad JPEG: {}", message);
  }

  jpeg_decompress_struct info{};

 private:
  static void stop(j_common_ptr common) {
    std::longjmp(static_cast<JpegReader*>(common->client_data)->jump_, 1);
  }
  /// To libjpeg these are only warnings, after which it makes the pixels up.
  static void stop_if_pixels_are_lost(j_common_ptr common, int /*level*/) {
    const int code = common->err->msg_code;
    if (code == JWRN_JPEG_EOF || code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE ||
        code == JWRN_MUST_RESYNC) {
      stop(common);
    }
  }

  fs::path name_;
  jpeg_error_mgr errors_{};
  std::jmp_buf jump_{};
};

/// Adobe's files, which are nearly all, store the inks inverted.
Image cmyk_to_rgb(const Image& cmyk, bool inverted) {
  Image rgb = blank_image(cmyk.width, cmyk.height, 3, SampleType::srgb8);
  const auto light = [&](std::size_t i) { return inverted ? cmyk.bytes[i] : 255 - cmyk.bytes[i]; };
  for (std::size_t i = 0; i < rgb.pixel_count(); ++i) {
    for (int c = 0; c < 3; ++c) {
      rgb.bytes[3 * i + c] = (light(4 * i + c) * light(4 * i + 3) + 127) / 255;
    }
  }
  return rgb;
}

}  // namespace

Image decode_jpeg(std::string_view file, const fs::path& name, Decode what) {
  JpegReader reader(name);
  jpeg_decompress_struct& info = reader.info;
  reader.attempt([&] {
    jpeg_create_decompress(&info);
    jpeg_mem_src(&info, reinterpret_cast<const unsigned char*>(file.data()), file.size());
    jpeg_read_header(&info, TRUE);
    jpeg_calc_output_dimensions(&info);
  });
  const int width = info.output_width, height = info.output_height;
  check_claimed_size(name, width, height, file.size(), 2048);
  if (what == Decode::size) return {width, height, 0, {}, {}};
  if (info.out_color_space == JCS_UNKNOWN) fail(name, "the JPEG is not grey, RGB or CMYK");

  Image image = blank_image(width, height, info.output_components, SampleType::srgb8);
  reader.attempt([&] {
    jpeg_start_decompress(&info);
    while (info.output_scanline < info.output_height) {
      JSAMPROW row = &image.bytes[std::size_t{info.output_scanline} * width * image.channels];
      jpeg_read_scanlines(&info, &row, 1);
    }
  });
  if (info.out_color_space == JCS_CMYK) return cmyk_to_rgb(image, info.saw_Adobe_marker);
  return image;
}

}  // namespace mipgrad::scene
