// Open files. Each closes itself, and a failure throws an Error that starts with the file's name.
#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string_view>
#include <system_error>

namespace mipgrad::platform {

/// Throws "FILE: cause", on one line whatever the two hold.
[[noreturn]] void throw_file_error(const std::filesystem::path& file, std::string_view cause);
/// Throws "FILE: cannot ACTION: cause".
[[noreturn]] void throw_file_error(const std::filesystem::path& file, std::string_view action,
                                   std::error_code cause);

/// A file descriptor, or on Windows a handle. Those fit in 32 bits too, and -1 is none.
class Descriptor {
 public:
  explicit Descriptor(int value) : value_(value) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();

  bool is_open() const { return value_ >= 0; }
  int get() const { return value_; }

 private:
  int value_;
};

class InputFile {
 public:
  explicit InputFile(std::filesystem::path path);

  /// 0 for a pipe.
  std::size_t size() const { return size_; }
  /// Returns how many bytes it has read, which is 0 only at the end.
  std::size_t read(std::span<char> bytes);

 private:
  std::filesystem::path path_;
  Descriptor file_;
  std::size_t size_;
};

/// For files of which only a part is looked at: the rest is never read from the disk.
class MappedFile {
 public:
  explicit MappedFile(const std::filesystem::path& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::string_view contents() const { return contents_; }

 private:
  std::string_view contents_;
};

/// A new file that is to replace `target`. It takes that one's permissions, and errors cite it.
class OutputFile {
 public:
  OutputFile(const std::filesystem::path& path, std::filesystem::path target);

  /// Gathers small pieces, and passes large ones straight on.
  void append(std::string_view piece);
  /// Returns once the disk has it all.
  void finish();

 private:
  void write(std::string_view bytes);

  std::filesystem::path target_;
  Descriptor file_;
  std::string pending_;
  std::size_t written_ = 0, written_back_ = 0;
};

/// A file without a name, so that nothing is left of it however the process ends. Several threads
/// may use different parts of it at once.
class NamelessFile {
 public:
  explicit NamelessFile(std::filesystem::path folder);

  /// Returns false if the folder or its disk won't take it.
  bool write(std::int64_t offset, std::span<const std::byte> bytes) const;
  void read(std::int64_t offset, std::span<std::byte> bytes) const;

 private:
  std::filesystem::path folder_;
  Descriptor file_;
};

/// Tries to lock a file, which it creates if need be. The lock ends with it or with the process.
class FileLock {
 public:
  enum class Outcome : std::uint8_t {
    held,
    /// Another has the lock, or has removed the file.
    lost,
    /// The file system has no locks, or has refused the file.
    unavailable
  };

  explicit FileLock(const std::filesystem::path& path);
  Outcome outcome() const { return outcome_; }

 private:
  Descriptor file_;
  Outcome outcome_;
};

}  // namespace mipgrad::platform
