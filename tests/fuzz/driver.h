// A fuzz target defines seeds() and run(). The driver does the rest.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace mipgrad::fuzz {

/// Valid inputs to start from. The driver writes them to the corpus.
std::vector<std::string> seeds();
/// May throw an Error of one line. Any other exception, and any abort, is a finding.
void run(std::string_view input);

/// The name in the environment's FUZZ_FORMAT, for targets that hold several parsers.
std::string_view format();
/// This process's scratch folder.
const std::filesystem::path& folder();
/// Writes a file there.
std::filesystem::path put(const std::string& name, std::string_view contents);

/// Between the files of an input that holds several.
inline const std::string separator = "\n@@@@\n";
/// Removes the first file from `input` and returns it.
std::string_view take_file(std::string_view& input);

/// Aborts unless `condition` holds.
void require(bool condition, const char* what);

template <class... Numbers>
std::string bytes_of(Numbers... numbers) {
  std::string bytes;
  (bytes.append(reinterpret_cast<const char*>(&numbers), sizeof numbers), ...);
  return bytes;
}

}  // namespace mipgrad::fuzz
