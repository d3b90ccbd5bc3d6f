#include "memory_plan.h"

#include <fmt/core.h>

#include <algorithm>

#include "ray_grid.h"
#include "runtime/cuda_device.h"
#include "runtime/parallel.h"
#include "score.h"

namespace mipgrad::fit {
namespace {

constexpr std::int64_t kMiB = 1 << 20;
constexpr double kGiB = 1 << 30;

// Bytes, a little above what was measured. docs/large-fits.md repeats them.
constexpr std::int64_t kSolverPerTexel = 106, kTracerPerFace = 240, kPerStripPixel = 180;
constexpr std::int64_t kStagingPerPixel = 10;
/// The deterministic backward on a GPU sums in integers of its own.
constexpr std::int64_t kRepeatablePerTexel = 44;
/// The texel map, and the making of the model.
constexpr std::int64_t kHostPerTexel = 34, kHostPerFace = 220;
constexpr std::int64_t kPerPatch = 300, kSharingPerPatch = 80;
/// Before the fit.
constexpr std::int64_t kUnwrapPerFace = 400, kUnwrapPerPage = 8 * kMiB;
/// After it, the model is written and scored, on small photos drawn at twice the size.
constexpr std::int64_t kWritingPerTexel = 42, kRendererPerTexel = 34, kScorePerPixel = 36;
constexpr std::int64_t kPerDrawnPixel = 150;
/// Code, stacks, and on a GPU the driver and the team's library.
constexpr std::int64_t kHostSlack = 24 * kMiB, kDriverOnHost = 300 * kMiB, kGpuSlack = 400 * kMiB;

constexpr double kShareOfAvailable = 0.8, kShareOfDisk = 0.5;

std::int64_t decoding_per_pixel(const scene::Photo& photo) {
  const std::string extension = photo.path.extension();
  const bool jpeg = extension.starts_with(".j") || extension.starts_with(".J");
  return jpeg ? 14 : 36;  // A progressive JPEG; a float image with alpha.
}

std::int64_t largest_strip(const Context& context, const PatchGrid& patches) {
  int pixels = 0;
  for (const Strip& strip : strips_of(context, patches))
    pixels = std::max(pixels, strip.traced_grid().padded_pixels());
  return pixels;
}

/// Rounded up, with room for what a process holds to differ from run to run.
double quoted(std::int64_t bytes) { return std::ceil((bytes + 4 * kMiB) / kGiB * 100) / 100; }

}  // namespace

PatchGrid patches_of(const scene::Capture& capture, const scene::Photo& photo) {
  return patches_for(grid_of(photo.lens), std::ssize(capture.photos));
}

MemoryPlanner::MemoryPlanner(const Context& context, const scene::Mesh& mesh,
                             const scene::Capture& capture, const FitOptions& options)
    : context_(context),
      options_(options),
      faces_(mesh.triangle_count()),
      unwraps_(options.unwrap || !mesh.has_uvs()) {
  platform::return_freed_memory();
  host_ = platform::host_memory();
  if (context.is_cuda()) {
    gpu_budget_ = cuda::free_bytes(context) /
                  divide_up(options.team.ranks_on_machine, Context::cuda_device_count());
    if (options.gpu_memory > 0) gpu_budget_ = std::min(gpu_budget_, options.gpu_memory);
  }
  std::vector<scene::Lens> lenses;
  for (const scene::Photo& photo : capture.photos) {
    const PatchGrid patches = patches_of(capture, photo);
    const std::int64_t pixels = patches.grid.padded_pixels();
    photo_pixels_ = std::max(photo_pixels_, pixels);
    decoder_bytes_ = std::max(decoder_bytes_, pixels * decoding_per_pixel(photo));
    strip_pixels_ = std::max(strip_pixels_, largest_strip(context, patches));
    if (photo.held_out) {
      const PatchGrid drawn = drawn_patches(photo.lens, Drawing::careful);
      drawn_pixels_ = std::max(drawn_pixels_, largest_strip(context, drawn));
      continue;
    }
    patches_ += patches.count();
    if (std::ranges::count(lenses, photo.lens) > 0) continue;
    lenses.push_back(photo.lens);
    lens_bytes_ += RayTables::bytes_for(patches.grid) * 9 / 8;
  }
}

MemoryPlan MemoryPlanner::plan(int size, int pages) const {
  const bool gpu = context_.is_cuda();
  const std::int64_t texels = std::int64_t{size} * size * pages;
  const std::int64_t on_device =
      texels * (kSolverPerTexel + (gpu && context_.deterministic() ? kRepeatablePerTexel : 0)) +
      faces_ * kTracerPerFace + strip_pixels_ * kPerStripPixel + photo_pixels_ * kStagingPerPixel;
  const std::int64_t drawing =
      texels * kRendererPerTexel + faces_ * kTracerPerFace + drawn_pixels_ * kPerDrawnPixel;
  const std::int64_t least_on_gpu = std::max(on_device, drawing) + kGpuSlack;
  if (gpu && least_on_gpu > gpu_budget_) {
    throw OutOfDeviceMemory(
        fmt::format("this fit needs {:.2f} GiB of GPU memory at size {}, and has {:.2f} GiB",
                    quoted(least_on_gpu), size, gpu_budget_ / kGiB));
  }

  const std::int64_t start = host_.resident + kHostSlack + (gpu ? kDriverOnHost : 0);
  const std::int64_t fitting =
      start + texels * kHostPerTexel + faces_ * kHostPerFace +
      patches_ * (kPerPatch + (options_.team.size > 1 ? kSharingPerPatch : 0)) +
      std::max(decoder_bytes_, photo_pixels_ * kScorePerPixel) +
      (gpu ? photo_pixels_ * kStagingPerPixel : on_device);
  const std::int64_t unwrapping = start + faces_ * kUnwrapPerFace + pages * kUnwrapPerPage;
  const std::int64_t finishing = start + texels * kWritingPerTexel + faces_ * kHostPerFace +
                                 photo_pixels_ * kScorePerPixel +
                                 (gpu ? drawn_pixels_ * std::int64_t{sizeof(glm::vec4)} : drawing);
  const std::int64_t least = std::max({unwraps_ ? unwrapping : 0, fitting, finishing});
  const bool given = options_.memory > 0;
  if (const std::int64_t most = given ? options_.memory : host_.total; least > most) {
    throw Error(fmt::format(
        "{} {:.3g} GiB of memory is too little: the least that works at size {} is {:.2f} GiB",
        given ? "a budget of" : "this machine's", most / kGiB, size, quoted(least)));
  }
  const double share = kShareOfAvailable / options_.team.ranks_on_machine;
  const std::int64_t budget =
      given ? options_.memory : host_.resident + std::llround(host_.available * share);
  std::int64_t spare = std::max<std::int64_t>(budget - fitting, 0);

  MemoryPlan plan;
  plan.decoders += std::min<std::int64_t>(context_.threads() - 1, spare / 2 / decoder_bytes_);
  spare -= (plan.decoders - 1) * decoder_bytes_;
  spare -= spare / 16;  // Lost between allocations.
  Room& room = plan.for_photos;
  room.device = gpu ? (gpu_budget_ - on_device - kGpuSlack) / 16 * 15 : spare;
  room.host = gpu ? spare : 0;
  if (!options_.scratch.empty())
    room.disk = std::llround(platform::free_disk_space(options_.scratch) * kShareOfDisk /
                             options_.team.size);
  plan.for_lenses = room.take(lens_bytes_);
  return plan;
}

}  // namespace mipgrad::fit
