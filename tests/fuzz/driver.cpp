#include "driver.h"

#include <mipgrad/error.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>

namespace mipgrad::fuzz {
namespace {

void write(const std::filesystem::path& path, std::string_view contents) {
  std::FILE* const file = std::fopen(path.c_str(), "wb");
  require(file != nullptr, "a scratch file can be made");
  if (!contents.empty()) std::fwrite(contents.data(), 1, contents.size(), file);
  require(std::fclose(file) == 0, "a scratch file can be written");
}

struct Scratch {
  Scratch() {
    std::string pattern = std::filesystem::temp_directory_path() / "mipgrad-fuzz-XXXXXX";
    require(::mkdtemp(pattern.data()) != nullptr, "a scratch folder can be made");
    path = pattern;
  }
  ~Scratch() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }
  std::filesystem::path path;
};

/// Changes of single bytes seldom keep a text well formed while they take a number to its extremes.
std::string with_extreme_number(std::string text, unsigned random) {
  constexpr const char* extremes[] = {"0",
                                      "1",
                                      "2",
                                      "3",
                                      "4",
                                      "-1",
                                      "0.5",
                                      "65536",
                                      "2147483647",
                                      "-2147483648",
                                      "4294967295",
                                      "1e-320",
                                      "1e308",
                                      "-1e30",
                                      "1000000000",
                                      "999999.5",
                                      "18446744073709551615",
                                      "nan",
                                      "null",
                                      "[]"};
  const std::size_t begin = text.find_first_of("-0123456789", random / 256 % (text.size() + 1));
  if (begin == std::string::npos) return text;
  const std::size_t end = text.find_first_not_of("-.0123456789e", begin);
  return text.replace(begin, end - begin, extremes[random % std::size(extremes)]);
}

}  // namespace

std::string_view format() {
  static const char* const name = std::getenv("FUZZ_FORMAT");
  return name != nullptr ? name : "";
}

const std::filesystem::path& folder() {
  static const Scratch scratch;
  return scratch.path;
}

std::filesystem::path put(const std::string& name, std::string_view contents) {
  write(folder() / name, contents);
  return folder() / name;
}

std::string_view take_file(std::string_view& input) {
  const std::string_view file = input.substr(0, input.find(separator));
  input.remove_prefix(std::min(input.size(), file.size() + separator.size()));
  return file;
}

void require(bool condition, const char* what) {
  if (condition) return;
  std::fprintf(stderr, "Expected that %s\n", what);
  std::abort();
}

}  // namespace mipgrad::fuzz

using namespace mipgrad::fuzz;

extern "C" {

std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t most);

/// The last argument is the corpus, or a file to run again.
int LLVMFuzzerInitialize(int* count, char*** arguments) {
  const std::filesystem::path corpus = (*arguments)[*count - 1];
  int number = 0;
  for (const std::string& seed : seeds()) {
    run(seed);  // A seed that is refused would leave the parser's depths unreached.
    if (is_directory(corpus)) write(corpus / ("seed-" + std::to_string(++number)), seed);
  }
  return 0;
}

std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t most,
                                    unsigned random) {
  if (random % 3 != 0) return LLVMFuzzerMutate(data, size, most);
  char* const text = reinterpret_cast<char*>(data);
  return with_extreme_number({text, size}, random / 3).copy(text, most);
}

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    run({reinterpret_cast<const char*>(data), size});
  } catch (const mipgrad::Error& error) {
    require(std::string_view(error.what()).find('\n') == std::string_view::npos,
            "an error is one line");
  }
  return 0;
}
}
