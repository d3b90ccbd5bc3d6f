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

[[noreturn]] void fail_to_read(const std::filesystem::path& path) {
  throw Error(path.string() + ": cannot read: " + std::generic_category().message(errno));
}

bool skip_signature(std::ifstream& file) {
  std::array<char, 8> signature{};
  return file.read(signature.data(), signature.size()) && signature == kSignature;
}

}  // namespace

bool is_checkpoint(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  return skip_signature(file);
}

std::uint32_t crc_of(std::span<const std::byte> bytes, std::uint32_t so_far) {
  // zlib takes a null pointer for a request to start again.
  if (bytes.empty()) return so_far;
  return ::crc32_z(so_far, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

std::uint32_t crc_of_file(const std::filesystem::path& path, std::int64_t bytes) {
  std::ifstream file(path, std::ios::binary);
  std::vector<char> piece(1 << 16);
  std::uint32_t crc = 0;
  for (; file && bytes > 0; bytes -= file.gcount()) {
    file.read(piece.data(), std::min(bytes, std::ssize(piece)));
    crc = crc_of(std::as_bytes(std::span(piece).first(file.gcount())), crc);
  }
  if (!file && !file.eof()) fail_to_read(path);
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
    : path_(std::move(path)), stream_(path_, std::ios::binary) {
  if (!stream_) fail_to_read(path_);
  if (!skip_signature(stream_)) fail("is not a mipgrad checkpoint");

  std::uint32_t version = 0, crc = 0;
  const std::int64_t checked = std::filesystem::file_size(path_) - sizeof crc;
  left_ = checked - std::ssize(kSignature);
  value(version);
  if (version > kVersion) {
    fail("is a checkpoint of version " + std::to_string(version) + ", which needs a newer mipgrad");
  }
  const auto contents = stream_.tellg();
  stream_.seekg(checked).read(reinterpret_cast<char*>(&crc), sizeof crc).seekg(contents);
  require(version == kVersion && crc == crc_of_file(path_, checked));
}

void CheckpointReader::bytes(std::span<std::byte> data) {
  require_bytes(std::ssize(data));
  if (!stream_.read(reinterpret_cast<char*>(data.data()), std::ssize(data))) fail_to_read(path_);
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
