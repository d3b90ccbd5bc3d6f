// Each job runs on several threads at once, and must give the bits that it gives alone. The tsan
// preset runs the same under ThreadSanitizer.
#include <mipgrad/mipgrad.h>

#include <future>
#include <latch>

#include "fit/quads.h"
#include "scene/jpeg_writer.h"
#include "scene/scratch.h"

namespace mipgrad::testing {
namespace {

constexpr int kThreads = 4;

template <class Values>
std::string bytes_of(const Values& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof values[0]};
}

std::string bytes_of(const View& view) {
  return bytes_of(std::span(view.as<float>(), view.elements()));
}

class ThreadsTest : public scene::ScratchTest {
 protected:
  /// Two threads share a context, and the others make their own. The threads go first, so that
  /// they also meet whatever is set up on first use.
  void expect_same_on_threads(const std::function<std::string(const Context&)>& job) const {
    std::latch start(kThreads);
    std::future<std::string> results[kThreads];
    for (int i = 0; i < kThreads; ++i) {
      results[i] = std::async(std::launch::async, [&, i] {
        start.arrive_and_wait();
        return job(i < 2 ? context : Context::cpu());
      });
    }
    for (const auto& result : results) result.wait();
    const std::string alone = job(context);
    EXPECT_FALSE(alone.empty());
    for (auto& result : results) EXPECT_TRUE(result.get() == alone);
  }

  Tensor random(const Shape& shape, float scale = 1) {
    Tensor tensor(context, DType::float32, shape);
    std::uniform_real_distribution<float> values(-scale, scale);
    for (float& value : std::span(tensor.view().as<float>(), shape.elements()))
      value = values(random_);
    return tensor;
  }

  /// Of a wall, in each format, with masks and one photo held out.
  void put_capture() const {
    std::string images;
    for (int i = 0; i < 4; ++i) {
      const double x = 0.3 * i - 0.4;
      const fit::Camera camera{pinhole(kSide, kSide, 110), glm::dmat3(1), {x, 0, 3}};
      const scene::Image photo =
          scene::from_linear(context, photograph(wall_, camera), kSide, kSide, 3,
                             i == 2 ? scene::SampleType::linear_float : scene::SampleType::srgb8);
      const std::string name = std::to_string(i);
      put("images/" + name, i == 1 ? to_jpeg(photo, true) : encode_image(context, photo));
      put("masks/" + name + ".png", scene::noise(kSide, kSide, 1, scene::SampleType::srgb8));
      images.append(name).append(" 1 0 0 0 ").append(std::to_string(x)).append(" 0 3 1 ");
      images.append(name).append("\n\n");
    }
    put("cameras.txt", "1 SIMPLE_RADIAL 96 96 110 48 48 0.001\n");
    put("images.txt", images);
    put("holdout.txt", "3\n");
  }

  static constexpr int kSide = 96;
  const std::vector<Quad> wall_ = {{{-1, -1, 0}, {2, 0, 0}, {0, 2, 0}, [](glm::dvec2 p) {
                                      return 0.3 + 0.2 * glm::sin(glm::dvec3(40.0 * p, 9 * p.x));
                                    }}};
  std::mt19937 random_{1};
};

TEST_F(ThreadsTest, Sampler) {
  for (const bool cube : {false, true}) {
    const int axes = cube ? 3 : 2;
    const Tensor texture = random(cube ? Shape{6, 32, 32, 3} : Shape{1, 200, 300, 4});
    const Tensor uv = random({1, 96, 128, axes}), jacobian = random({1, 96, 128, 2, axes}, 0.02F);
    expect_same_on_threads([&](const Context& own) {
      const Pyramid levels(own, texture), gradients(own, DType::float32, texture.view().shape);
      const Tensor output(own, DType::float32, {1, 96, 128, texture.view().shape[3]});
      const Tensor grad_uv(own, DType::float32, uv.view().shape);
      SampleOptions options;
      if (cube) options.wrap = Wrap::cube;
      sample(own, levels, {uv, jacobian}, output, options);
      sample_backward(own, levels, {uv, jacobian}, output, {gradients.levels(), grad_uv}, options);
      build_pyramid_backward(own, gradients, gradients[0]);
      return bytes_of(output.view()) + bytes_of(grad_uv.view()) + bytes_of(gradients[0]);
    });
  }
}

TEST_F(ThreadsTest, Operators) {
  const Tensor input = random({2, 3, 200, 240}), grid = random({2, 100, 120, 2});
  expect_same_on_threads([&](const Context& own) {
    const Tensor output(own, DType::float32, {2, 3, 100, 120});
    const Tensor indices(own, DType::int64, output.view().shape);
    const Tensor gradient(own, DType::float32, input.view().shape);
    const Tensor grad_grid(own, DType::float32, grid.view().shape);
    const InterpolateOptions smooth{.mode = Interpolation::linear, .antialias = true};
    interpolate(own, input, output, smooth);
    interpolate_backward(own, output, gradient, smooth);
    grid_sample(own, input, grid, output);
    grid_sample_backward(own, input, grid, output, {gradient, grad_grid, Write::accumulate});
    max_pool2d(own, input, output, {{2, 2}}, indices);
    max_pool2d_backward(own, output, indices, gradient, {{2, 2}}, Write::accumulate);
    avg_pool2d(own, input, output, {{2, 2}});
    avg_pool2d_backward(own, output, gradient, {{2, 2}}, Write::accumulate);
    return bytes_of(gradient.view());
  });
}

TEST_F(ThreadsTest, Readers) {
  put_capture();
  expect_same_on_threads([&](const Context& own) {
    std::string pixels;
    for (const scene::Photo& photo :
         scene::load_capture(own, folder, {{}, folder / "masks", false, true}).photos) {
      const scene::PhotoPixels loaded = load_photo(photo);
      pixels.append(bytes_of(to_linear_rgb(own, loaded.rgb))).append(bytes_of(loaded.valid));
    }
    return pixels;
  });
}

TEST_F(ThreadsTest, WritersOfTheSameFilesAndTheirReaders) {
  const scene::Model model{mesh_of(wall_, 70),
                           {scene::noise(512, 600, 3, scene::SampleType::srgb8)}};
  expect_same_on_threads([&](const Context& own) {
    std::string read;
    for (const char* name : {"out.obj", "out.glb"}) {
      save_model(own, folder / name, model);
      const scene::Model loaded = scene::load_model(folder / name);
      read.append(bytes_of(loaded.mesh.uvs)).append(bytes_of(loaded.textures[0].bytes));
    }
    for (int i = 0; i < 50; ++i) scene::check_writable(folder / "other");
    return read;
  });
  EXPECT_EQ(files(), 4);
}

TEST_F(ThreadsTest, WholeFits) {
  put_capture();
  const scene::Capture capture = scene::load_capture(context, folder);
  expect_same_on_threads([&](const Context& own) {
    fit::Optimizer optimizer(own, mesh_of(wall_, 12), capture, {.size = 96, .unwrap = true});
    while (!optimizer.done()) optimizer.step();
    const scene::Model model = optimizer.model();
    const double psnr = fit::Renderer(own, model).score(capture).value_or(fit::Score()).psnr;
    EXPECT_GT(psnr, 40.3);
    return bytes_of(model.textures[0].bytes) + std::to_string(psnr);
  });
}

}  // namespace
}  // namespace mipgrad::testing
