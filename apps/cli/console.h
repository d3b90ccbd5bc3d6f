// The program's lines. One that can't be printed, as to a full disk, is dropped: it stops no fit.
#pragma once

#include <fmt/core.h>
#include <mipgrad/workflow/device.h>

#include <string>

namespace mipgrad::cli {

/// To standard output, at once.
void print(const std::string& text);

/// One line on standard output.
void say_line(std::string line);

template <class... Args>
void say(fmt::format_string<Args...> line, Args&&... args) {
  say_line(fmt::vformat(line, fmt::make_format_args(args...)));
}

/// One line on standard error.
void complain(std::string message);

void say_device(const workflow::OpenedDevice& device, int ranks = 1);

}  // namespace mipgrad::cli
