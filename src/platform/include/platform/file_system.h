// What <filesystem> can't ask or do.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace mipgrad::platform {

/// The same for all names of one file or folder.
struct FileId {
  std::uint64_t device = 0, number = 0;
  auto operator<=>(const FileId&) const = default;
};

/// Follows links. Nothing if there is no such file.
std::optional<FileId> id_of(const std::filesystem::path& path);

/// Whether both exist and belong to one user.
bool have_same_owner(const std::filesystem::path& a, const std::filesystem::path& b);

/// Why this user may not write to an existing file. No error if they may.
std::error_code write_refusal(const std::filesystem::path& path);

/// The most bytes that this process may write to one file.
std::uint64_t file_size_limit();

/// Creates a folder that only this user may enter, named `prefix` and six more letters.
std::filesystem::path make_private_folder(const std::filesystem::path& prefix,
                                          std::error_code& error);

/// Makes the folder's renames outlast a power cut, on the file systems that can.
void sync_folder(const std::filesystem::path& folder);

/// The same for processes that are sure to see each other's locks in `folder`: those that reach it
/// through one mount, on one machine, since it last started.
std::string lock_domain(const std::filesystem::path& folder);

/// Where anybody may write, the most lasting place first. They are often on different disks.
std::vector<std::filesystem::path> temporary_folders();

}  // namespace mipgrad::platform
