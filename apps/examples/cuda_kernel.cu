// A renderer's own CUDA kernel that samples a texture and scatters its loss's gradient, in one
// pass. Gradient descent then paints the texture so that a slanted view of it shows a given
// picture.
#include <mipgrad/math/lookup.h>
#include <mipgrad/mipgrad.h>

#include <cstdio>

namespace math = mipgrad::math;

constexpr int kImageSize = 256, kTextureSize = 128;

__global__ void shade(const __grid_constant__ math::PyramidView<const float> texture,
                      const __grid_constant__ math::PyramidView<float> descent, float* loss) {
  const float x = (threadIdx.x + 0.5f) / kImageSize, y = (blockIdx.x + 0.5f) / kImageSize;
  // A plane that recedes towards the top of the image.
  const float depth = 1 / (1 + y), pixel = 1.0f / kImageSize, slope = -depth * depth * pixel;
  const math::Lookup<float> at{x * depth, 2 * depth - 1, {depth * pixel, 0, x * slope, 2 * slope}};

  const math::Values<float, 3> colour = math::lookup<3>(texture, at), wanted{x, y, x * y};
  math::Values<float, 3> step;
  for (int c = 0; c < 3; ++c) {
    const float error = colour[c] - wanted[c];
    step[c] = -0.05f * error;
    atomicAdd(loss, error * error * pixel * pixel);
  }
  math::scatter_lookup<3>(descent, at, step);
}

int main() try {
  if (mipgrad::Context::cuda_device_count() == 0) {
    std::puts("GPU example skipped: no CUDA device");
    return 0;
  }
  const auto context = mipgrad::Context::cuda();  // On the default stream, like the launch below.
  const mipgrad::Shape shape{1, kTextureSize, kTextureSize, 3};
  const mipgrad::Pyramid texture(context, mipgrad::DType::float32, shape);
  const mipgrad::Pyramid descent(context, mipgrad::DType::float32, shape);
  const mipgrad::Tensor loss(context, mipgrad::DType::float32, {1});
  clear(context, texture[0]);

  float mean_error = 0;
  for (int step = 0; step <= 200; ++step) {
    texture.rebuild(context);
    for (const mipgrad::View& level : descent.levels()) clear(context, level);
    clear(context, loss);
    shade<<<kImageSize, kImageSize>>>(math::pyramid_view<const float>(texture),
                                      math::pyramid_view<float>(descent), loss.view().as<float>());
    build_pyramid_backward(context, descent, texture[0], mipgrad::Write::accumulate);
    if (step % 50 == 0) {
      context.download(&mean_error, loss.view().data, sizeof mean_error);
      std::printf("step %3d: loss %.2e\n", step, mean_error);
    }
  }
  return mean_error < 1e-3f ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
