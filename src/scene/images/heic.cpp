// libheif is loaded when the first HEIC is met, so that mipgrad neither needs nor ships its codecs.
#include "images/exif.h"

#if __has_include(<libheif/heif.h>)
#include <libheif/heif.h>
#include <platform/shared_library.h>

#include <memory>

namespace mipgrad::scene {
namespace {

class HeicReader {
 public:
  /// One of libheif's functions.
#define HEIF(name) function<decltype(heif_##name)>("heif_" #name)

  HeicReader(std::string_view file, fs::path name) : name_(std::move(name)) {
    context_ = {HEIF(context_alloc)(), HEIF(context_free)};
    require(HEIF(context_read_from_memory_without_copy)(context_.get(), file.data(), file.size(),
                                                        nullptr));
    heif_image_handle* handle = nullptr;
    require(HEIF(context_get_primary_image_handle)(context_.get(), &handle));
    handle_ = {handle, HEIF(image_handle_release)};
  }

  /// As it is shown.
  Image header() const {
    const bool is_deep = HEIF(image_handle_get_luma_bits_per_pixel)(handle_.get()) > 8;
    return image_header(HEIF(image_handle_get_width)(handle_.get()),
                        HEIF(image_handle_get_height)(handle_.get()),
                        is_deep ? SampleType::srgb16 : SampleType::srgb8);
  }

  /// Empty if there is none.
  std::string exif() const {
    heif_item_id id = 0;
    if (HEIF(image_handle_get_list_of_metadata_block_IDs)(handle_.get(), "Exif", &id, 1) == 0)
      return "";
    std::string block(HEIF(image_handle_get_metadata_size)(handle_.get(), id), '\0');
    require(HEIF(image_handle_get_metadata)(handle_.get(), id, block.data()));
    ByteReader bytes(name_, block, std::endian::big);
    bytes.skip(bytes.read<std::uint32_t>(), 1);
    return std::string(bytes.unread());
  }

  ColourSpace colours() const {
    ColourSpace space{
        std::string(HEIF(image_handle_get_raw_color_profile_size)(handle_.get()), '\0')};
    if (!space.profile.empty()) {
      require(HEIF(image_handle_get_raw_color_profile)(handle_.get(), space.profile.data()));
      return space;
    }
    heif_color_profile_nclx* codes = nullptr;
    if (HEIF(image_handle_get_nclx_color_profile)(handle_.get(), &codes).code != heif_error_Ok)
      return space;
    const std::shared_ptr<heif_color_profile_nclx> owner(codes, HEIF(nclx_color_profile_free));
    const heif_transfer_characteristics curve = codes->transfer_characteristics;
    if (curve == heif_transfer_characteristic_ITU_R_BT_2100_0_PQ ||
        curve == heif_transfer_characteristic_ITU_R_BT_2100_0_HLG) {
      fail(name_, "a HEIC with the PQ or HLG curve is not supported: convert it to EXR");
    }
    if (curve == heif_transfer_characteristic_linear) space.gamma = 1;
    if (codes->color_primary_white_y > 0) {
      space.primaries = {{codes->color_primary_red_x, codes->color_primary_red_y},
                         {codes->color_primary_green_x, codes->color_primary_green_y},
                         {codes->color_primary_blue_x, codes->color_primary_blue_y},
                         {codes->color_primary_white_x, codes->color_primary_white_y}};
    }
    return space;
  }

  /// As it is shown.
  Image pixels(SampleType type) const {
    static_assert(std::endian::native == std::endian::little);
    const bool has_alpha = HEIF(image_handle_has_alpha_channel)(handle_.get()) != 0;
    const heif_chroma layout =
        type == SampleType::srgb8
            ? (has_alpha ? heif_chroma_interleaved_RGBA : heif_chroma_interleaved_RGB)
            : (has_alpha ? heif_chroma_interleaved_RRGGBBAA_LE : heif_chroma_interleaved_RRGGBB_LE);
    heif_image* decoded = nullptr;
    require(HEIF(decode_image)(handle_.get(), &decoded, heif_colorspace_RGB, layout, nullptr));
    const std::shared_ptr<heif_image> owner(decoded, HEIF(image_release));
    Image image =
        blank_image(HEIF(image_get_width)(decoded, heif_channel_interleaved),
                    HEIF(image_get_height)(decoded, heif_channel_interleaved), 3 + has_alpha, type);
    int stride = 0;
    const std::uint8_t* rows =
        HEIF(image_get_plane_readonly)(decoded, heif_channel_interleaved, &stride);
    const std::size_t row = image.bytes.size() / image.height;
    for (std::size_t y = 0; y * row < image.bytes.size(); ++y)
      std::copy_n(rows + y * stride, row, &image.bytes[y * row]);
    if (type == SampleType::srgb16) {
      const int bits = HEIF(image_get_bits_per_pixel_range)(decoded, heif_channel_interleaved);
      const float scale = 65535.0F / ((1 << bits) - 1);
      for (std::uint16_t& sample : image.samples<std::uint16_t>())
        sample = std::min(sample * scale + 0.5F, 65535.0F);
    }
    return image;
  }

#undef HEIF

 private:
  template <class Function>
  Function* function(const char* symbol) const {
    try {
      return reinterpret_cast<Function*>(
          platform::library_function(platform::Library::heif, symbol));
    } catch (const Error& error) {
      fail(name_, "reading HEIC needs libheif to be installed: {}", error.what());
    }
  }

  void require(const heif_error& error) const {
    if (error.code != heif_error_Ok) fail(name_, "bad HEIC: {}", error.message);
  }

  fs::path name_;
  std::shared_ptr<heif_context> context_;
  std::shared_ptr<heif_image_handle> handle_;
};

/// The file is a row of boxes, each of which starts with its size.
void check_whole(std::string_view file, const fs::path& name) {
  for (ByteReader bytes(name, file, std::endian::big); !bytes.unread().empty();) {
    const std::uint32_t size = bytes.read<std::uint32_t>();
    const bool is_data = bytes.unread().starts_with("mdat");
    bytes.skip(1, 4);
    if (size == 0) return;  // It reaches to the end.
    bytes.skip(size == 1 ? bytes.read<std::uint64_t>() - 16 : size - 8, 1);
    if (is_data) return;  // Phones append more.
  }
  fail(name, "the file is truncated");
}

}  // namespace

Picture decode_heic(std::string_view file, const fs::path& name, Decode what) {
  if (what != Decode::size) check_whole(file, name);
  const HeicReader reader(file, name);
  Picture picture{.image = reader.header(), .is_lossy = true};
  check_claimed_size(name, picture.image.width, picture.image.height, file.size(),
                     unbounded_compression);
  // libheif turns the picture, and EXIF repeats how. A camera may describe it as it was before.
  read_exif(reader.exif(), picture);
  if (swaps_sides(picture.orientation)) std::swap(picture.image.width, picture.image.height);
  picture.colours = reader.colours();
  if (what < Decode::damage) return picture;
  picture.image =
      turned(reader.pixels(picture.image.type), inverse_orientation(picture.orientation));
  return picture;
}

}  // namespace mipgrad::scene

#else

mipgrad::scene::Picture mipgrad::scene::decode_heic(std::string_view /*file*/, const fs::path& name,
                                                    Decode /*what*/) {
  fail(name, "reading HEIC needs a mipgrad that was built where libheif's headers are installed");
}

#endif
