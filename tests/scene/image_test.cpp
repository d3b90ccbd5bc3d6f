#include <ImfChannelList.h>
#include <ImfFrameBuffer.h>
#include <ImfHeader.h>
#include <ImfOutputFile.h>

#include "jpeg_writer.h"
#include "scratch.h"

namespace mipgrad::scene {
namespace {

class ImageTest : public ScratchTest {};

TEST_F(ImageTest, PngOfSeveralStripsReadsBackExactly) {
  for (const SampleType type : {SampleType::srgb8, SampleType::srgb16}) {
    for (int channels = 1; channels <= 4; ++channels) {
      const Image image = noise(701, 400, channels, type);
      const Image loaded = load_image(put("a.png", image));
      EXPECT_EQ(loaded.channels, channels);
      EXPECT_TRUE(loaded.bytes == image.bytes);
      EXPECT_EQ(load_image_size(folder / "a.png"), (ImageSize{701, 400}));
    }
  }
}

TEST_F(ImageTest, TruncatedImagesAreRefused) {
  constexpr int trailer = 28;  // The checksums and the end marker, which hold no pixel.
  put("a.png", noise(5, 4, 3, SampleType::srgb8));
  expect_truncations_refused("a.png", trailer, [&] { load_image(folder / "a.png"); });
  put("a.exr", blank_image(5, 4, 3, SampleType::linear_float));
  expect_truncations_refused("a.exr", 0, [&] { load_image(folder / "a.exr"); });
}

TEST_F(ImageTest, AHeaderThatClaimsMoreThanTheFileHoldsIsRefused) {
  const std::string whole = encode_image(context, blank_image(1000, 1000, 3, SampleType::srgb8));
  EXPECT_EQ(refusal([&] { decode_image(whole.substr(0, 100), "a.png"); }),
            "a.png: the file is truncated: 100 bytes can't hold 1000 x 1000 pixels");
}

TEST_F(ImageTest, ExrAttributesAreCheckedBeforeOpenExrAllocatesForThem) {
  const std::string whole = encode_image(context, blank_image(5, 4, 3, SampleType::linear_float));
  const auto cause = [&](const char* name, const char* type, auto... size_and_value) {
    std::string attribute = std::string(name) + '\0' + type + '\0';
    append_bytes(attribute, size_and_value...);
    return refusal([&] { decode_image(std::string(whole).insert(8, attribute), "a.exr"); });
  };
  EXPECT_EQ(cause("note", "unknown", 2'000'000'000), "a.exr: the file is truncated");
  EXPECT_EQ(cause("note", "int", 8, 1, 2), "a.exr: bad EXR: \"note\" has the wrong size");
  EXPECT_EQ(cause("tiles", "tiledesc", 9, 40000, 40000, '\0'),
            "a.exr: bad EXR: it can't hold tiles of 40000 x 40000");
}

TEST_F(ImageTest, AJpegOfEndlessScansIsRefused) {
  std::string file = to_jpeg(noise(8, 8, 1, SampleType::srgb8), true);
  const std::size_t first = file.find("\xFF\xDA");
  const std::string scan = file.substr(first, file.find("\xFF\xC4", first) - first);
  for (int i = 0; i < 100; ++i) file.insert(first, scan);
  EXPECT_EQ(refusal([&] { decode_image(file, "a.jpg"); }), "a.jpg: the JPEG has over 100 scans");
}

TEST_F(ImageTest, ExrKeepsValuesPastOneAndStraightAlpha) {
  const std::vector<float> values = {0.25, 8, 1000, 0.5, -1, 0.125, 2, 1};
  const Image loaded =
      load_image(put("a.exr", from_linear(context, values, 1, 2, 4, SampleType::linear_float)));
  EXPECT_EQ(std::vector(loaded.samples<float>().begin(), loaded.samples<float>().end()), values);
}

TEST_F(ImageTest, ExrWithLayersStoredBottomUpInASmallerWindow) {
  float values[] = {1, 2, 3, 4, 5, 6};
  {
    Imf::Header header(2, 2, Imath::Box2i({1, 0}, {1, 1}), 1, {0, 0}, 1, Imf::DECREASING_Y,
                       Imf::PXR24_COMPRESSION);
    Imf::FrameBuffer frame;
    for (int c = 0; c < 3; ++c) {
      const std::string name = std::string("View.Combined.") + "RGB"[c];
      header.channels().insert(name, Imf::Channel(Imf::FLOAT));
      header.channels().insert(std::string("View.Albedo.") + "RGB"[c], Imf::Channel(Imf::FLOAT));
      frame.insert(name, Imf::Slice::Make(Imf::FLOAT, values + c, header.dataWindow(), 12));
    }
    Imf::OutputFile file((folder / "a.exr").string().c_str(), header);
    file.setFrameBuffer(frame);
    file.writePixels(2);
  }
  EXPECT_EQ(to_linear_rgb(context, load_image(folder / "a.exr")),
            (std::vector<float>{0, 0, 0, 1, 2, 3, 0, 0, 0, 4, 5, 6}));
}

TEST_F(ImageTest, SrgbCodesAreTheNearestOnes) {
  std::vector<float> values = {-1, NAN, 2};
  for (int i = 0; i <= 20000; ++i) values.push_back(std::pow(i / 20000.0F, 2.0F));
  const Image bytes = from_linear(context, values, values.size(), 1, 1, SampleType::srgb8);
  const Image words = from_linear(context, values, values.size(), 1, 1, SampleType::srgb16);
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double v = values[i] > 0 ? std::min(values[i], 1.0F) : 0;
    const double exact = v <= 0.0031308 ? 12.92 * v : 1.055 * std::pow(v, 1 / 2.4) - 0.055;
    ASSERT_NEAR(bytes.bytes[i], 255 * exact, 0.501);
    ASSERT_NEAR(words.samples<std::uint16_t>()[i], 65535 * exact, 0.52);
  }
  const Image image = noise(40, 30, 3, SampleType::srgb8);
  EXPECT_EQ(from_linear(context, to_linear_rgb(context, image), 40, 30, 3, image.type).bytes,
            image.bytes);
}

}  // namespace
}  // namespace mipgrad::scene
