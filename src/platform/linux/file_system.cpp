#include "platform/file_system.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>

#include "last_error.h"
#include "platform/files.h"

namespace mipgrad::platform {

namespace fs = std::filesystem;
using Status = struct stat;

std::optional<FileId> id_of(const fs::path& path) {
  Status status{};
  if (::stat(path.c_str(), &status) != 0) return std::nullopt;
  return FileId{status.st_dev, status.st_ino};
}

fs::path path_from_text(std::string_view text) { return text; }

std::optional<fs::path> link_target(const fs::path& path) {
  std::error_code no_link;
  fs::path target = fs::read_symlink(path, no_link);
  return no_link ? std::nullopt : std::optional(std::move(target));
}

fs::path real_path(const fs::path& path) {
  std::error_code absent;
  return fs::canonical(path, absent);
}

bool have_same_owner(const fs::path& a, const fs::path& b) {
  Status first{}, second{};
  return ::lstat(a.c_str(), &first) == 0 && ::lstat(b.c_str(), &second) == 0 &&
         first.st_uid == second.st_uid;
}

std::error_code write_refusal(const fs::path& path) {
  return ::access(path.c_str(), W_OK) == 0 ? std::error_code() : last_error();
}

std::uint64_t file_size_limit() {
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  ::getrlimit(RLIMIT_FSIZE, &limit);
  return limit.rlim_cur;
}

fs::path make_private_folder(const fs::path& prefix, std::error_code& error) {
  std::string name = prefix.native() + "XXXXXX";
  error = ::mkdtemp(name.data()) != nullptr ? std::error_code() : last_error();
  return name;
}

std::error_code replace_file(const fs::path& from, const fs::path& to) {
  std::error_code error;
  fs::rename(from, to, error);
  return error;
}

void sync_folder(const fs::path& folder) {
  const Descriptor file(::open(folder.c_str(), O_RDONLY | O_CLOEXEC));
  if (file.is_open()) ::fsync(file.get());
}

std::string lock_domain(const fs::path& folder) {
  utsname machine{};
  ::uname(&machine);
  std::string boot;
  std::ifstream("/proc/sys/kernel/random/boot_id") >> boot;
  return machine.nodename + (" " + boot + " ") +
         std::to_string(id_of(folder).value_or(FileId{}).device);
}

std::vector<fs::path> temporary_folders() {
  std::vector<fs::path> folders{"/var/tmp", "/tmp", "/dev/shm"};
  if (const char* chosen = std::getenv("TMPDIR"); chosen != nullptr && *chosen != '\0')
    folders.insert(folders.begin(), chosen);
  return folders;
}

}  // namespace mipgrad::platform
