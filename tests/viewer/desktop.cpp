#include "desktop.h"

#include <X11/Xatom.h>
#include <X11/Xlib.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <stdexcept>

namespace mipgrad::test {
namespace {

struct Child {
  pid_t id;
  int output;
};

/// The child ends with the test, however that ends.
Child start(std::vector<std::string> words, bool with_errors) {
  std::vector<char*> arguments(words.size() + 1);
  for (std::size_t i = 0; i < words.size(); ++i) arguments[i] = words[i].data();
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) throw std::runtime_error("no pipe for " + words[0]);
  const pid_t id = fork();
  if (id < 0) throw std::runtime_error("can't start " + words[0]);
  if (id == 0) {
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    dup2(ends[1], STDOUT_FILENO);
    if (with_errors) dup2(ends[1], STDERR_FILENO);
    execv(arguments[0], arguments.data());
    _exit(127);
  }
  close(ends[1]);
  return {id, ends[0]};
}

std::string read_until(int file, char last) {
  std::string text;
  for (char c = 0; read(file, &c, 1) == 1 && c != last;) text += c;
  close(file);
  return text;
}

}  // namespace

Outcome run(const std::vector<std::string>& words) {
  const Child child = start(words, true);
  const std::string output = read_until(child.output, '\0');
  int status = 0;
  waitpid(child.id, &status, 0);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, output};
}

Desktop::Desktop(int width, int height) {
  const std::string screen = std::to_string(width) + "x" + std::to_string(height) + "x24";
  const Child server = start({XVFB_PROGRAM, "-displayfd", "1", "-screen", "0", screen, "-nolisten",
                              "tcp", "-noreset", "-r"},
                             false);
  server_ = server.id;
  const std::string number = read_until(server.output, '\n');
  if (number.empty()) throw std::runtime_error("Xvfb didn't start");
  setenv("DISPLAY", (":" + number).c_str(), 1);
  folder_ = std::filesystem::temp_directory_path() / ("mipgrad-view-" + std::to_string(server_));
  std::filesystem::create_directory(folder_);
}

Desktop::~Desktop() {
  unsetenv("DISPLAY");
  kill(server_, SIGTERM);
  waitpid(server_, nullptr, 0);
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

void Desktop::set_dots_per_inch(int dpi) {
  Display* display = XOpenDisplay(nullptr);
  const std::string setting = "Xft.dpi: " + std::to_string(dpi) + "\n";
  XChangeProperty(display, DefaultRootWindow(display), XA_RESOURCE_MANAGER, XA_STRING, 8,
                  PropModeReplace, reinterpret_cast<const unsigned char*>(setting.data()),
                  setting.size());
  XCloseDisplay(display);
}

void Desktop::xdotool(std::vector<std::string> words) {
  words.insert(words.begin(), XDOTOOL_PROGRAM);
  const Outcome outcome = run(words);
  if (outcome.status != 0) throw std::runtime_error("xdotool: " + outcome.output);
}

}  // namespace mipgrad::test
