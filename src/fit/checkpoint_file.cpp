#include "checkpoint_file.h"

#include <mipgrad/fit/optimizer.h>
#include <zlib.h>

#include <array>
#include <bit>

namespace mipgrad::fit {
namespace {

static_assert(std::endian::native == std::endian::little, "checkpoints are little-endian");

constexpr std::array kSignature{'M', 'I', 'P', 'G', 'R', 'A', 'D', 'C'};
constexpr std::uint32_t kVersion = 1;
constexpr std::int64_t kCrcBytes = 4;
/// The CRC-32 of any bytes that are followed by their own.
constexpr std::uint32_t kCrcOfCheckedFile = 0x2144DF1C;

/// Returns false if the file ends first.
bool read_all(platform::InputFile& file, std::span<char> bytes) {
  for (std::size_t count = 1; count > 0 && !bytes.empty(); bytes = bytes.subspan(count))
    count = file.read(bytes);
  return bytes.empty();
}

bool skip_signature(platform::InputFile& file) {
  std::array<char, 8> signature{};
  return read_all(file, signature) && signature == kSignature;
}

}  // namespace

bool is_checkpoint(const std::filesystem::path& path) {
  std::error_code absent;
  if (!std::filesystem::is_regular_file(path, absent)) return false;
  try {
    platform::InputFile file(path);
    return skip_signature(file);
  } catch (const Error&) {
    return false;
  }
}

std::uint32_t crc_of(std::span<const std::byte> bytes, std::uint32_t so_far) {
  // zlib takes a null pointer for a request to start again.
  if (bytes.empty()) return so_far;
  return ::crc32_z(so_far, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

std::uint32_t crc_of_file(const std::filesystem::path& path) {
  platform::InputFile file(path);
  std::vector<char> piece(1 << 16);
  std::uint32_t crc = 0;
  while (const std::size_t count = file.read(piece))
    crc = crc_of(std::as_bytes(std::span(piece).first(count)), crc);
  return crc;
}

CheckpointWriter::CheckpointWriter(const scene::ByteSink& sink) : sink_(sink) {
  values(kSignature, kVersion);
}

void CheckpointWriter::bytes(std::span<const std::byte> data) {
  crc_ = crc_of(data, crc_);
  sink_({reinterpret_cast<const char*>(data.data()), data.size()});
}

void CheckpointWriter::finish() { values(std::uint32_t{crc_}); }

CheckpointReader::CheckpointReader(std::filesystem::path path)
    : path_(std::move(path)), file_(path_) {
  if (!skip_signature(file_)) fail("is not a mipgrad checkpoint");

  std::uint32_t version = 0;
  left_ = static_cast<std::int64_t>(file_.size()) - std::ssize(kSignature) - kCrcBytes;
  value(version);
  if (version > kVersion) {
    fail("is a checkpoint of version " + std::to_string(version) + ", which needs a newer mipgrad");
  }
  require(version == kVersion && crc_of_file(path_) == kCrcOfCheckedFile);
}

void CheckpointReader::bytes(std::span<std::byte> data) {
  require_bytes(std::ssize(data));
  require(read_all(file_, {reinterpret_cast<char*>(data.data()), data.size()}));
  left_ -= std::ssize(data);
}

void CheckpointReader::value(bool& flag) {
  std::uint8_t byte = 0;
  value(byte);
  require(byte <= 1);
  flag = byte != 0;
}

void CheckpointReader::require(bool condition) const {
  if (!condition) fail("the checkpoint is damaged or cut short");
}

void CheckpointReader::fail(const std::string& reason) const {
  throw Error(path_.string() + ": " + reason);
}

}  // namespace mipgrad::fit
