#include "score.h"

#include <mipgrad/pool.h>

#include <mutex>

#include "pixel_samples.h"
#include "runtime/parallel.h"

namespace mipgrad::fit {
namespace {

glm::vec3 to_srgb(glm::vec3 linear) {
  linear = glm::clamp(linear, 0.0f, 1.0f);
  return {scene::linear_to_srgb(linear.x), scene::linear_to_srgb(linear.y),
          scene::linear_to_srgb(linear.z)};
}

/// The PSNR without and with gains.
std::optional<glm::dvec2> score_photo(const Context& context, const std::vector<glm::vec4>& render,
                                      const scene::Photo& photo) {
  const scene::PhotoPixels pixels = scene::load_photo(photo);
  const std::vector<float> linear = scene::to_linear_rgb(context, pixels.rgb);
  if (linear.size() != 3 * render.size())
    throw Error(photo.path.string() + ": its size is not its camera's");
  // Four points can miss an outline that clips a pixel, so its neighbours must be covered too.
  const auto counts = [&](std::size_t i) {
    const auto covered = [&](std::size_t k) { return k >= render.size() || render[k].w > 0.999f; };
    const std::size_t row = photo.lens.width;
    return covered(i) && covered(i - 1) && covered(i + 1) && covered(i - row) && covered(i + row) &&
           (pixels.valid.empty() || pixels.valid[i] != 0);
  };
  const auto seen = [&](std::size_t i) {
    return glm::vec3(linear[3 * i], linear[3 * i + 1], linear[3 * i + 2]);
  };
  glm::dvec3 photo_sum(0), render_sum(0);
  double count = 0;
  for (std::size_t i = 0; i < render.size(); ++i) {
    if (!counts(i)) continue;
    photo_sum += seen(i);
    render_sum += glm::vec3(render[i]);
    ++count;
  }
  if (count == 0) return std::nullopt;
  const glm::vec3 gain = photo_sum / glm::max(render_sum, 1e-9);

  glm::dvec2 squared(0);
  std::mutex mutex;
  parallel_ranges(context, std::ssize(render), 16384, [&](std::int64_t begin, std::int64_t end) {
    glm::dvec2 sum(0);
    for (std::int64_t i = begin; i < end; ++i) {
      if (!counts(i)) continue;
      const glm::vec3 truth = to_srgb(seen(i)), colour(render[i]);
      const glm::vec3 plain = to_srgb(colour) - truth, aligned = to_srgb(colour * gain) - truth;
      sum += glm::dvec2(glm::dot(plain, plain), glm::dot(aligned, aligned));
    }
    const std::lock_guard lock(mutex);
    squared += sum;
  });
  const glm::dvec2 mean = glm::max(squared / (3 * count), 1e-10);
  return -10.0 * glm::dvec2(std::log10(mean.x), std::log10(mean.y));
}

}  // namespace

std::vector<glm::vec4> render_image(const Context& context, Tracer& tracer, const Pyramid& texture,
                                    const Camera& camera, Drawing drawing) {
  const std::int64_t width = camera.lens.width, height = camera.lens.height;
  if (drawing == Drawing::careful && width > 0 && height > 0 && width * height <= 1 << 20) {
    Camera fine = camera;
    fine.lens = scene::rescaled(camera.lens, 2 * width, 2 * height);
    std::vector<glm::vec4> large = render_image(context, tracer, texture, fine, Drawing::quick),
                           pixels(width * height);
    avg_pool2d(Context::cpu(context.threads()), planes_of(large, 2 * height, 2 * width),
               planes_of(pixels, height, width), {.kernel_size = {2, 2}});
    return pixels;
  }
  PixelSamples samples;
  DeviceArray<glm::vec4> colours;
  samples.collect(context, tracer.trace(camera));
  samples.render(context, texture, colours);
  return samples.to_image(context, colours);
}

std::optional<Score> score_held_out(const Context& context, Tracer& tracer, const Pyramid& texture,
                                    const scene::Capture& capture, Drawing drawing) {
  glm::dvec2 sum(0);
  int count = 0;
  for (const scene::Photo& photo : capture.photos) {
    if (!photo.held_out) continue;
    if (const auto psnr = score_photo(
            context, render_image(context, tracer, texture, camera_of(photo), drawing), photo)) {
      sum += *psnr;
      ++count;
    }
  }
  if (count == 0) return std::nullopt;
  return Score{sum.x / count, sum.y / count, count};
}

scene::Image to_rgba_image(const Context& context, const std::vector<glm::vec4>& pixels,
                           PixelGrid grid, scene::SampleType type) {
  return scene::from_linear(context, {&pixels[0].x, 4 * pixels.size()}, grid.width, grid.height, 4,
                            type);
}

}  // namespace mipgrad::fit
