#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace mipgrad::scene {

std::string read_file(const std::filesystem::path& path);

/// `path` and, while that is a link, where it leads. A write goes to the last, which may not exist.
std::vector<std::filesystem::path> follow_links(const std::filesystem::path& path);

/// Throws Error unless `path` could be created or replaced now, by a file of `bytes`. Leaves
/// nothing behind.
void check_writable(const std::filesystem::path& path, std::uint64_t bytes = 0);

/// Takes the pieces of a file, in order.
using ByteSink = std::function<void(std::string_view)>;

class Stage;

/// Files that appear together. Until commit(), and if it fails, every target stays as it was.
///
/// If the process is killed, the next one on that machine to write to the folder removes the files
/// that it staged or, if it was in the middle of commit(), finishes that.
class StagedFiles {
 public:
  StagedFiles();
  StagedFiles(const StagedFiles&) = delete;
  StagedFiles& operator=(const StagedFiles&) = delete;
  ~StagedFiles();

  /// Writes `contents` to a hidden place beside `path`, whose folder must exist.
  void add(const std::filesystem::path& path, std::string_view contents);
  /// The same for a file that `produce` hands over in pieces of any size. If it throws, or a write
  /// fails, the file is left out of the set.
  void stream(const std::filesystem::path& path,
              const std::function<void(const ByteSink&)>& produce);
  /// Renames the files into place, in the order in which they were added, and waits for the disk.
  void commit();

 private:
  Stage& stage_for(const std::filesystem::path& target);

  /// One for each folder.
  std::map<std::filesystem::path, std::unique_ptr<Stage>> stages_;
  std::vector<std::filesystem::path> targets_;
};

/// Replaces one file atomically.
void write_file(const std::filesystem::path& path, std::string_view contents);

}  // namespace mipgrad::scene
