#pragma once

#include <windows.h>

#include <filesystem>
#include <system_error>
#include <vector>

#include "platform/files.h"

namespace mipgrad::platform {

/// In the words of <cerrno> where it has them, so that messages are the same on every system.
inline std::error_code last_error() {
  const std::error_condition cause =
      std::system_category().default_error_condition(static_cast<int>(::GetLastError()));
  return {cause.value(), cause.category()};
}

inline HANDLE handle_of(const Descriptor& file) { return LongToHandle(file.get()); }

/// Others may read, write, rename and remove it meanwhile, as on Linux.
inline int open_file(const std::filesystem::path& path, DWORD access, DWORD creation,
                     DWORD flags = FILE_ATTRIBUTE_NORMAL) {
  constexpr DWORD kShared = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
  return HandleToLong(
      ::CreateFileW(path.c_str(), access, kShared, nullptr, creation, flags, nullptr));
}

/// Of a file or a folder, only to ask about it.
inline int open_entry(const std::filesystem::path& path) {
  return open_file(path, 0, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS);
}

/// The bytes of a security descriptor.
using Security = std::vector<std::byte>;
/// Empty if there is no such file, or its file system keeps none.
Security security_of(const std::filesystem::path& path, SECURITY_INFORMATION parts);

/// `prefix` and six more letters.
std::filesystem::path random_name(const std::filesystem::path& prefix);

}  // namespace mipgrad::platform
