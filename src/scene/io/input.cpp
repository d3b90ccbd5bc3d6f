#include "io/input.h"

#include <platform/file_system.h>

#include <cmath>

namespace mipgrad::scene {

void throw_file_error(const fs::path& file, std::string_view cause) {
  platform::throw_file_error(file, trim(cause));
}

std::string quote(std::string_view text) {
  constexpr std::size_t longest = 120;
  return fmt::format("\"{}{}\"", text.substr(0, longest), text.size() > longest ? "..." : "");
}

std::string lowercase(std::string_view text) {
  std::string result(text);
  for (char& c : result) {
    if (c >= 'A' && c <= 'Z') c += 'a' - 'A';
  }
  return result;
}

fs::path written_path(std::string_view name) {
  std::string result(name);
  std::replace(result.begin(), result.end(), '\\', '/');
  return platform::path_from_text(result);
}

std::string list_some(std::span<const std::string> names) {
  constexpr std::size_t most = 3;
  std::string text;
  for (std::size_t i = 0; i < std::min(most, names.size()); ++i)
    text.append(i == 0 ? "" : i + 1 == names.size() ? " and " : ", ").append(names[i]);
  return names.size() > most ? fmt::format("{} and {} more", text, names.size() - most) : text;
}

bool is_file(const fs::path& path) {
  std::error_code error;
  return fs::is_regular_file(path, error);
}

bool is_folder(const fs::path& path) {
  std::error_code error;
  return fs::is_directory(path, error);
}

TextReader::TextReader(fs::path file, std::string_view text) : file_(std::move(file)), text_(text) {
  if (text_.starts_with("\xEF\xBB\xBF")) text_.remove_prefix(3);
  if (text_.starts_with("\xFF\xFE") || text_.starts_with("\xFE\xFF")) {
    throw_file_error(file_, "the text is UTF-16: save it as UTF-8");
  }
}

bool TextReader::next_line() {
  line_ = {};
  while (!has_word()) {
    if (text_.empty()) return false;
    const auto end =
        std::find_if(text_.begin(), text_.end(), [](char c) { return c == '\n' || c == '\r'; });
    line_ = {text_.begin(), end};
    text_ = {end, text_.end()};
    if (text_.starts_with('\r')) text_.remove_prefix(1);
    if (text_.starts_with('\n')) text_.remove_prefix(1);
    ++line_number_;
  }
  return true;
}

double TextReader::finite_number(std::string_view what) {
  const std::string_view text = word();
  const auto value = to_number<double>(text, what);
  if (!std::isfinite(value)) expected(what, text);
  return value;
}

void TextReader::fail(std::string_view cause) const {
  scene::fail(file_, "line {}: {}", line_number_, cause);
}

void TextReader::expected(std::string_view what, std::string_view found) const {
  fail(fmt::format("expected {}, found {}", what,
                   found.empty() ? "the end of the line" : quote(found)));
}

}  // namespace mipgrad::scene
