// libpng reads. Writing goes through zlib directly, so that strips of rows compress side by side.
#include <png.h>
#include <zlib.h>

#include <csetjmp>

#include "images/exif.h"
#include "io/in_order.h"

namespace mipgrad::scene {
namespace {

constexpr bool little_endian = std::endian::native == std::endian::little;

/// libpng's state. Its errors jump back to attempt(), which throws them.
class PngReader {
 public:
  PngReader(std::string_view file, fs::path name) : unread_(file), name_(std::move(name)) {
    png =
        png_create_read_struct(PNG_LIBPNG_VER_STRING, this, stop, [](png_structp, const char*) {});
    info = png_create_info_struct(png);
    if (info == nullptr) throw std::bad_alloc();
    png_set_read_fn(png, this, read);
  }
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;
  ~PngReader() { png_destroy_read_struct(&png, &info, nullptr); }

  /// `calls` must hold nothing that has a destructor.
  template <class Calls>
  void attempt(const Calls& calls) {
    if (setjmp(png_jmpbuf(png)) == 0) return calls();
    fail(name_, "{}{}", message_ == truncated ? "" : "bad PNG: ", message_);
  }

  png_structp png = nullptr;
  png_infop info = nullptr;

 private:
  static constexpr const char* truncated = "the file is truncated";

  static void stop(png_structp png, const char* message) {
    static_cast<PngReader*>(png_get_error_ptr(png))->message_ = message;
    png_longjmp(png, 1);
  }
  static void read(png_structp png, png_bytep target, std::size_t count) {
    std::string_view& unread = static_cast<PngReader*>(png_get_io_ptr(png))->unread_;
    if (count > unread.size()) png_error(png, truncated);
    std::copy_n(unread.begin(), count, target);
    unread.remove_prefix(count);
  }

  std::string_view unread_;
  fs::path name_;
  std::string message_;
};

/// An ICC profile comes first, then the mark of sRGB, and then a gamma and chromaticities.
void read_colour_space(png_structp png, png_infop info, ColourSpace& space) {
  png_charp name = nullptr;
  png_bytep profile = nullptr;
  png_uint_32 size = 0;
  if (png_get_iCCP(png, info, &name, nullptr, &profile, &size) != 0)
    space.profile.assign(profile, profile + size);
  if (png_get_valid(png, info, PNG_INFO_sRGB) != 0) return;
  // Programs write 1 / 2.2 to mean sRGB's own curve.
  double encoding = 0;
  if (png_get_gAMA(png, info, &encoding) != 0 && encoding > 0 &&
      std::abs(1 / encoding - 2.2) > 0.05)
    space.gamma = 1 / encoding;
  Primaries p{};
  if (png_get_cHRM(png, info, &p.white.x, &p.white.y, &p.red.x, &p.red.y, &p.green.x, &p.green.y,
                   &p.blue.x, &p.blue.y) != 0) {
    space.primaries = p;
  }
}

Picture read_header(png_structp png, png_infop info) {
  const auto type = png_get_bit_depth(png, info) == 16 ? SampleType::srgb16 : SampleType::srgb8;
  Picture picture{
      image_header(png_get_image_width(png, info), png_get_image_height(png, info), type)};
  png_bytep exif = nullptr;
  if (png_uint_32 size = 0; png_get_eXIf_1(png, info, &size, &exif) != 0)
    read_exif({reinterpret_cast<const char*>(exif), size}, picture);
  read_colour_space(png, info, picture.colours);
  png_colorp palette = nullptr;
  if (int count = 0; png_get_color_type(png, info) == PNG_COLOR_TYPE_PALETTE &&
                     png_get_PLTE(png, info, &palette, &count) != 0 && count > 0) {
    picture.first_palette_colour = {palette->red, palette->green, palette->blue};
  }
  return picture;
}

std::string big_endian(std::uint32_t value) {
  std::string bytes(4, '\0');
  png_save_uint_32(reinterpret_cast<png_bytep>(bytes.data()), value);
  return bytes;
}

std::string chunk(const char* type, const std::string& data) {
  const std::string body = type + data;
  const uLong check = crc32_z(0, reinterpret_cast<const Bytef*>(body.data()), body.size());
  return big_endian(data.size()) + body + big_endian(check);
}

/// Rows [first, last), each as a filter byte and its differences from the Paeth predictor.
std::vector<std::uint8_t> filter_rows(const Image& image, int first, int last) {
  const std::size_t pixel = image.channels * sample_bytes(image.type), row = pixel * image.width;
  std::vector<std::uint8_t> filtered((row + 1) * (last - first));
  const std::vector<std::uint8_t> zeros(row);
  for (int y = first; y < last; ++y) {
    const std::uint8_t* here = &image.bytes[y * row];
    const std::uint8_t* above = y > 0 ? here - row : zeros.data();
    std::uint8_t* out = &filtered[(y - first) * (row + 1)];
    *out++ = PNG_FILTER_VALUE_PAETH;
    for (std::size_t i = 0; i < pixel; ++i) out[i] = here[i] - above[i];
    for (std::size_t i = pixel; i < row; ++i) {
      const int a = here[i - pixel], b = above[i], c = above[i - pixel];
      const int to_a = std::abs(b - c), to_b = std::abs(a - c), to_c = std::abs(a + b - 2 * c);
      const int b_or_c = to_b <= to_c ? b : c;
      out[i] = here[i] - (to_a <= std::min(to_b, to_c) ? a : b_or_c);
    }
    if (image.type != SampleType::srgb16 || !little_endian) continue;
    for (std::size_t i = 0; i < row; i += 2) std::swap(out[i], out[i + 1]);
  }
  return filtered;
}

/// A piece of a raw deflate stream that ends on a whole byte, so that pieces can be joined.
/// On photographs, run lengths alone pack as tightly as a search for matches.
std::string deflate_strip(std::vector<std::uint8_t>& bytes, bool last) {
  z_stream stream{};
  if (deflateInit2(&stream, 1, Z_DEFLATED, -MAX_WBITS, 8, Z_RLE) != Z_OK) throw std::bad_alloc();
  std::string packed(deflateBound(&stream, bytes.size()) + 64, '\0');
  stream.next_in = bytes.data();
  stream.avail_in = bytes.size();
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = packed.size();
  deflate(&stream, last ? Z_FINISH : Z_SYNC_FLUSH);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return packed;
}

}  // namespace

Picture decode_png(std::string_view file, const fs::path& name, Decode what) {
  PngReader reader(file, name);
  png_structp png = reader.png;
  png_infop info = reader.info;
  reader.attempt([&] { png_read_info(png, info); });
  Picture picture = read_header(png, info);
  const auto [width, height] = picture.size();
  constexpr int best_deflate_ratio = 1032;
  const int pixel_bits = png_get_bit_depth(png, info) * png_get_channels(png, info);
  check_claimed_size(name, width, height, file.size(), best_deflate_ratio * 8 / pixel_bits + 1);
  const bool ends_well = file.ends_with("IEND\xAE\x42\x60\x82");
  if (what == Decode::size || (what == Decode::ending && ends_well)) return picture;

  reader.attempt([&] {
    png_set_expand(png);
    png_set_interlace_handling(png);
    if (little_endian) png_set_swap(png);
    png_read_update_info(png, info);
  });
  const bool keep = what == Decode::pixels;
  Image image =
      blank_image(width, keep ? height : 1, png_get_channels(png, info), picture.image.type);
  const std::size_t stride = keep ? image.bytes.size() / height : 0;
  std::vector<png_bytep> rows(height);
  for (int y = 0; y < height; ++y) rows[y] = &image.bytes[stride * y];
  reader.attempt([&] { png_read_image(png, rows.data()); });
  if (keep) picture.image = std::move(image);
  return picture;
}

bool is_own_rgba_png(const fs::path& path) {
  // write_png() is known by its layout: no optional chunk, and the checksum in a chunk of its own.
  constexpr std::size_t format_at = 24, first_chunk_at = 37, ending_bytes = 28;
  const platform::MappedFile mapped(path);
  const std::string_view file = mapped.contents();
  if (file.size() < first_chunk_at + ending_bytes) return false;
  const std::string_view ending = file.substr(file.size() - ending_bytes);
  return file.substr(format_at, 2) == std::string{8, PNG_COLOR_TYPE_RGBA} &&
         file.substr(first_chunk_at, 6) == "IDAT\x78\x01" &&
         ending == chunk("IDAT", std::string(ending.substr(8, 4))) + chunk("IEND", "");
}

void write_png(const Context& context, const Image& image, const ByteSink& sink) {
  constexpr char colour_types[] = {PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GA, PNG_COLOR_TYPE_RGB,
                                   PNG_COLOR_TYPE_RGBA};
  const char depth = 8 * sample_bytes(image.type);
  const std::string format = {depth, colour_types[image.channels - 1], 0, 0, 0};
  sink("\x89PNG\r\n\x1A\n");
  sink(chunk("IHDR", big_endian(image.width) + big_endian(image.height) + format));

  struct Strip {
    uLong checksum = 0, size = 0;
  };
  const int strip_rows = divide_up(1 << 17, image.width);
  std::vector<Strip> strips(divide_up(image.height, strip_rows));
  write_in_order(context, strips.size(), sink, [&](int i, std::string& piece) {
    const int last = std::min(image.height, (i + 1) * strip_rows);
    std::vector<std::uint8_t> rows = filter_rows(image, i * strip_rows, last);
    const std::string zlib_header = i == 0 ? "\x78\x01" : "";
    piece = chunk("IDAT", zlib_header + deflate_strip(rows, last == image.height));
    strips[i] = {adler32_z(1, rows.data(), rows.size()), static_cast<uLong>(rows.size())};
  });
  uLong checksum = 1;
  for (const Strip& strip : strips)
    checksum = adler32_combine(checksum, strip.checksum, strip.size);
  sink(chunk("IDAT", big_endian(checksum)));
  sink(chunk("IEND", ""));
}

}  // namespace mipgrad::scene
