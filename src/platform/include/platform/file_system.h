// What <filesystem> can't ask or do, or not on every system.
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

/// A path from a file's text. Where names are Unicode, bytes that aren't UTF-8 match no file.
std::filesystem::path path_from_text(std::string_view text);

/// Where a link leads, which may be relative to its folder. Nothing if it is no link.
std::optional<std::filesystem::path> link_target(const std::filesystem::path& path);

/// The whole path, through all links. Empty if there is no such file.
std::filesystem::path real_path(const std::filesystem::path& path);

/// Whether both exist and belong to one user.
bool have_same_owner(const std::filesystem::path& a, const std::filesystem::path& b);

/// Why this user may not write to an existing file. No error if they may.
std::error_code write_refusal(const std::filesystem::path& path);

/// The most bytes that this process may write to one file.
std::uint64_t file_size_limit();

/// Creates a folder named `prefix` and six more letters. On Linux only this user may enter it.
std::filesystem::path make_private_folder(const std::filesystem::path& prefix,
                                          std::error_code& error);

/// Renames a file, over another if need be.
std::error_code replace_file(const std::filesystem::path& from, const std::filesystem::path& to);

/// Makes the folder's renames outlast a power cut, on the file systems that can.
void sync_folder(const std::filesystem::path& folder);

/// The same for processes that are sure to see each other's locks in `folder`: those that reach it
/// through one mount, on one machine, since it last started.
std::string lock_domain(const std::filesystem::path& folder);

/// Where anybody may write, the most lasting place first. They are often on different disks.
std::vector<std::filesystem::path> temporary_folders();

}  // namespace mipgrad::platform
