#include "photos/photo_store.h"

#include <atomic>

#include "photos/array_channels.h"
#include "runtime/parallel.h"

namespace mipgrad::fit {
namespace {

bool is_jpeg(const scene::Photo& photo) {
  const std::string extension = photo.path.extension().string();
  return extension.starts_with(".j") || extension.starts_with(".J");
}

}  // namespace

MemoryUse PhotoStore::memory(const FitSize& size, bool is_cuda) {
  const std::int64_t staging = 12 * size.photo_pixels;  // A wide pixel, and its coarser levels.
  return {staging, is_cuda ? staging : 0};
}

std::int64_t PhotoStore::decoding_bytes(const scene::Photo& photo) {
  // A progressive JPEG; a float image with alpha.
  return std::int64_t{photo.lens.width} * photo.lens.height *
         ((is_jpeg(photo) ? 16 : 38) + 4 * photo.extra_channels);
}

PhotoStore::PhotoStore(const Context& context, const scene::Capture& capture,
                       std::span<const int> own, const Exchange& exchange, PhotoBudget& budget,
                       int coarsest, int group, const ArrayChannels* arrays)
    : context_(context),
      capture_(capture),
      arrays_(arrays),
      group_(group),
      decoders_(budget.decoders),
      whites_(capture.photos.size()),
      caches_(coarsest + 1),
      kept_(coarsest + 1, std::vector<Kept>(capture.photos.size())) {
  // A coarser level saves as much decoding in less room.
  for (int level = coarsest; level > 0; --level) {
    std::int64_t bytes = 0;
    for (const int i : own) {
      const int pixels = PhotoLevel(capture, i, level).patches.grid.padded_pixels();
      if (!capture.photos[i].held_out) bytes += Cache::room_for(sizeof(WidePixel) * pixels);
    }
    caches_[level] =
        std::make_unique<Cache>(context, budget.for_pixels.take(bytes), budget.scratch);
  }
  if (arrays) {  // They are on the device already, so their full size is not kept twice.
    caches_[0] = std::make_unique<Cache>(context, Budget());
    std::ranges::fill(whites_, 1);
    return;
  }
  caches_[0] = std::make_unique<Cache>(context, budget.for_pixels, budget.scratch);
  load_all(own);
  budget.for_pixels = caches_[0]->take_rest();

  exchange.sum(whites_);
  std::vector<float> fitted;
  for (std::size_t i = 0; i < whites_.size(); ++i) {
    if (!capture.photos[i].held_out) fitted.push_back(whites_[i]);
  }
  std::ranges::sort(fitted);
  white_ = fitted[fitted.size() / 2];
}

void PhotoStore::load_all(std::span<const int> own) {
  std::atomic<std::size_t> next = 0;
  const auto load = [&](int index) {
    const scene::Photo& photo = capture_.photos[index];
    if (photo.held_out) {
      if (!scene::is_missing(photo)) scene::load_photo(photo);  // Otherwise the score says so.
      return;
    }
    HostImage image = load_image(photo, group_);
    whites_[index] = image.white;
    for (int level = 0; level < std::ssize(kept_); ++level) {
      if (level > 0 && PhotoLevel(capture_, index, level).number == level) image = halved(image);
      kept_[level][index].is_wide = image.is_wide;
      caches_[level]->offer(kept_[level][index].slot, image.bytes);
    }
  };
  parallel_ranges(context_, decoders_, 1, [&](std::int64_t, std::int64_t) {
    try {
      for (std::size_t k = next++; k < own.size(); k = next++) load(own[k]);
    } catch (...) {
      next = own.size();
      throw;
    }
  });
}

HostImage PhotoStore::decode(int photo, int level) const {
  HostImage image = load_image(capture_.photos[photo], group_);
  for (int k = PhotoLevel(capture_, photo, level).number; k > 0; --k) image = halved(image);
  return image;
}

PhotoImage PhotoStore::image(std::span<const int> coming, int level) {
  const int photo = coming[0];
  Kept& kept = kept_[level][photo];
  if (const std::byte* pixels = caches_[level]->find(kept.slot))
    return {pixels, kept.is_wide, whites_[photo] / white_};
  if (arrays_) {
    const PhotoLevel own(capture_, photo, level);
    kept.is_wide = true;
    const auto convert = [&](std::byte* made) {
      arrays_->make_pixels(photo, own.number, reinterpret_cast<WidePixel*>(made));
    };
    const std::int64_t bytes = own.patches.grid.padded_pixels() * sizeof(WidePixel);
    return {caches_[level]->make(kept.slot, bytes, convert), true};
  }
  if (!decoded_.contains({photo, level})) {
    decoded_.clear();
    std::vector<int> batch;
    for (std::size_t k = 0; k < coming.size() && std::ssize(batch) < decoders_; ++k) {
      if (!kept_[level][coming[k]].slot.is_kept()) batch.push_back(coming[k]);
    }
    std::vector<HostImage> images(batch.size());
    parallel_ranges(context_, std::ssize(batch), 1, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t k = begin; k < end; ++k) images[k] = decode(batch[k], level);
    });
    for (std::size_t k = 0; k < batch.size(); ++k)
      decoded_[{batch[k], level}] = std::move(images[k]);
  }
  const HostImage image = std::move(decoded_.extract({photo, level}).mapped());
  kept.is_wide = image.is_wide;
  whites_[photo] = image.white;
  return {caches_[level]->make(kept.slot, image.bytes), kept.is_wide, image.white / white_};
}

void PhotoStore::release_above(int level) {
  for (std::size_t k = level + 1; k < kept_.size(); ++k) {
    for (Kept& kept : kept_[k]) caches_[k]->release(kept.slot);
  }
}

}  // namespace mipgrad::fit
