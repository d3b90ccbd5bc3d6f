// What every reader shares: errors that name the file, and cursors over text and bytes.
#pragma once

#include <fmt/core.h>
#include <mipgrad/error.h>
#include <platform/files.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace mipgrad::scene {

namespace fs = std::filesystem;

/// Throws "FILE: cause", on one line whatever the two hold.
[[noreturn]] void throw_file_error(const fs::path& file, std::string_view cause);

template <class... Args>
[[noreturn]] void fail(const fs::path& file, fmt::format_string<Args...> cause, Args&&... args) {
  throw_file_error(file, fmt::vformat(cause, fmt::make_format_args(args...)));
}

/// In quotes, and cut short if it is long.
std::string quote(std::string_view text);
std::string lowercase(std::string_view text);
/// A path as a file gives it, with either kind of slash.
fs::path written_path(std::string_view name);
/// With its dot, in lower case.
inline std::string extension_of(const fs::path& path) {
  return lowercase(path.extension().string());
}
/// The first few, with commas between them, and how many more there are.
std::string list_some(std::span<const std::string> names);

inline bool is_blank(char c) { return c <= ' ' && (c == ' ' || (c >= '\t' && c <= '\r')); }

inline std::string_view trim(std::string_view text) {
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

bool is_file(const fs::path& path);
bool is_folder(const fs::path& path);

/// Nothing unless all of `text` is one number.
template <class Number>
std::optional<Number> parse_number(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return value;
}

/// Removes the first word from `text` and returns it.
inline std::string_view take_word(std::string_view& text) {
  const char *begin = text.data(), *const stop = begin + text.size();
  while (begin != stop && is_blank(*begin)) ++begin;
  const char* end = begin;
  while (end != stop && !is_blank(*end)) ++end;
  text = {end, stop};
  return {begin, end};
}

/// Walks the lines of a text file and the words of each. Blank and # lines are skipped.
class TextReader {
 public:
  TextReader(fs::path file, std::string_view text);

  bool next_line();
  /// What is left of this line.
  std::string_view rest() const { return trim(line_); }
  bool has_word() const { return !rest().empty() && rest().front() != '#'; }
  /// Empty at the end of the line. A lone backslash there continues the line on the next.
  std::string_view word() {
    std::string_view word = take_word(line_);
    while (word == "\\" && rest().empty() && next_line()) word = take_word(line_);
    return word;
  }
  /// The text after this line.
  std::string_view unread() const { return text_; }

  template <class Number>
  Number number(std::string_view what) {
    return to_number<Number>(word(), what);
  }
  template <class Number>
  Number to_number(std::string_view text, std::string_view what) const {
    const std::optional<Number> value = parse_number<Number>(text);
    if (!value) expected(what, text);
    return *value;
  }
  double finite_number(std::string_view what);
  /// Also takes NaN and infinity, as any C library prints them.
  double any_number(std::string_view what) {
    const std::string_view text = word();
    if (const std::optional<double> value = parse_number<double>(text)) return *value;
    if (!text.starts_with("1.#") && !text.starts_with("-1.#")) expected(what, text);
    return NAN;
  }

  [[noreturn]] void fail(std::string_view cause) const;
  [[noreturn]] void expected(std::string_view what, std::string_view found) const;

 private:
  fs::path file_;
  std::string_view text_, line_;
  std::size_t line_number_ = 0;
};

/// Walks a binary file, and fails at its end.
class ByteReader {
 public:
  ByteReader(fs::path file, std::string_view bytes, std::endian order = std::endian::little)
      : file_(std::move(file)), bytes_(bytes), order_(order) {}

  std::string_view unread() const { return bytes_; }
  /// Fails unless `count` records of `size` bytes are left.
  void require(std::uint64_t count, std::size_t size) const {
    if (count > bytes_.size() / size) throw_file_error(file_, "the file is truncated");
  }
  void skip(std::uint64_t count, std::size_t size) {
    require(count, size);
    bytes_.remove_prefix(count * size);
  }

  /// Up to a zero byte.
  std::string_view read_string() {
    const std::string_view text = bytes_.substr(0, bytes_.find('\0'));
    skip(text.size() + 1, 1);
    return text;
  }

  template <class Number>
  Number read() {
    const char* source = bytes_.data();
    skip(1, sizeof(Number));
    char raw[sizeof(Number)];
    std::memcpy(raw, source, sizeof raw);
    if (order_ != std::endian::native) std::reverse(raw, raw + sizeof raw);
    return std::bit_cast<Number>(raw);
  }

 private:
  fs::path file_;
  std::string_view bytes_;
  std::endian order_;
};

}  // namespace mipgrad::scene
