// An X server of the test's own, so that no test moves anybody's pointer.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string>
#include <vector>

namespace mipgrad::test {

struct Outcome {
  int status;
  std::string output;  ///< Standard output and standard error.
};

/// Runs a program to its end. The first word is its path.
Outcome run(const std::vector<std::string>& words);

/// While it lives, DISPLAY names it.
class Desktop {
 public:
  explicit Desktop(int width = 1280, int height = 800);
  Desktop(const Desktop&) = delete;
  Desktop& operator=(const Desktop&) = delete;
  ~Desktop();

  /// As a desktop's settings would. Programs read it when they start.
  static void set_dots_per_inch(int dpi);
  /// Moves the pointer or presses keys, through the server.
  static void xdotool(std::vector<std::string> words);

  /// Empty at first, and removed afterwards.
  const std::filesystem::path& folder() const { return folder_; }

 private:
  pid_t server_;
  std::filesystem::path folder_;
};

}  // namespace mipgrad::test
