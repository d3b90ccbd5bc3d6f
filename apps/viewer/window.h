#pragma once

#include <mipgrad/scene/image.h>

#include <filesystem>
#include <functional>
#include <glm/vec2.hpp>
#include <optional>
#include <string>
#include <utility>

#include "widgets.h"

struct GLFWwindow;

namespace mipgrad::viewer {

/// The desktop window, with its OpenGL and Dear ImGui contexts. There is one at a time.
class Window {
 public:
  /// `size` is before scaling for the screen's density. Throws Error if there is no display.
  explicit Window(glm::ivec2 size = {1440, 860});
  Window(const Window&) = delete;
  Window& operator=(const Window&) = delete;
  ~Window();

  /// Takes the input that has arrived, and draws one frame with `contents`.
  void frame(const std::function<void()>& contents);
  /// The same, and returns the whole window as it is shown.
  scene::Image screenshot(const std::function<void()>& contents);
  /// Sleeps until there is input or wake() is called, unless the last frame may not be final.
  void wait();
  /// From any thread.
  static void wake();

  /// Whether the user has asked the desktop to close it, since the last call.
  bool take_close_request();
  void hide();
  void set_title(const std::string& title);
  /// Enlarges or shrinks everything, on top of the screen's own scale.
  void zoom(float factor);
  /// The file that was dropped on the window since the last call, if any.
  std::optional<std::filesystem::path> take_dropped() { return std::exchange(dropped_, {}); }
  GLFWwindow* handle() const { return handle_; }

 private:
  void paint(const std::function<void()>& contents);
  void draw(const std::function<void()>& contents);
  void follow_scale();

  GLFWwindow* handle_ = nullptr;
  ui::Shared shared_;
  float zoom_ = 1, font_scale_ = 0;
  int frames_owed_;
  std::optional<std::filesystem::path> dropped_;
};

}  // namespace mipgrad::viewer
