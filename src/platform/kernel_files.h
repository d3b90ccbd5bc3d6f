// The small text files of /proc and /sys.
#pragma once

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>

namespace mipgrad::platform {

/// From a line such as "MemTotal:  8000 kB" or "active_file 4096". 0 if there is none.
inline std::int64_t number_after(const std::filesystem::path& file, std::string_view key) {
  std::ifstream lines(file);
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(key)) return std::stoll(line.substr(key.size()));
  }
  return 0;
}

}  // namespace mipgrad::platform
