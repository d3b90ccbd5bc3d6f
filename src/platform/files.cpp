#include "platform/files.h"

#include <mipgrad/error.h>

#include <algorithm>

namespace mipgrad::platform {

void throw_file_error(const std::filesystem::path& file, std::string_view cause) {
  std::string message = (file.string() + ": ").append(cause);
  std::ranges::replace_if(
      message, [](unsigned char c) { return c < ' '; }, ' ');
  throw Error(message);
}

void throw_file_error(const std::filesystem::path& file, std::string_view action,
                      std::error_code cause) {
  throw_file_error(file, "cannot " + std::string(action) + ": " + cause.message());
}

void OutputFile::append(std::string_view piece) {
  constexpr std::size_t kMostPending = 1 << 16;
  if (pending_.size() + piece.size() > kMostPending) {
    write(pending_);
    pending_.clear();
  }
  if (piece.size() > kMostPending) return write(piece);
  pending_ += piece;
}

}  // namespace mipgrad::platform
