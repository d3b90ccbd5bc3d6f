// The viewer keeps the user's files, and asks before it drops a fit.
#include <algorithm>

#include "user.h"

namespace mipgrad::test {
namespace {

namespace fs = std::filesystem;
using testing::IsSubstring;

const std::string kQuestion = "This fit isn't saved";

/// The small capture of the program's tests, with one step taken.
class NothingLost : public Fitting {
 protected:
  void SetUp() override {
    fs::copy(SMALL_CAPTURE, folder);
    open(folder);
    step();
  }

  void step() {
    press("period");
    settle();
  }
  void answer_with(const fs::path& path) {
    type(path);
    press("Return");
    if (shows("Replace")) click("Replace");
    settle();
  }
  void expect_question_and_cancel(const char* cause) {
    EXPECT_TRUE(shows(kQuestion)) << cause;
    press("Escape");
    settle();
    EXPECT_FALSE(application.has_quit() || application.loading()) << cause;
    EXPECT_EQ(status().steps, 1) << cause;
  }

  const fs::path folder = desktop.folder() / "capture";
};

TEST_F(NothingLost, WhateverWouldDropTheFitAsksFirst) {
  click("Demo"), expect_question_and_cancel("the demo");
  open(folder), expect_question_and_cancel("a capture");
  open(folder / "state"), expect_question_and_cancel("a checkpoint");
  press("ctrl+q"), expect_question_and_cancel("quitting");
  glfwSetWindowShouldClose(window.handle(), GLFW_TRUE);
  frames(3), expect_question_and_cancel("closing the window");
  click("Reset"), expect_question_and_cancel("a reset");
  choose("Size", "256"), expect_question_and_cancel("a size");
  click("Make new UVs"), expect_question_and_cancel("new UVs");
  open(folder / "0.png");
  EXPECT_FALSE(shows(kQuestion));

  press("ctrl+q");
  click("Discard");
  EXPECT_TRUE(application.has_quit());
}

TEST_F(NothingLost, QuittingGoesOnOnlyOnceTheSaveHasWorked) {
  const std::string mesh = scene::read_file(folder / "mesh.obj");
  press("ctrl+q");
  click("Export…");
  answer_with(folder / "mesh.obj");
  EXPECT_PRED_FORMAT2(IsSubstring, "is the input mesh", application.error());
  EXPECT_EQ(scene::read_file(folder / "mesh.obj"), mesh);
  EXPECT_FALSE(application.has_quit());

  press("ctrl+q");
  click("Save checkpoint…");
  answer_with(folder / "mine");
  EXPECT_TRUE(application.has_quit());
  EXPECT_TRUE(fit::is_checkpoint(folder / "mine"));
}

TEST_F(NothingLost, CheckpointsAreSavedAndOpenedAndNoneIsOverwritten) {
  press("ctrl+s");
  answer_with(folder / "transforms.json");
  EXPECT_PRED_FORMAT2(IsSubstring, "list of cameras", application.error());
  press("ctrl+s");
  answer_with(folder / "state");
  ASSERT_EQ(status().kept, folder / "state.2") << application.error();

  click("Resume…");
  answer_with(folder / "state.2");
  EXPECT_EQ(status().steps_done, 7);
  EXPECT_EQ(status().options.size, 32);
  open(folder / "state");
  settle();
  EXPECT_EQ(status().steps_done, 1);
  application.open_source({{folder}, folder / "state.2"});
  until([&] { return !application.loading(); });
  EXPECT_EQ(status().steps_done, 7) << application.error();
}

TEST_F(NothingLost, AHeldOutPhotoThatVanishesCostsOnlyItsScore) {
  const std::vector<scene::Photo>& photos = application.fitting()->capture().photos;
  fs::remove(std::ranges::find(photos, true, &scene::Photo::held_out)->path);
  step();
  EXPECT_EQ(status().unscored.size(), 1);
  press("ctrl+e");
  answer_with(folder / "a.glb");
  EXPECT_EQ(application.error(), "");
  EXPECT_EQ(scene::load_model(folder / "a.glb").textures.size(), 1);
  press("ctrl+q");
  EXPECT_TRUE(application.has_quit());
}

}  // namespace
}  // namespace mipgrad::test
