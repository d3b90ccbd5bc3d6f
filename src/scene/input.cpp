#include "input.h"

#include <cmath>

namespace mipgrad::scene {
namespace {

std::optional<fs::path> find_entry_in_any_case(const fs::path& folder, const fs::path& name) {
  std::error_code error;
  if (fs::exists(folder / name, error)) return folder / name;
  const std::string wanted = lowercase(name.native());
  for (const auto& entry : fs::directory_iterator(folder.empty() ? "." : folder, error)) {
    const fs::path found = entry.path().filename();
    if (lowercase(found.native()) == wanted) return folder / found;
  }
  return std::nullopt;
}

}  // namespace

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

std::string forward_slashes(std::string_view name) {
  std::string result(name);
  std::replace(result.begin(), result.end(), '\\', '/');
  return result;
}

bool is_file(const fs::path& path) {
  std::error_code error;
  return fs::is_regular_file(path, error);
}

bool is_folder(const fs::path& path) {
  std::error_code error;
  return fs::is_directory(path, error);
}

std::optional<fs::path> find_file(const fs::path& folder, std::string_view name) {
  std::optional<fs::path> path = folder;
  for (const fs::path& part : fs::path(forward_slashes(name)).lexically_normal()) {
    path = find_entry_in_any_case(*path, part);
    if (!path) return std::nullopt;
  }
  return is_file(*path) ? path : std::nullopt;
}

void check_json_depth(const fs::path& path, std::string_view json) {
  constexpr int max_json_depth = 200;
  int depth = 0;
  bool in_string = false;
  for (std::size_t i = 0; i < json.size(); ++i) {
    const char c = json[i];
    if (c == '\\') ++i;
    if (c == '"') in_string = !in_string;
    if (!in_string) depth += (c == '[' || c == '{') - (c == ']' || c == '}');
    if (depth > max_json_depth) fail(path, "its JSON nests deeper than {}", max_json_depth);
  }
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
