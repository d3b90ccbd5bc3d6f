#include <fstream>

#include "scratch.h"

namespace mipgrad::scene {
namespace {

using StagedFilesTest = ScratchTest;

TEST_F(StagedFilesTest, PiecesOfAnySizeArriveInOrder) {
  std::string expected;
  StagedFiles staged;
  staged.add(folder / "a", "replaced below");
  staged.stream(folder / "a", [&](const ByteSink& sink) {
    for (const int size : {0, 1, 65535, 3, 9'000'000, 70'000, 5}) {
      const std::string piece(size, 'a' + size % 26);
      sink(piece);
      expected += piece;
    }
  });
  EXPECT_FALSE(fs::exists(folder / "a"));
  staged.commit();
  EXPECT_TRUE(read_file(folder / "a") == expected);
  EXPECT_EQ(files(), 1);
}

TEST_F(StagedFilesTest, AFailedCommitIsUndone) { expect_failed_commit_undone(); }

TEST_F(StagedFilesTest, AnotherMachinesFilesStayForADayThoughTheirLockSeemsFree) {
  const fs::path stage = folder / ".mipgrad-stage-0123456789abcdef-abcdef";
  fs::create_directories(stage / "new");
  for (const char* name : {"lock", "new/a"}) std::ofstream(stage / name).put('x');
  for (const char* name : {"lock", "new/a"}) {
    check_writable(folder / "b");
    ASSERT_TRUE(fs::exists(stage / "new/a"));
    fs::last_write_time(stage / name, fs::file_time_type::clock::now() - std::chrono::hours(25));
  }
  check_writable(folder / "b");
  EXPECT_EQ(files(), 0);
}

TEST_F(StagedFilesTest, AStageThatNobodyHoldsIsFinishedAndALiveOneIsLeftAlone) {
  StagedFiles live;
  live.add(folder / "a", "live");
  fs::path abandoned = fs::directory_iterator(folder)->path();
  abandoned += "-abandoned";
  fs::create_directories(abandoned / "new");
  for (const char* name : {"ready", "new/b"}) std::ofstream(abandoned / name).put('x');
  check_writable(folder / "c");
  EXPECT_FALSE(fs::exists(abandoned));
  live.commit();
  EXPECT_EQ(read_file(folder / "a") + read_file(folder / "b"), "livex");
  EXPECT_EQ(files(), 2);
}

}  // namespace
}  // namespace mipgrad::scene
