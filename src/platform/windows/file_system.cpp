#include "platform/file_system.h"

#include <chrono>
#include <random>

#include "handles.h"

namespace mipgrad::platform {

namespace fs = std::filesystem;

Security security_of(const fs::path& path, SECURITY_INFORMATION parts) {
  DWORD size = 0;
  ::GetFileSecurityW(path.c_str(), parts, nullptr, 0, &size);
  Security bytes(size);
  return ::GetFileSecurityW(path.c_str(), parts, bytes.data(), size, &size) ? bytes : Security();
}

fs::path random_name(const fs::path& prefix) {
  std::random_device random;
  fs::path name = prefix;
  for (int i = 0; i < 6; ++i) name += static_cast<char>('a' + random() % 26);
  return name;
}

std::optional<FileId> id_of(const fs::path& path) {
  const Descriptor file(open_entry(path));
  BY_HANDLE_FILE_INFORMATION about{};
  if (!file.is_open() || !::GetFileInformationByHandle(handle_of(file), &about))
    return std::nullopt;
  return FileId{about.dwVolumeSerialNumber,
                std::uint64_t{about.nFileIndexHigh} << 32 | about.nFileIndexLow};
}

fs::path path_from_text(std::string_view text) {
  const int size = static_cast<int>(text.size());
  std::wstring wide(text.size(), L'\0');
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): its size follows.
  wide.resize(::MultiByteToWideChar(CP_UTF8, 0, text.data(), size, wide.data(), size));
  return wide;
}

std::optional<fs::path> link_target(const fs::path& path) {
  WIN32_FIND_DATAW entry{};
  const HANDLE search = ::FindFirstFileW(path.c_str(), &entry);
  if (search == INVALID_HANDLE_VALUE) return std::nullopt;
  ::FindClose(search);
  // Files that are kept in a cloud are reparse points too.
  if ((entry.dwFileAttributes & FILE_ATTRIBUTE_REPARSE_POINT) == 0 ||
      !IsReparseTagNameSurrogate(entry.dwReserved0))
    return std::nullopt;
  fs::path target = real_path(path);
  return target.empty() ? std::nullopt : std::optional(std::move(target));
}

fs::path real_path(const fs::path& path) {
  const Descriptor file(open_entry(path));
  if (!file.is_open()) return {};
  std::wstring name(::GetFinalPathNameByHandleW(handle_of(file), nullptr, 0, 0), L'\0');
  name.resize(::GetFinalPathNameByHandleW(handle_of(file), name.data(),
                                          static_cast<DWORD>(name.size()), 0));
  constexpr std::wstring_view kVerbatim = LR"(\\?\)", kShare = LR"(\\?\UNC\)";
  if (name.starts_with(kShare)) return LR"(\\)" + name.substr(kShare.size());
  return name.starts_with(kVerbatim) ? name.substr(kVerbatim.size()) : name;
}

bool have_same_owner(const fs::path& a, const fs::path& b) {
  return id_of(a) && id_of(b) &&
         security_of(a, OWNER_SECURITY_INFORMATION) == security_of(b, OWNER_SECURITY_INFORMATION);
}

std::error_code write_refusal(const fs::path& path) {
  const Descriptor file(open_file(path, GENERIC_WRITE, OPEN_EXISTING));
  return file.is_open() ? std::error_code() : last_error();
}

std::uint64_t file_size_limit() { return UINT64_MAX; }

// It inherits its parent's rights, as the files that leave it must. Temporary folders are a user's
// own.
fs::path make_private_folder(const fs::path& prefix, std::error_code& error) {
  for (;;) {
    fs::path name = random_name(prefix);
    error = ::CreateDirectoryW(name.c_str(), nullptr) ? std::error_code() : last_error();
    if (error != std::errc::file_exists) return name;
  }
}

// A file can't be replaced while it is open, and virus scanners open new files for a moment.
std::error_code replace_file(const fs::path& from, const fs::path& to) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(5);
  while (!::MoveFileExW(from.c_str(), to.c_str(), MOVEFILE_REPLACE_EXISTING)) {
    const std::error_code error = last_error();
    if (std::error_code unknown; fs::is_directory(to, unknown))
      return std::make_error_code(std::errc::is_a_directory);
    if (error != std::errc::permission_denied || std::chrono::steady_clock::now() > deadline)
      return error;
    ::Sleep(1);
  }
  return {};
}

void sync_folder(const fs::path& folder) {
  const Descriptor file(
      open_file(folder, GENERIC_WRITE, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS));
  if (file.is_open()) ::FlushFileBuffers(handle_of(file));
}

std::string lock_domain(const fs::path& folder) {
  char machine[MAX_COMPUTERNAME_LENGTH + 1] = {};
  DWORD size = sizeof machine;
  ::GetComputerNameA(machine, &size);
  return std::to_string(id_of(folder).value_or(FileId{}).device).append(" ").append(machine);
}

std::vector<fs::path> temporary_folders() {
  std::error_code none;
  const fs::path folder = fs::temp_directory_path(none);
  return none ? std::vector<fs::path>() : std::vector{folder};
}

}  // namespace mipgrad::platform
