// What the platform layer promises on every system.
#include <gtest/gtest.h>
#include <mipgrad/error.h>

#include <array>
#include <random>

#include "platform/file_system.h"
#include "platform/files.h"
#include "platform/machine.h"
#include "platform/process.h"

namespace mipgrad::platform {
namespace {

class SystemTest : public ::testing::Test {
 protected:
  using Path = std::filesystem::path;

  SystemTest() { create_directory(folder); }
  ~SystemTest() override { remove_all(folder); }

  Path put(const std::string& name, std::string_view text) const {
    OutputFile file(folder / name, folder / "target");
    file.append(text);
    file.finish();
    return folder / name;
  }

  const Path folder = std::filesystem::temp_directory_path() /
                      ("mipgrad sÿstem 系 " + std::to_string(std::random_device()()));
};

TEST_F(SystemTest, BytesComeBackUnchanged) {
  const std::string text("a\r\nb\n\x1A\0c", 8);
  const Path path = put("é 1", text);
  EXPECT_EQ(MappedFile(path).contents(), text);
  InputFile file(folder / path_from_text("é 1"));
  std::string bytes(20, ' ');
  bytes.resize(file.read(bytes));
  EXPECT_EQ(bytes, text);
  EXPECT_EQ(file.size(), text.size());
  EXPECT_EQ(MappedFile(put("empty", "")).contents(), "");
  EXPECT_THROW(put("é 1", "again"), Error);
  EXPECT_THROW(MappedFile{folder}, Error);
}

TEST_F(SystemTest, AFileHasOneIdUnderAllItsNames) {
  const Path a = put("a", ""), b = put("b", "");
  create_hard_link(a, folder / "c");
  EXPECT_EQ(id_of(a), id_of(folder / "c"));
  EXPECT_NE(id_of(a), id_of(b));
  EXPECT_TRUE(id_of(folder) && have_same_owner(a, b));
  EXPECT_FALSE(id_of(folder / "missing") || link_target(a));
  EXPECT_EQ(real_path(folder / "." / "b"), real_path(folder) / "b");
  EXPECT_TRUE(real_path(folder / "missing").empty());
}

TEST_F(SystemTest, ALockHasOneHolderAtATime) {
  using enum FileLock::Outcome;
  {
    const FileLock first(folder / "lock");
    EXPECT_EQ(first.outcome(), held);
    EXPECT_EQ(FileLock(folder / "lock").outcome(), lost);
  }
  EXPECT_EQ(FileLock(folder / "lock").outcome(), held);
  EXPECT_EQ(FileLock(folder / "removed/lock").outcome(), lost);
}

TEST_F(SystemTest, AScratchFileKeepsItsPartsAndLeavesNothing) {
  {
    const NamelessFile file(folder);
    const std::array<std::byte, 2> far{std::byte{1}, std::byte{2}}, close{std::byte{3}};
    ASSERT_TRUE(file.write(100'000, far) && file.write(7, close));
    std::array<std::byte, 2> found{};
    file.read(100'000, found);
    EXPECT_EQ(found, far);
    file.read(7, found);
    EXPECT_EQ(found, close);
    EXPECT_THROW(file.read(100'001, found), Error);
  }
  EXPECT_TRUE(is_empty(folder));
}

TEST_F(SystemTest, TheProcessKnowsItself) {
  const HostMemory memory = host_memory();
  EXPECT_GT(memory.resident, 0);
  EXPECT_GT(memory.available, 0);
  EXPECT_LE(memory.available, memory.total);
  EXPECT_EQ(program_path().stem(), "platform_tests");
}

TEST_F(SystemTest, AWordOfACommandStaysText) {
  EXPECT_EQ(shell_word("out/a-1.ckpt"), "out/a-1.ckpt");
  EXPECT_EQ(shell_word("a $b; é"), "'a $b; é'");
  const bool is_windows = Path::preferred_separator == '\\';
  EXPECT_EQ(shell_word("a'b’"), is_windows ? "'a''b’’'" : "'a'\\''b’'");
}

}  // namespace
}  // namespace mipgrad::platform
