#include "window.h"

#include <GLFW/glfw3.h>
#include <imgui_impl_glfw.h>
#include <imgui_impl_opengl3.h>
#include <mipgrad/error.h>
#if IMGUI_VERSION_NUM >= 18700
#include <imgui_internal.h>
#endif

#include <algorithm>
#include <cstring>

namespace mipgrad::viewer {
namespace {

/// Dear ImGui takes this many frames to show all that follows from one input.
constexpr int kSettlingFrames = 4;

[[noreturn]] void give_up(const std::string& problem, const std::string& advice) {
  const char* cause = nullptr;
  glfwGetError(&cause);
  const std::string message = problem + " (" + (cause ? cause : "no cause given") + ")" + advice;
  glfwTerminate();
  throw Error(message);
}

}  // namespace

Window::Window(glm::ivec2 size) : frames_owed_(kSettlingFrames) {
  if (glfwInit() == GLFW_FALSE) {
    give_up("there is no display", ". Use a desktop, or xvfb-run with --screenshot");
  }
  glfwWindowHint(GLFW_CONTEXT_VERSION_MAJOR, 3);
  glfwWindowHint(GLFW_CONTEXT_VERSION_MINOR, 3);
  glfwWindowHint(GLFW_OPENGL_PROFILE, GLFW_OPENGL_CORE_PROFILE);
  glfwWindowHint(GLFW_SCALE_TO_MONITOR, GLFW_TRUE);
  if (GLFWmonitor* monitor = glfwGetPrimaryMonitor()) {
    glm::ivec2 room;
    float scale = 1;
    glfwGetMonitorWorkarea(monitor, nullptr, nullptr, &room.x, &room.y);
    glfwGetMonitorContentScale(monitor, &scale, nullptr);
    if (room.x > 0 && room.y > 0) size = glm::min(size, glm::ivec2(glm::vec2(room) / scale));
  }
  handle_ = glfwCreateWindow(size.x, size.y, "mipgrad", nullptr, nullptr);
  if (handle_ == nullptr) give_up("the display has no OpenGL 3.3", "");
  glfwMakeContextCurrent(handle_);
  glfwSwapInterval(1);
  glfwSetWindowUserPointer(handle_, this);
  glfwSetDropCallback(handle_, [](GLFWwindow* handle, int count, const char** paths) {
    if (count > 0) static_cast<Window*>(glfwGetWindowUserPointer(handle))->dropped_ = paths[0];
  });

  glfwSetKeyCallback(handle_, [](GLFWwindow*, int key, int code, int action, int modifiers) {
    if (action != GLFW_PRESS || key == GLFW_KEY_UNKNOWN) return;
    // GLFW names keys by their places on a US keyboard, and users by what is on them.
    const char* name = glfwGetKeyName(key, code);
    const bool is_digit = key >= GLFW_KEY_0 && key <= GLFW_KEY_9;
    if (name != nullptr && std::strlen(name) == 1 && !is_digit) key = std::toupper(name[0]);
    ui::shared().presses.push_back({key, (modifiers & GLFW_MOD_CONTROL) != 0});
  });

  IMGUI_CHECKVERSION();
  ImGui::CreateContext();
  ImGui::GetIO().IniFilename = nullptr;
  ImGui::GetIO().UserData = &shared_;
  ImGui_ImplGlfw_InitForOpenGL(handle_, true);
  ImGui_ImplOpenGL3_Init("#version 330 core");
  ImGui_ImplOpenGL3_CreateDeviceObjects();
}

Window::~Window() {
  ImGui_ImplOpenGL3_Shutdown();
  ImGui_ImplGlfw_Shutdown();
  ImGui::DestroyContext();
  glfwTerminate();
}

void Window::follow_scale() {
  float scale = 1;
  int points = 0, pixels = 0;
  glfwGetWindowContentScale(handle_, &scale, nullptr);
  glfwGetWindowSize(handle_, &points, nullptr);
  glfwGetFramebufferSize(handle_, &pixels, nullptr);
  if (scale * zoom_ == font_scale_ || points == 0) return;
  font_scale_ = scale * zoom_;
  shared_.load(font_scale_, static_cast<float>(pixels) / points);
#if IMGUI_VERSION_NUM < 19200  // Later ones update their textures themselves.
  ImGui_ImplOpenGL3_DestroyFontsTexture();
  ImGui_ImplOpenGL3_CreateFontsTexture();
#endif
}

void Window::paint(const std::function<void()>& contents) {
  glfwPollEvents();
  follow_scale();
  draw(contents);
#if IMGUI_VERSION_NUM >= 18700
  // It takes about one key from its queue in each frame, so quick typing would lag.
  while (!ImGui::GetCurrentContext()->InputEventsQueue.empty()) draw(contents);
#endif
}

void Window::draw(const std::function<void()>& contents) {
  ImGui_ImplOpenGL3_NewFrame();
  ImGui_ImplGlfw_NewFrame();
  ImGuiIO& io = ImGui::GetIO();
#if IMGUI_VERSION_NUM < 18700
  // It has no queue, and would miss an Enter or a Backspace that came and went between two frames.
  std::vector<int> released;
  for (const ui::KeyPress& press : shared_.presses) {
    if (!std::exchange(io.KeysDown[press.key], true)) released.push_back(press.key);
  }
#endif
  ImGui::NewFrame();
  shared_.places.clear();
  contents();
  // Input that arrived after the wait is only seen here.
  if (io.MouseDelta.x != 0 || io.MouseDelta.y != 0 || io.MouseWheel != 0 ||
      std::ranges::count(io.MouseClicked, true) + std::ranges::count(io.MouseReleased, true) > 0 ||
      !io.InputQueueCharacters.empty() || !shared_.presses.empty()) {
    frames_owed_ = kSettlingFrames;
  }
#if IMGUI_VERSION_NUM < 18700
  for (const int key : released) io.KeysDown[key] = false;
#endif
  shared_.presses.clear();
  ImGui::Render();
  glBindFramebuffer(GL_FRAMEBUFFER, 0);
  glClearColor(0.05F, 0.06F, 0.08F, 1);
  glClear(GL_COLOR_BUFFER_BIT);
  ImGui_ImplOpenGL3_RenderDrawData(ImGui::GetDrawData());
  shared_.shown.clear();
}

void Window::frame(const std::function<void()>& contents) {
  paint(contents);
  glfwSwapBuffers(handle_);
}

scene::Image Window::screenshot(const std::function<void()>& contents) {
  paint(contents);
  int width = 0, height = 0;
  glfwGetFramebufferSize(handle_, &width, &height);
  scene::Image image = scene::blank_image(width, height, 3, scene::SampleType::srgb8);
  glPixelStorei(GL_PACK_ALIGNMENT, 1);
  for (int row = 0; row < height; ++row) {
    glReadPixels(0, height - 1 - row, width, 1, GL_RGB, GL_UNSIGNED_BYTE,
                 &image.bytes[std::size_t{3} * width * row]);
  }
  glfwSwapBuffers(handle_);
  return image;
}

void Window::wait() {
  if (--frames_owed_ > 0 || glfwWindowShouldClose(handle_) == GLFW_TRUE) return;
  glfwWaitEvents();
  frames_owed_ = 2;
}

void Window::wake() { glfwPostEmptyEvent(); }

bool Window::take_close_request() {
  if (glfwWindowShouldClose(handle_) == GLFW_FALSE) return false;
  glfwSetWindowShouldClose(handle_, GLFW_FALSE);
  frames_owed_ = kSettlingFrames;
  return true;
}

void Window::hide() { glfwHideWindow(handle_); }
void Window::set_title(const std::string& title) { glfwSetWindowTitle(handle_, title.c_str()); }
void Window::zoom(float factor) { zoom_ = std::clamp(zoom_ * factor, 0.5F, 3.0F); }

}  // namespace mipgrad::viewer
