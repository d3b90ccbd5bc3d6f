// This process: its signals, its terminal and its program.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

namespace mipgrad::platform {

/// While it lives, the first Ctrl-C, SIGTERM or closing of the terminal is only noted. The next
/// signal of its kind ends the process.
class StopSignals {
 public:
  StopSignals();
  StopSignals(const StopSignals&) = delete;
  StopSignals& operator=(const StopSignals&) = delete;
  ~StopSignals();

  static bool have_come();

 private:
  struct Handlers;
  std::unique_ptr<Handlers> before_;
};

/// From now on, the terminal takes UTF-8, and a write past `ulimit -f` or into a closed pipe fails
/// without ending the process.
void prepare_output();

/// The text as one word of a command, for sh or, on Windows, for PowerShell.
std::string shell_word(std::string_view text);

bool prints_to_terminal();

std::filesystem::path program_path();

}  // namespace mipgrad::platform
