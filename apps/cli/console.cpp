#include "console.h"

#include <algorithm>
#include <cstdio>

namespace mipgrad::cli {
namespace {

/// File names and contents end up in messages, and must not break the line or steer a terminal.
std::string one_line(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char c) { return c < ' ' || c == 0x7F; }, ' ');
  return text + "\n";
}

}  // namespace

void print(const std::string& text) {
  std::fputs(text.c_str(), stdout);
  std::fflush(stdout);
}

void say_line(std::string line) { print(one_line(std::move(line))); }

void complain(std::string message) {
  std::fputs(("mipgrad: " + one_line(std::move(message))).c_str(), stderr);
}

void say_device(const workflow::OpenedDevice& device, int ranks) {
  say("Device: {}{}", device.context.description(),
      ranks > 1 ? fmt::format(", on each of {} ranks", ranks) : "");
  if (!device.why_no_gpu.empty()) say("Note: no GPU is used: {}", device.why_no_gpu);
}

}  // namespace mipgrad::cli
