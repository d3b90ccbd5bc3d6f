#include "cache.h"

#include <mipgrad/error.h>

#include <cstring>

namespace mipgrad::fit {
namespace {

constexpr Room::Place kPlaces[] = {&Room::device, &Room::host, &Room::disk};

}  // namespace

Room Room::take(std::int64_t bytes) {
  Room part;
  for (const auto place : kPlaces) {
    part.*place = std::min(this->*place, bytes);
    this->*place -= part.*place;
    bytes -= part.*place;
  }
  return part;
}

void Cache::find_room(Slot& slot, std::int64_t bytes) {
  const std::lock_guard lock(room_mutex_);
  slot.forget();
  if (slot.place_ == nullptr || bytes > slot.capacity_) {
    if (slot.memory_) room_.*slot.place_ += slot.capacity_;
    slot = {};
    // Samples grow or shrink a little each time that their photo moves.
    slot.capacity_ = bytes + bytes / 32 + 64;
    for (const auto place : kPlaces) {
      if (room_.*place < slot.capacity_) continue;
      try {
        if (place == &Room::device) slot.memory_ = context_.allocate(slot.capacity_);
      } catch (const OutOfDeviceMemory&) {
        room_.device = 0;  // Another program has taken what was free.
        continue;
      }
      if (place == &Room::host) slot.memory_ = Context::cpu(1).allocate(slot.capacity_);
      if (place == &Room::disk) slot.offset_ = std::exchange(file_end_, file_end_ + slot.capacity_);
      room_.*place -= slot.capacity_;
      slot.place_ = place;
      break;
    }
  }
  slot.bytes_ = bytes;
}

std::byte* Cache::begin(Slot& slot, std::int64_t bytes) {
  find_room(slot, bytes);
  if (slot.place_ == &Room::device) return static_cast<std::byte*>(slot.memory_.get());
  staged_ticket_ = 0;
  return staging_.resize(context_, bytes + 1);
}

void Cache::finish(Slot& slot) {
  slot.kept_ = slot.place_ != nullptr;
  if (slot.place_ == &Room::device) return;
  slot.ticket_ = staged_ticket_ = ++tickets_;
  if (slot.place_ == &Room::host)
    context_.download(slot.memory_.get(), staging_.data(), slot.bytes_);
  if (slot.place_ != &Room::disk) return;
  if (context_.is_cuda()) host_staging_ = staging_.download(context_);
  const std::byte* const host = context_.is_cuda() ? host_staging_.data() : staging_.data();
  slot.kept_ = file_.write(slot.offset_, {host, host + slot.bytes_});
}

const std::byte* Cache::make(Slot& slot, std::span<const std::byte> host) {
  return make(slot, std::ssize(host),
              [&](std::byte* memory) { context_.upload(memory, host.data(), host.size()); });
}

void Cache::offer(Slot& slot, std::span<const std::byte> host) {
  find_room(slot, std::ssize(host));
  if (slot.place_ == &Room::device) context_.upload(slot.memory_.get(), host.data(), host.size());
  if (slot.place_ == &Room::host) std::memcpy(slot.memory_.get(), host.data(), host.size());
  slot.kept_ = slot.place_ == &Room::disk ? file_.write(slot.offset_, host) : bool(slot.memory_);
}

const std::byte* Cache::find(Slot& slot) {
  if (slot.ticket_ != 0 && slot.ticket_ == staged_ticket_) return staging_.data();
  if (!slot.kept_) return nullptr;
  if (slot.place_ == &Room::device) return static_cast<std::byte*>(slot.memory_.get());
  staged_ticket_ = 0;
  std::byte* const memory = staging_.resize(context_, slot.bytes_ + 1);
  if (slot.place_ == &Room::host) {
    context_.upload(memory, slot.memory_.get(), slot.bytes_);
  } else if (context_.is_cuda()) {
    host_staging_.resize(slot.bytes_);
    file_.read(context_, slot.offset_, host_staging_);
    context_.upload(memory, host_staging_.data(), slot.bytes_);
  } else {
    file_.read(context_, slot.offset_, {memory, memory + slot.bytes_});
  }
  slot.ticket_ = staged_ticket_ = ++tickets_;
  return memory;
}

}  // namespace mipgrad::fit
