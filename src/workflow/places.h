// Tells whether two paths mean one file, however they are spelled and whether it exists or not.
#pragma once

#include <platform/file_system.h>

#include <map>

namespace mipgrad::workflow {

namespace fs = std::filesystem;

/// The deepest folder of the path that exists, and the rest of the path in lower case.
using FolderKey = std::pair<platform::FileId, std::string>;

struct Place {
  FolderKey folder;
  std::string name;
  /// Of the file that is there now, if any.
  std::optional<platform::FileId> id;
};

/// Remembers the folders that it has looked up, since a capture has many files in few of them.
class Places {
 public:
  const FolderKey& folder(const fs::path& path);
  /// Where the name itself is, be it a link or not.
  Place of_name(const fs::path& path);
  /// Where a write to it would go.
  Place of_target(const fs::path& path);

 private:
  std::map<std::string, FolderKey> folders_;
};

std::string lowercase(std::string text);

}  // namespace mipgrad::workflow
