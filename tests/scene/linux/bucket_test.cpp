// Staged files on a stand-in for a bucket mount. This program's own rename() and link() take the
// place of the C library's.
#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

#include "scene/scratch.h"

namespace {

enum class Mount : std::uint8_t { ordinary, renames_files_only, renames_nothing };
Mount mount = Mount::ordinary;

int refuse() {
  errno = ENOTSUP;
  return -1;
}

}  // namespace

extern "C" int rename(const char* from, const char* to) noexcept {
  const bool works = mount == Mount::ordinary ||
                     (mount == Mount::renames_files_only && !std::filesystem::is_directory(from));
  return works ? ::renameat(AT_FDCWD, from, AT_FDCWD, to) : refuse();
}

extern "C" int link(const char* from, const char* to) noexcept {
  return mount == Mount::ordinary ? ::linkat(AT_FDCWD, from, AT_FDCWD, to, 0) : refuse();
}

namespace mipgrad::scene {
namespace {

class BucketTest : public ScratchTest {
 protected:
  void SetUp() override { mount = Mount::renames_files_only; }
  void TearDown() override { mount = Mount::ordinary; }
};

TEST_F(BucketTest, FilesAreReplacedAndAFailedCommitIsUndone) {
  put("a", "first");
  expect_failed_commit_undone();
}

TEST_F(BucketTest, OneThatRenamesNothingIsRefusedBeforeTheWork) {
  mount = Mount::renames_nothing;
  EXPECT_EQ(refusal([&] { check_writable(folder / "a"); }),
            "a: cannot write: files there can't be renamed: Operation not supported");
  EXPECT_EQ(files(), 0);
}

}  // namespace
}  // namespace mipgrad::scene
