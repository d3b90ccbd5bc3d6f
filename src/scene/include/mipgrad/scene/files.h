#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace mipgrad::scene {

std::string read_file(const std::filesystem::path& path);

/// Throws Error unless `path` could be created or replaced now. Leaves nothing behind.
void check_writable(const std::filesystem::path& path);

/// Files that appear together. Until commit(), and if it fails, every target stays as it was.
class StagedFiles {
 public:
  StagedFiles() = default;
  StagedFiles(const StagedFiles&) = delete;
  StagedFiles& operator=(const StagedFiles&) = delete;
  ~StagedFiles();

  /// Writes `contents` to a hidden file beside `path`, whose folder must exist.
  void add(const std::filesystem::path& path, std::string_view contents);
  /// Renames the files into place, in the order in which they were added.
  void commit();

 private:
  struct File {
    std::filesystem::path staged, target;
  };
  std::vector<File> files_;
};

/// Replaces one file atomically.
void write_file(const std::filesystem::path& path, std::string_view contents);

}  // namespace mipgrad::scene
