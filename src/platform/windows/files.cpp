#include "platform/files.h"

#include <algorithm>

#include "handles.h"

namespace mipgrad::platform {
namespace {

namespace fs = std::filesystem;

/// One call takes a count of 32 bits.
DWORD portion(std::size_t bytes) {
  return static_cast<DWORD>(std::min<std::size_t>(bytes, 1 << 30));
}

OVERLAPPED at(std::int64_t offset) {
  OVERLAPPED place{};
  place.Offset = static_cast<DWORD>(offset);
  place.OffsetHigh = static_cast<DWORD>(offset >> 32);
  return place;
}

std::size_t size_for_reading(const Descriptor& file, const fs::path& path) {
  if (!file.is_open()) {
    std::error_code cause = last_error(), unknown;
    if (fs::is_directory(path, unknown)) cause = std::make_error_code(std::errc::is_a_directory);
    throw_file_error(path, "read", cause);
  }
  LARGE_INTEGER size{};
  ::GetFileSizeEx(handle_of(file), &size);
  return size.QuadPart;
}

FileLock::Outcome try_lock(const Descriptor& file, const fs::path& path) {
  using enum FileLock::Outcome;
  OVERLAPPED start = at(0);
  if (!file.is_open() ||
      !::LockFileEx(handle_of(file), LOCKFILE_EXCLUSIVE_LOCK | LOCKFILE_FAIL_IMMEDIATELY, 0, 1, 0,
                    &start)) {
    const DWORD cause = ::GetLastError();
    return cause == ERROR_LOCK_VIOLATION || cause == ERROR_PATH_NOT_FOUND ? lost : unavailable;
  }
  return Descriptor(open_entry(path)).is_open() ? held : lost;
}

}  // namespace

Descriptor::~Descriptor() {
  if (is_open()) ::CloseHandle(handle_of(*this));
}

InputFile::InputFile(fs::path path)
    : path_(std::move(path)),
      file_(open_file(path_, GENERIC_READ, OPEN_EXISTING)),
      size_(size_for_reading(file_, path_)) {}

std::size_t InputFile::read(std::span<char> bytes) {
  DWORD count = 0;
  if (!::ReadFile(handle_of(file_), bytes.data(), portion(bytes.size()), &count, nullptr) &&
      ::GetLastError() != ERROR_BROKEN_PIPE) {
    throw_file_error(path_, "read", last_error());
  }
  return count;
}

MappedFile::MappedFile(const fs::path& path) {
  if (std::error_code unknown; fs::exists(path, unknown) && !fs::is_regular_file(path, unknown))
    throw_file_error(path, "cannot read: it is not an ordinary file");
  const Descriptor file(open_file(path, GENERIC_READ, OPEN_EXISTING));
  const std::size_t size = size_for_reading(file, path);
  if (size == 0) return;
  const HANDLE mapping =
      ::CreateFileMappingW(handle_of(file), nullptr, PAGE_READONLY, 0, 0, nullptr);
  if (mapping == nullptr) throw_file_error(path, "read", last_error());
  const Descriptor owner(HandleToLong(mapping));  // The view keeps the mapping.
  const void* const start = ::MapViewOfFile(mapping, FILE_MAP_READ, 0, 0, 0);
  if (start == nullptr) throw_file_error(path, "read", last_error());
  contents_ = std::string_view(static_cast<const char*>(start), size);
}

MappedFile::~MappedFile() {
  if (!contents_.empty()) ::UnmapViewOfFile(contents_.data());
}

OutputFile::OutputFile(const fs::path& path, fs::path target)
    : target_(std::move(target)), file_(open_file(path, GENERIC_WRITE | WRITE_DAC, CREATE_NEW)) {
  if (!file_.is_open()) throw_file_error(target_, "write", last_error());
  const Security old = security_of(target_, DACL_SECURITY_INFORMATION);
  if (old.empty() || !fs::is_regular_file(target_)) return;
  ::SetKernelObjectSecurity(handle_of(file_), DACL_SECURITY_INFORMATION,
                            const_cast<std::byte*>(old.data()));
}

void OutputFile::finish() {
  write(pending_);
  if (!::FlushFileBuffers(handle_of(file_))) throw_file_error(target_, "write", last_error());
}

void OutputFile::write(std::string_view bytes) {
  for (DWORD count = 0; !bytes.empty(); bytes.remove_prefix(count)) {
    if (!::WriteFile(handle_of(file_), bytes.data(), portion(bytes.size()), &count, nullptr))
      throw_file_error(target_, "write", last_error());
  }
}

NamelessFile::NamelessFile(fs::path folder)
    : folder_(std::move(folder)),
      file_(open_file(random_name(folder_ / ".mipgrad-scratch-"), GENERIC_READ | GENERIC_WRITE,
                      CREATE_NEW, FILE_ATTRIBUTE_HIDDEN | FILE_FLAG_DELETE_ON_CLOSE)) {}

bool NamelessFile::write(std::int64_t offset, std::span<const std::byte> bytes) const {
  for (DWORD count = 0; !bytes.empty(); bytes = bytes.subspan(count), offset += count) {
    OVERLAPPED place = at(offset);
    if (!::WriteFile(handle_of(file_), bytes.data(), portion(bytes.size()), &count, &place))
      return false;
  }
  return true;
}

void NamelessFile::read(std::int64_t offset, std::span<std::byte> bytes) const {
  for (DWORD count = 0; !bytes.empty(); bytes = bytes.subspan(count), offset += count) {
    OVERLAPPED place = at(offset);
    if (!::ReadFile(handle_of(file_), bytes.data(), portion(bytes.size()), &count, &place) ||
        count == 0)
      throw_file_error(folder_, "read the scratch file", last_error());
  }
}

FileLock::FileLock(const fs::path& path)
    : file_(
          open_file(path, GENERIC_READ | GENERIC_WRITE, OPEN_ALWAYS, FILE_FLAG_OPEN_REPARSE_POINT)),
      outcome_(try_lock(file_, path)) {}

}  // namespace mipgrad::platform
