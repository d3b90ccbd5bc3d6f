// Runs shaders/mipgrad.glsl in a context with no window, and compares it with the CPU's sampler.
#include <epoxy/egl.h>
#include <gl/objects.h>
#include <gtest/gtest.h>
#include <mipgrad/sample.h>

#include <cmath>
#include <limits>
#include <random>

namespace mipgrad {
namespace {

constexpr int kSide = 24, kCount = kSide * kSide;

constexpr const char* kMain = R"(
uniform sampler2D pyramid, places, jacobians;
uniform int levels;
uniform MipgradOptions options;
out vec4 colour;
void main() {
  vec4 place = texelFetch(places, ivec2(gl_FragCoord.xy), 0);
  vec4 j = texelFetch(jacobians, ivec2(gl_FragCoord.xy), 0);
  colour = mipgrad_sample(pyramid, levels, place.xy, j.xy, j.zw, place.z, options);
})";

bool make_context() {
  if (!epoxy_has_egl() || !epoxy_has_egl_extension(nullptr, "EGL_MESA_platform_surfaceless")) {
    return false;
  }
  EGLDisplay display = eglGetPlatformDisplayEXT(EGL_PLATFORM_SURFACELESS_MESA, nullptr, nullptr);
  if (!eglInitialize(display, nullptr, nullptr) || !eglBindAPI(EGL_OPENGL_API)) return false;
  const EGLint version[] = {EGL_CONTEXT_MAJOR_VERSION, 3, EGL_CONTEXT_MINOR_VERSION, 3, EGL_NONE};
  EGLContext context = eglCreateContext(display, nullptr, nullptr, version);
  return context != nullptr && eglMakeCurrent(display, nullptr, nullptr, context);
}

class Glsl : public testing::Test {
 protected:
  void SetUp() override {
    static const bool ready = make_context();
    if (!ready) GTEST_SKIP() << "no OpenGL 3.3 through surfaceless EGL: install libegl-mesa0";
    compile("#version 330 core\n");
  }

  void compile(const std::string& version) {
    program_.reset(new auto(gl::Program::over_target(version, gl::kSamplerSource + main_)));
  }

  float uniform(float low, float high) {
    return std::uniform_real_distribution(low, high)(random_);
  }

  /// Noise, and unrelated samples in neighbouring pixels, from magnified to wider than the texture.
  void fill(int width, int height, int levels = 0) {
    std::vector<float> texels(static_cast<std::size_t>(width) * height * 4);
    for (float& texel : texels) texel = uniform(0, 1);
    pyramid_ = Pyramid(cpu_, ConstView(texels.data(), {1, height, width, 4}), levels);
    for (int i = 0; i < kCount; ++i) {
      places_[i] = {uniform(-1.5F, 2.5F), uniform(-1.5F, 2.5F), uniform(-1, 1), 0};
      const float x = std::exp2(uniform(-8, 0)), y = std::exp2(uniform(-8, 0));
      jacobians_[i] = {x * uniform(-1, 1), x * uniform(-1, 1), y * uniform(-1, 1),
                       y * uniform(-1, 1)};
    }
  }

  void expect_match(const SampleOptions& options) {
    const ConstView places(&places_[0].x, {1, kSide, kSide, 4});
    const ConstView bias(&places_[0].z, DType::float32, {1, kSide, kSide},
                         {0, std::int64_t{4} * kSide, 4});
    std::vector<glm::vec4> expected(kCount);
    sample(cpu_, pyramid_,
           {places.sliced(3, 0, 2), ConstView(&jacobians_[0].x, {1, kSide, kSide, 2, 2}), bias},
           View(&expected[0].x, places.shape), options);

    const gl::Texture pyramid(pyramid_), at(places);
    const gl::Texture slopes(ConstView(&jacobians_[0].x, places.shape));
    gl::Target target(GL_RGBA32F);
    target.begin({kSide, kSide});
    program_->use();
    program_->set("pyramid", pyramid, 0);
    program_->set("places", at, 1);
    program_->set("jacobians", slopes, 2);
    program_->set("levels", pyramid.levels());
    program_->set("options", options);
    program_->draw_everywhere();
    const std::vector<glm::vec4> drawn = target.read();

    // A nearest tap within rounding of a texel's edge may fall on either side.
    int wrong = 0;
    for (int i = 0; i < kCount; ++i) {
      const glm::vec4 error = glm::abs(drawn[i] - expected[i]);
      wrong += !glm::all(glm::lessThan(error, glm::vec4(1e-4F)));
    }
    EXPECT_LE(wrong, options.filter == Filter::nearest ? 2 : 0)
        << "footprint " << int(options.footprint) << ", filter " << int(options.filter) << ", wrap "
        << int(options.wrap) << ", anisotropy " << options.max_anisotropy;
  }

  void expect_match_in_every_mode(SampleOptions options = {}) {
    for (const auto footprint : {Footprint::ellipse, Footprint::opengl, Footprint::box}) {
      for (const auto filter : {Filter::nearest, Filter::bilinear, Filter::bicubic}) {
        for (const auto wrap : {Wrap::repeat, Wrap::border, Wrap::reflection, Wrap::zeros}) {
          options.footprint = footprint;
          options.filter = filter;
          options.wrap = wrap;
          expect_match(options);
        }
      }
    }
  }

  std::vector<glm::vec4> places_{kCount}, jacobians_{kCount};

 private:
  const std::string main_ = kMain;
  Context cpu_ = Context::cpu(1);
  std::mt19937 random_{1};
  Pyramid pyramid_;
  std::unique_ptr<gl::Program> program_;
};

TEST_F(Glsl, MatchesTheCpuAtEvenOddAndThinSizes) {
  for (const glm::ivec2 size : {glm::ivec2{64, 64}, {37, 53}, {1, 19}, {1, 1}}) {
    SCOPED_TRACE(testing::Message() << size.x << " x " << size.y);
    fill(size.x, size.y);
    expect_match_in_every_mode();
  }
}

TEST_F(Glsl, MatchesTheCpuUnderEveryOption) {
  fill(48, 30, 3);
  expect_match_in_every_mode({.max_anisotropy = 1});
  expect_match_in_every_mode({.max_anisotropy = 40});
  expect_match_in_every_mode({.max_anisotropy = 5, .force_max_taps = true});
  expect_match_in_every_mode({.max_anisotropy = 3, .clip_footprint = true});
}

TEST_F(Glsl, MatchesTheCpuOnOddValues) {
  constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  fill(16, 16);
  for (int i = 0; i < 40; ++i) {
    jacobians_[i] = {0, 0, 0, 0};
    jacobians_[40 + i] = {0.2F, 0.1F, 0, 0};
    jacobians_[80 + i] = {0.3F, 0, 0, 0.3F};
    places_[120 + i][i % 3] = kNan;
    jacobians_[160 + i][i % 4] = kNan;
    places_[200 + i][i % 3] = i % 2 == 0 ? kInfinity : -kInfinity;
  }
  expect_match_in_every_mode();
}

TEST_F(Glsl, AlsoCompilesAsGlslEs) {
  if (!epoxy_has_gl_extension("GL_ARB_ES3_compatibility")) GTEST_SKIP() << "no GLSL ES here";
  compile(
      "#version 300 es\nprecision highp float; precision highp int; precision highp sampler2D;\n");
  fill(37, 53);
  expect_match_in_every_mode();
}

}  // namespace
}  // namespace mipgrad
