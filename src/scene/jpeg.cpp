#include <csetjmp>
#include <cstdio>

// jpeglib.h needs <cstdio> before it.
#include <jerror.h>
#include <jpeglib.h>

#include "codecs.h"

namespace mipgrad::scene {
namespace {

/// Each scan is a pass over the whole picture. Encoders write about ten.
constexpr int max_scans = 100;

/// libjpeg's state. Its errors jump back to attempt(), which throws them.
class JpegReader {
 public:
  explicit JpegReader(fs::path name) : name_(std::move(name)) {
    info.err = jpeg_std_error(&errors_);
    info.client_data = this;
    errors_.error_exit = stop;
    errors_.emit_message = stop_if_pixels_are_lost;
    progress.progress_monitor = stop_if_scans_never_end;
  }
  JpegReader(const JpegReader&) = delete;
  JpegReader& operator=(const JpegReader&) = delete;
  ~JpegReader() { jpeg_destroy_decompress(&info); }

  /// `calls` must hold nothing that has a destructor.
  template <class Calls>
  void attempt(const Calls& calls) {
    if (setjmp(jump_) == 0) return calls();
    if (errors_.msg_code == JWRN_JPEG_EOF) fail(name_, "the file is truncated");
    if (info.input_scan_number > max_scans) fail(name_, "the JPEG has over {} scans", max_scans);
    char message[JMSG_LENGTH_MAX];
    errors_.format_message(reinterpret_cast<j_common_ptr>(&info), message);
    fail(name_, "bad JPEG: {}", message);
  }

  jpeg_decompress_struct info{};
  jpeg_progress_mgr progress{};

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
  static void stop_if_scans_never_end(j_common_ptr common) {
    if (static_cast<JpegReader*>(common->client_data)->info.input_scan_number > max_scans)
      stop(common);
  }

  fs::path name_;
  jpeg_error_mgr errors_{};
  std::jmp_buf jump_{};
};

/// Whether the marker that ends the picture follows. Phones put videos and more after it.
bool has_end_marker(std::string_view scans) {
  constexpr std::uint8_t end_of_image = 0xD9, first_restart = 0xD0, first_segment = 0xC0;
  if (scans.ends_with("\xFF\xD9")) return true;
  const auto byte = [&](std::size_t i) -> std::uint8_t { return i < scans.size() ? scans[i] : 0; };
  for (std::size_t i = 0; (i = scans.find('\xFF', i)) != std::string_view::npos;) {
    const std::uint8_t code = byte(++i);
    if (code == end_of_image) return true;
    const bool has_length =
        code >= first_segment && code != 0xFF && (code < first_restart || code > end_of_image);
    if (has_length) i += 1 + 256 * byte(i + 1) + byte(i + 2);
  }
  return false;
}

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
    info.progress = &reader.progress;
    jpeg_mem_src(&info, reinterpret_cast<const unsigned char*>(file.data()), file.size());
    jpeg_read_header(&info, TRUE);
    jpeg_calc_output_dimensions(&info);
  });
  const int width = info.output_width, height = info.output_height;
  check_claimed_size(name, width, height, file.size(), 2048);
  if (what == Decode::size) return {width, height, 0, {}, {}};
  if (info.out_color_space == JCS_UNKNOWN) fail(name, "the JPEG is not grey, RGB or CMYK");

  if (!has_end_marker(file.substr(file.size() - info.src->bytes_in_buffer))) {
    fail(name, "the file is truncated");
  }
  if (what == Decode::ending) return {width, height, 0, {}, {}};

  // At an eighth of the size, every bit is still read.
  if (what == Decode::damage) info.scale_denom = 8;
  const bool keep = what == Decode::pixels;
  Image image = blank_image(width, keep ? height : 1, info.output_components, SampleType::srgb8);
  const std::size_t stride = keep ? width * image.channels : 0;
  reader.attempt([&] {
    jpeg_start_decompress(&info);
    while (info.output_scanline < info.output_height) {
      // Given the two rows that share their chroma, libjpeg needs no copy.
      JSAMPROW row = &image.bytes[info.output_scanline * stride], rows[] = {row, row + stride};
      jpeg_read_scanlines(&info, rows, std::min(2U, info.output_height - info.output_scanline));
    }
  });
  if (!keep) return {width, height, 0, {}, {}};
  if (info.out_color_space == JCS_CMYK) return cmyk_to_rgb(image, info.saw_Adobe_marker);
  return image;
}

}  // namespace mipgrad::scene
