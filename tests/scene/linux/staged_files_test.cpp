// Staged files with killed processes, limits and links.
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <thread>

#include "scene/scratch.h"

namespace mipgrad::scene {
namespace {

class StagedFilesOnLinuxTest : public ScratchTest {
 protected:
  /// Runs `work` in a process of its own, and kills that `delay` after it calls its argument.
  template <class Work>
  static void kill_during(const Work& work, std::chrono::microseconds delay = {}) {
    int ends[2];
    ASSERT_EQ(::pipe(ends), 0);
    const pid_t child = ::fork();
    ASSERT_GE(child, 0);
    char byte = 0;
    if (child == 0) {
      work([&] { return ::write(ends[1], &byte, 1); });
      ::_exit(0);
    }
    ::close(ends[1]);
    EXPECT_EQ(::read(ends[0], &byte, 1), 1);
    std::this_thread::sleep_for(delay);
    ::kill(child, SIGKILL);
    ::waitpid(child, nullptr, 0);
    ::close(ends[0]);
  }
};

/// Stands in for a disk that fills up.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t bytes) : handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    ::getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit limit{bytes, before_.rlim_max};
    ::setrlimit(RLIMIT_FSIZE, &limit);
  }
  ~FileSizeLimit() {
    ::setrlimit(RLIMIT_FSIZE, &before_);
    std::signal(SIGXFSZ, handler_);
  }

 private:
  void (*handler_)(int);
  rlimit before_{};
};

TEST_F(StagedFilesOnLinuxTest, AFullDiskIsReportedAndNoPartOfAFileIsEverPublished) {
  put("a", "old");
  StagedFiles staged;
  std::string short_write, too_large, no_room;
  {
    const FileSizeLimit limit(100'000);
    staged.add(folder / "b", "new");
    short_write = refusal([&] { staged.add(folder / "a", std::string(100'001, 'x')); });
    too_large = refusal([&] { check_writable(folder / "a", 2'000'000); });
    const FileSizeLimit none(0);
    no_room = refusal([&] { check_writable(folder / "a"); });
  }
  EXPECT_EQ(short_write, "a: cannot write: File too large");
  EXPECT_EQ(too_large,
            "a: cannot write: it needs 2.0 MB, and files are limited to 0.1 MB (ulimit -f)");
  EXPECT_EQ(no_room, "a: cannot write: File too large");
  EXPECT_NE(refusal([&] { check_writable(folder / "a", 1ULL << 62); }).find("its disk has"),
            std::string::npos);
  staged.commit();
  EXPECT_EQ(read_file(folder / "a") + read_file(folder / "b"), "oldnew");
  EXPECT_EQ(files(), 2);
}

TEST_F(StagedFilesOnLinuxTest, TheNextWriterClearsWhatAKilledOneLeftButNotALiveOnesFiles) {
  put("a", "old");
  StagedFiles live;
  live.add(folder / "b", "live");
  kill_during([&](const auto& begin) {
    StagedFiles().stream(folder / "a", [&](const ByteSink& sink) {
      sink(std::string(100'000, 'x'));
      begin();
      ::pause();
    });
  });
  EXPECT_EQ(files(), 3);
  check_writable(folder / "c");
  live.commit();
  EXPECT_EQ(read_file(folder / "a") + read_file(folder / "b"), "oldlive");
  EXPECT_EQ(files(), 2);
}

TEST_F(StagedFilesOnLinuxTest, ACommitThatWasCutOffIsFinishedExceptOverLaterWork) {
  for (const char* name : {"a", "b"}) put(name, "old");
  kill_during([&](const auto& begin) {
    StagedFiles staged;
    for (const char* name : {"a", "b", "c"}) staged.add(folder / name, "new");
    begin();
    ::pause();
  });
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (entry.is_directory()) std::ofstream(entry.path() / "ready").put('\n');
  }
  fs::last_write_time(folder / "b", fs::file_time_type::clock::now() + std::chrono::seconds(9));
  check_writable(folder / "d");
  EXPECT_EQ(read_file(folder / "a") + read_file(folder / "b") + read_file(folder / "c"),
            "newoldnew");
  EXPECT_EQ(files(), 3);
}

TEST_F(StagedFilesOnLinuxTest, AFileIsWrittenThroughLinksWhetherItExistsOrNot) {
  fs::create_directory(folder / "sub");
  fs::create_symlink("sub/second", folder / "first");
  fs::create_symlink("real", folder / "sub/second");
  for (const char* contents : {"old", "new"}) {
    write_file(folder / "first", contents);
    EXPECT_EQ(read_file(folder / "sub/real"), contents);
    EXPECT_TRUE(fs::is_symlink(folder / "first") && fs::is_symlink(folder / "sub/second"));
  }
  fs::create_symlink("loop", folder / "loop");
  EXPECT_EQ(refusal([&] { write_file(folder / "loop", ""); }),
            "loop: cannot write: Too many levels of symbolic links");
}

TEST_F(StagedFilesOnLinuxTest, ASetIsOfOneVersionAfterAKillAtAnyMoment) {
  constexpr int count = 12;
  const auto save = [&](int version, const auto& before_commit) {
    StagedFiles staged;
    for (int i = 0; i < count; ++i) staged.add(folder / std::to_string(i), std::to_string(version));
    before_commit();
    staged.commit();
  };
  save(0, [] {});
  for (int version = 1; version <= 30; ++version) {
    kill_during([&](const auto& begin) { save(version, begin); },
                std::chrono::microseconds(20 * version));
    check_writable(folder / "0");
    ASSERT_EQ(files(), count);
    for (int i = 1; i < count; ++i)
      ASSERT_EQ(read_file(folder / std::to_string(i)), read_file(folder / "0"));
  }
}

}  // namespace
}  // namespace mipgrad::scene
