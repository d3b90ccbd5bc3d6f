#pragma once

#include <gtest/gtest.h>
#include <mipgrad/error.h>
#include <mipgrad/scene/files.h>
#include <mipgrad/scene/image.h>

#include <algorithm>
#include <glm/geometric.hpp>
#include <random>

namespace mipgrad::scene {

namespace fs = std::filesystem;

/// Each test gets an empty folder, with a space and an accent in its name.
class ScratchTest : public ::testing::Test {
 protected:
  ScratchTest() { fs::create_directories(folder); }
  ~ScratchTest() override {
    std::error_code ignored;
    fs::remove_all(folder, ignored);
  }

  fs::path put(const std::string& name, std::string_view contents) const {
    fs::create_directories((folder / name).parent_path());
    write_file(folder / name, contents);
    return folder / name;
  }
  fs::path put(const std::string& name, const Image& image) const {
    return put(name, encode_image(context, image));
  }

  /// The message of the Error that `call` throws, with forward slashes, less this test's folder.
  template <class Call>
  std::string refusal(const Call& call) const {
    try {
      call();
    } catch (const Error& error) {
      std::string message = error.what();
      std::ranges::replace(message, static_cast<char>(fs::path::preferred_separator), '/');
      const std::string prefix = folder.generic_string() + "/";
      return message.starts_with(prefix) ? message.substr(prefix.size()) : message;
    }
    return "accepted";
  }

  /// Cuts the file to every length short of its last `spare` bytes, and expects `load` to refuse it
  /// by name.
  template <class Load>
  void expect_truncations_refused(const std::string& name, std::size_t spare, const Load& load) {
    for (std::size_t size = fs::file_size(folder / name) - spare; size-- > 0;) {
      fs::resize_file(folder / name, size);
      const std::string message = refusal(load);
      ASSERT_TRUE(message.starts_with(name + ": ")) << size << " bytes: " << message;
    }
  }

  /// Stages three files, of which the first has an older version and the last a folder in its way.
  void expect_failed_commit_undone() const {
    put("a", "old");
    StagedFiles staged;
    for (const char* name : {"a", "b", "c"}) staged.add(folder / name, "new");
    fs::create_directory(folder / "c");
    EXPECT_EQ(refusal([&] { staged.commit(); }), "c: cannot write: Is a directory");
    EXPECT_EQ(read_file(folder / "a"), "old");
    EXPECT_EQ(files(), 2);
  }

  /// Hidden ones too.
  int files() const { return std::distance(fs::directory_iterator(folder), {}); }

  const Context context = Context::cpu();
  const fs::path folder =
      fs::temp_directory_path() / ("mipgrad tëst " + std::to_string(std::random_device()()));
};

inline Image noise(int width, int height, int channels, SampleType type) {
  Image image = blank_image(width, height, channels, type);
  std::mt19937 random(1);
  for (std::uint8_t& byte : image.bytes) byte = random();
  return image;
}

/// Appends numbers as a binary file holds them.
template <class... Numbers>
void append_bytes(std::string& bytes, Numbers... numbers) {
  (bytes.append(reinterpret_cast<const char*>(&numbers), sizeof numbers), ...);
}

#define EXPECT_CLOSE(a, b) EXPECT_LT(glm::distance(a, b), 1e-9)

}  // namespace mipgrad::scene
