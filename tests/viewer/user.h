// A fixture that works the real window with the X server's pointer and keyboard.
#pragma once

#include <GLFW/glfw3.h>
#include <application.h>
#include <gtest/gtest.h>

#include "desktop.h"

namespace mipgrad::test {

inline const std::filesystem::path kDemo = DEMO_FOLDER;

class User : public testing::Test {
 protected:
  void SetUp() override { frames(1); }
  void TearDown() override { EXPECT_EQ(glGetError(), GL_NO_ERROR); }

  void frames(int count) {
    for (int i = 0; i < count; ++i) window.frame([&] { application.show(); });
  }

  /// Keeps the window alive until `done`.
  void until(const std::function<bool()>& done) {
    const auto limit = std::chrono::steady_clock::now() + std::chrono::minutes(5);
    for (frames(1); !done(); frames(1)) {
      if (std::chrono::steady_clock::now() > limit) throw Error("waited in vain");
      glfwWaitEventsTimeout(1);
    }
    frames(2);
  }

  void open(const std::filesystem::path& path) {
    application.open(path);
    until([&] { return !application.loading(); });
  }

  static bool shows(const std::string& label) {
    return viewer::ui::shared().places.contains(label);
  }
  static viewer::ui::Rect place_of(const std::string& label) {
    if (!shows(label)) throw Error("the window doesn't show " + label);
    return viewer::ui::shared().places.at(label);
  }
  static glm::vec2 point_in(const std::string& label, glm::vec2 share) {
    return glm::floor(place_of(label).corner + share * place_of(label).size);
  }

  void act(const std::vector<std::string>& words, int then_frames = 1) {
    Desktop::xdotool(words);
    frames(then_frames);
  }
  void move_to(glm::ivec2 point) {
    glm::ivec2 corner;
    glfwGetWindowPos(window.handle(), &corner.x, &corner.y);
    act({"mousemove", std::to_string(corner.x + point.x), std::to_string(corner.y + point.y)});
  }
  void click_at(glm::ivec2 point) {
    move_to(point);
    act({"click", "--delay", "0", "1"}, 3);
  }
  void click(const std::string& label) { click_at(place_of(label).center()); }
  void choose(const std::string& list, const std::string& item) {
    click(list);
    click(list + "/" + item);
  }
  void drag(glm::ivec2 from, glm::ivec2 to, const char* button = "1") {
    move_to(from);
    act({"mousedown", button});
    move_to(to);
    act({"mouseup", button}, 2);
  }
  /// As xdotool names it, such as "ctrl+o". It is released before the next frame, as in a quick
  /// tap.
  void press(const std::string& keys) { act({"key", keys}, 3); }
  void type(const std::string& text) { act({"type", "--delay", "1", "--", text}, 2); }

  scene::Image screenshot() {
    return window.screenshot([&] { application.show(); });
  }

  Desktop desktop;
  viewer::Window window{{1100, 720}};
  viewer::Application application{window};
};

class Fitting : public User {
 protected:
  const viewer::FitStatus& status() { return application.fitting()->status(); }
  void settle() {
    until([&] { return !status().busy; });
  }
};

inline glm::vec3 colour_at(const scene::Image& image, glm::ivec2 point) {
  const std::uint8_t* rgb = &image.bytes[(point.y * image.width + point.x) * image.channels];
  return {rgb[0], rgb[1], rgb[2]};
}

/// The share of `place` in which two screenshots differ.
inline double changed_share(const scene::Image& a, const scene::Image& b, viewer::ui::Rect place) {
  int changed = 0;
  for (int y = place.corner.y; y < place.end().y; ++y) {
    for (int x = place.corner.x; x < place.end().x; ++x) {
      changed += colour_at(a, {x, y}) != colour_at(b, {x, y});
    }
  }
  return changed / (place.size.x * place.size.y);
}

}  // namespace mipgrad::test
