#include "views.h"

#include <algorithm>
#include <atomic>

#include "comparison.h"
#include "runtime/parallel.h"

namespace mipgrad::fit {
namespace {

/// More threads than this trace a strip as quickly as a disk reads its samples.
constexpr int kThreadsThatOutrunADisk = 8;

}  // namespace

Views::Views(const Context& context, const scene::Mesh& mesh, const scene::Capture& capture,
             const std::vector<FittedPhoto>& photos, const FitOptions& options,
             const MemoryPlan& plan, std::span<const int> own)
    : context_(context),
      capture_(capture),
      photos_(photos),
      options_(options),
      decoders_(plan.decoders),
      tracer_(context, mesh, plan.for_lenses, options.scratch),
      collector_(context),
      to_linear_(context, scene::srgb8_to_linear_table()),
      kept_(photos.size()),
      targets_(context, plan.for_photos, options.scratch) {
  triangle_seen.resize_cleared(context, mesh.triangle_count());
  for (std::size_t i = 0; i < photos.size(); ++i) {
    for (const Strip& strip : strips_of(context, photos[i].patches))
      kept_[i].strips.push_back({strip});
  }
  // Room goes first to what saves the most time for its size: photos, weights, and then samples.
  load_targets(own);
  Room rest = targets_.take_rest();
  // A GPU makes both again more quickly than it could upload them.
  if (context.is_cuda()) rest.host = rest.disk = 0;
  std::int64_t weight_bytes = 0;
  for (const int i : own)
    weight_bytes += photos[i].enabled * sizeof(PixelWeight) * photos[i].fit.grid.padded_pixels();
  weights_.emplace(context, rest.take(weight_bytes * 17 / 16), options.scratch);
  if (context.threads() > kThreadsThatOutrunADisk) rest.disk = 0;
  samples_.emplace(context, rest, options.scratch);
}

void Views::load_targets(std::span<const int> own) {
  std::atomic<std::size_t> next = 0;
  parallel_ranges(context_, decoders_, 1, [&](std::int64_t, std::int64_t) {
    for (std::size_t k = next++; k < own.size(); k = next++) {
      const scene::Photo& photo = capture_.photos[own[k]];
      if (photo.held_out && scene::is_missing(photo)) continue;  // The score says so.
      try {
        const HostTarget target = load_target(photo);
        kept_[own[k]].wide = target.wide;
        if (photos_[own[k]].enabled) targets_.offer(kept_[own[k]].target, target.bytes);
      } catch (...) {
        next = own.size();
        throw;
      }
    }
  });
}

bool Views::needs_decoding(int photo) const {
  const auto is_kept = [](const KeptStrip& strip) { return strip.samples.is_kept(); };
  return !kept_[photo].target.is_kept() && !std::ranges::all_of(kept_[photo].strips, is_kept);
}

Target Views::target_of(std::span<const int> coming) {
  KeptPhoto& kept = kept_[coming[0]];
  if (const std::byte* pixels = targets_.find(kept.target))
    return {pixels, kept.wide, to_linear_.data()};
  if (!decoded_.contains(coming[0])) {
    decoded_.clear();
    std::vector<int> batch;
    for (std::size_t k = 0; k < coming.size() && std::ssize(batch) < decoders_; ++k) {
      if (needs_decoding(coming[k])) batch.push_back(coming[k]);
    }
    std::vector<HostTarget> targets(batch.size());
    parallel_ranges(context_, std::ssize(batch), 1, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t k = begin; k < end; ++k)
        targets[k] = load_target(capture_.photos[batch[k]]);
    });
    for (std::size_t k = 0; k < batch.size(); ++k) decoded_[batch[k]] = std::move(targets[k]);
  }
  const HostTarget target = std::move(decoded_.extract(coming[0]).mapped());
  kept.wide = target.wide;
  return {targets_.make(kept.target, target.bytes), kept.wide, to_linear_.data()};
}

const std::byte* Views::collect(int index, KeptStrip& kept, const Target& target) {
  const FittedPhoto& photo = photos_[index];
  const PhotoFit& traced = photo.traced;
  const TracedImage image =
      tracer_.trace(traced.camera(), kept.strip, traced.warp_pixels > 0 ? &traced.warp : nullptr);
  // Looking at a photo that isn't fitted must not count as having seen its triangles.
  DeviceArray<std::uint8_t> ignored;
  std::uint8_t* const seen =
      photo.enabled ? triangle_seen.data() : ignored.resize_cleared(context_, triangle_seen.size());
  confidence_.rate(context_, image, target, traced.given.lens, options_.photo_model, seen);
  kept.counts = collector_.count(image, target);
  return samples_->make(
      kept.samples, PixelSamples(kept.counts, nullptr).bytes, [&](std::byte* block) {
        collector_.fill(image, target, std::sqrt(traced.blur2), PixelSamples(kept.counts, block));
      });
}

bool Views::visit(std::span<const int> photos, const std::function<void(const Visit&)>& body) {
  for (std::size_t k = 0; k < photos.size(); ++k) {
    Target target;
    bool is_first = true;
    for (KeptStrip& kept : kept_[photos[k]].strips) {
      if (options_.interrupted && options_.interrupted()) return false;
      const std::byte* block = samples_->find(kept.samples);
      if (block == nullptr) {
        if (target.pixels == nullptr) target = target_of(photos.subspan(k));
        block = collect(photos[k], kept, target);
      }
      if (kept.counts.tiles == 0) continue;
      body({photos[k], kept.strip, std::exchange(is_first, false), PixelSamples(kept.counts, block),
            kept.weights});
    }
  }
  return true;
}

void Views::forget_samples(int photo) {
  for (KeptStrip& kept : kept_[photo].strips) kept.samples.forget();
}

void Views::forget_weights() {
  for (KeptPhoto& photo : kept_) {
    for (KeptStrip& kept : photo.strips) kept.weights.forget();
  }
}

}  // namespace mipgrad::fit
