#include <mipgrad/fit/renderer.h>
#include <mipgrad/interpolate.h>

#include "score.h"

namespace mipgrad::fit {
namespace {

/// The pages, enlarged to one size and stacked, with 1 in a fourth channel.
Pyramid stack_pages(const Context& context, const scene::Model& model) {
  if (std::ssize(model.textures) != model.mesh.page_count) {
    throw InvalidArgument("model: expected " + std::to_string(model.mesh.page_count) +
                          " textures, got " + std::to_string(model.textures.size()));
  }
  std::int64_t width = 1, height = 1;
  for (const scene::Image& page : model.textures) {
    width = std::max<std::int64_t>(width, page.width);
    height = std::max<std::int64_t>(height, page.height);
  }
  Pyramid texture(context, DType::float32, {1, height * model.mesh.page_count, width, 4});
  DeviceArray<glm::vec4> on_device;
  for (int i = 0; i < model.mesh.page_count; ++i) {
    const scene::Image& page = model.textures[i];
    const std::vector<float> rgb = scene::to_linear_rgb(context, page);
    std::vector<glm::vec4> rgba(page.pixel_count());
    for (std::size_t k = 0; k < rgba.size(); ++k)
      rgba[k] = {rgb[3 * k], rgb[3 * k + 1], rgb[3 * k + 2], 1};
    on_device.assign(context, rgba);
    interpolate(context, on_device.floats({1, page.height, page.width, 4}).permuted({0, 3, 1, 2}),
                texture[0].sliced(1, i * height, height).permuted({0, 3, 1, 2}),
                {.mode = Interpolation::linear});
  }
  texture.rebuild(context);
  return texture;
}

}  // namespace

struct Renderer::State {
  Context context;
  Tracer tracer;
  Pyramid texture;
};

Renderer::Renderer(const Context& context, const scene::Model& model)
    : state_(new State{context, Tracer(context, model.mesh), stack_pages(context, model)}) {}
Renderer::Renderer(Renderer&&) noexcept = default;
Renderer& Renderer::operator=(Renderer&&) noexcept = default;
Renderer::~Renderer() = default;

scene::Image Renderer::render(const Camera& camera, scene::SampleType type) {
  std::vector<glm::vec4> pixels =
      render_image(state_->context, state_->tracer, state_->texture, camera, Drawing::careful);
  for (glm::vec4& pixel : pixels) {
    if (pixel.w > 0) pixel = {glm::vec3(pixel) / pixel.w, pixel.w};
  }
  return to_rgba_image(state_->context, pixels, {camera.lens.width, camera.lens.height}, type);
}

std::optional<Score> Renderer::score(const scene::Capture& capture) {
  return score_held_out(state_->context, state_->tracer, state_->texture, capture,
                        Drawing::careful);
}

}  // namespace mipgrad::fit
