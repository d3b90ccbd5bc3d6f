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
  const DeviceArray<float> one(context, std::array{1.0f});
  copy(context, View(one.data(), DType::float32, {1, texture[0].shape[1], width, 1}, {0, 0, 0, 0}),
       texture[0].sliced(3, 3, 1));
  DeviceArray<float> rgb;
  for (int i = 0; i < model.mesh.page_count; ++i) {
    const scene::Image& page = model.textures[i];
    rgb.assign(context, scene::to_linear_rgb(context, page));
    interpolate(context, rgb.floats({1, page.height, page.width, 3}).permuted({0, 3, 1, 2}),
                texture[0].sliced(1, i * height, height).sliced(3, 0, 3).permuted({0, 3, 1, 2}),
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
