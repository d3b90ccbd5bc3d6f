#include <gl/objects.h>

#include <algorithm>
#include <array>

namespace mipgrad::gl {

const char* const kSamplerSource =
#include "mipgrad.glsl.inc"
    ;

Object::Object(void (*generate)(GLsizei, GLuint*), void (*destroy)(GLsizei, const GLuint*))
    : id_(new GLuint(0), [destroy](const GLuint* id) {
        destroy(1, id);
        delete id;
      }) {
  generate(1, id_.get());
}

void Texture::create() {
  GLint most = 0;
  glGetIntegerv(GL_MAX_TEXTURE_SIZE, &most);
  if (std::max(size_.x, size_.y) > most) {
    throw Error("this display's OpenGL takes textures of at most " + std::to_string(most) +
                " texels a side, not " + std::to_string(std::max(size_.x, size_.y)));
  }
  object_ = {glGenTextures, glDeleteTextures};
  bind();
  glPixelStorei(GL_UNPACK_ALIGNMENT, 1);
  glTexParameteri(GL_TEXTURE_2D, GL_TEXTURE_MAX_LEVEL, levels_ - 1);
  glTexParameteri(GL_TEXTURE_2D, GL_TEXTURE_MIN_FILTER,
                  levels_ > 1 ? GL_LINEAR_MIPMAP_LINEAR : GL_LINEAR);
  glTexParameteri(GL_TEXTURE_2D, GL_TEXTURE_MAG_FILTER, GL_NEAREST);
  glTexParameteri(GL_TEXTURE_2D, GL_TEXTURE_WRAP_S, GL_CLAMP_TO_EDGE);
  glTexParameteri(GL_TEXTURE_2D, GL_TEXTURE_WRAP_T, GL_CLAMP_TO_EDGE);
}

Texture::Texture(Levels levels)
    : size_(levels[0].shape[2], levels[0].shape[1]), levels_(levels.size()) {
  create();
  for (int i = 0; i < levels_; ++i) {
    const ConstView level = levels[i];
    const bool half = level.dtype == DType::float16;
    glTexImage2D(GL_TEXTURE_2D, i, half ? GL_RGBA16F : GL_RGBA32F, level.shape[2], level.shape[1],
                 0, level.shape[3] == 3 ? GL_RGB : GL_RGBA, half ? GL_HALF_FLOAT : GL_FLOAT,
                 level.data);
  }
  if (glGetError() == GL_OUT_OF_MEMORY) throw Error("OpenGL has no memory left for the texture");
}

Texture::Texture(glm::ivec2 size, GLenum format, const void* rgba8) : size_(size) {
  create();
  glTexImage2D(GL_TEXTURE_2D, 0, format, size.x, size.y, 0, GL_RGBA, GL_UNSIGNED_BYTE, rgba8);
}

void Texture::bind(int unit) const {
  glActiveTexture(GL_TEXTURE0 + unit);
  glBindTexture(GL_TEXTURE_2D, id());
}

void Texture::generate_levels() const {
  bind();
  glTexParameteri(GL_TEXTURE_2D, GL_TEXTURE_MAX_LEVEL, kMaxLevels);
  glTexParameteri(GL_TEXTURE_2D, GL_TEXTURE_MIN_FILTER, GL_LINEAR_MIPMAP_LINEAR);
  glGenerateMipmap(GL_TEXTURE_2D);
}

void Target::begin(glm::ivec2 size) {
  if (size != size_) {
    size_ = size;
    framebuffer_ = {glGenFramebuffers, glDeleteFramebuffers};
    glBindFramebuffer(GL_FRAMEBUFFER, framebuffer_.id());
    const auto attach = [&](GLenum attachment, GLenum format) {
      Object buffer(glGenRenderbuffers, glDeleteRenderbuffers);
      glBindRenderbuffer(GL_RENDERBUFFER, buffer.id());
      glRenderbufferStorageMultisample(GL_RENDERBUFFER, samples_, format, size.x, size.y);
      glFramebufferRenderbuffer(GL_FRAMEBUFFER, attachment, GL_RENDERBUFFER, buffer.id());
      return buffer;
    };
    depth_ = attach(GL_DEPTH_ATTACHMENT, GL_DEPTH_COMPONENT24);
    if (samples_ > 0) {
      multisampled_ = attach(GL_COLOR_ATTACHMENT0, format_);
    } else {
      texture_ = Texture(size, format_);
      glFramebufferTexture(GL_FRAMEBUFFER, GL_COLOR_ATTACHMENT0, texture_.id(), 0);
    }
  }
  glBindFramebuffer(GL_FRAMEBUFFER, framebuffer_.id());
  glViewport(0, 0, size.x, size.y);
  glClearColor(0, 0, 0, 0);
  glClear(GL_COLOR_BUFFER_BIT | GL_DEPTH_BUFFER_BIT);
}

void Target::resolve(Target& other) const {
  other.begin(size_);
  glBindFramebuffer(GL_READ_FRAMEBUFFER, framebuffer_.id());
  glBlitFramebuffer(0, 0, size_.x, size_.y, 0, 0, size_.x, size_.y, GL_COLOR_BUFFER_BIT,
                    GL_NEAREST);
}

std::vector<glm::vec4> Target::read(glm::ivec2 corner, glm::ivec2 size) const {
  std::vector<glm::vec4> pixels(static_cast<std::size_t>(size.x) * size.y);
  glBindFramebuffer(GL_READ_FRAMEBUFFER, framebuffer_.id());
  glReadPixels(corner.x, corner.y, size.x, size.y, GL_RGBA, GL_FLOAT, pixels.data());
  return pixels;
}

Program::Program(const std::string& vertex, const std::string& fragment) : id_(glCreateProgram()) {
  std::string problems;
  std::array<char, 1024> log{};
  for (const GLenum stage : {GL_VERTEX_SHADER, GL_FRAGMENT_SHADER}) {
    const GLuint shader = glCreateShader(stage);
    const char* text = (stage == GL_VERTEX_SHADER ? vertex : fragment).c_str();
    glShaderSource(shader, 1, &text, nullptr);
    glCompileShader(shader);
    glGetShaderInfoLog(shader, log.size(), nullptr, log.data());
    problems += log.data();
    glAttachShader(id_, shader);
    glDeleteShader(shader);
  }
  glLinkProgram(id_);
  GLint linked = 0;
  glGetProgramiv(id_, GL_LINK_STATUS, &linked);
  if (linked == 0) {
    glGetProgramInfoLog(id_, log.size(), nullptr, log.data());
    glDeleteProgram(id_);
    throw Error("OpenGL can't compile a shader: " + problems + log.data());
  }
}

Program Program::over_target(const std::string& version, const std::string& fragment) {
  return {version + R"(
            void main() {
              gl_Position = vec4(vec2(gl_VertexID & 1, gl_VertexID >> 1) * 4.0 - 1.0, 0.0, 1.0);
            })",
          version + fragment};
}

void Program::draw_everywhere() const {
  glBindVertexArray(no_vertices_.id());
  glDrawArrays(GL_TRIANGLES, 0, 3);
}

void Program::set(const char* name, const glm::vec2& value) const {
  glUniform2f(find(name), value.x, value.y);
}

void Program::set(const char* name, const glm::mat4& value) const {
  glUniformMatrix4fv(find(name), 1, GL_FALSE, &value[0][0]);
}

void Program::set(const char* name, const Texture& texture, int unit) const {
  texture.bind(unit);
  set(name, unit);
}

void Program::set(const std::string& name, const SampleOptions& options) const {
  set((name + ".footprint").c_str(), static_cast<int>(options.footprint));
  set((name + ".texel_filter").c_str(), static_cast<int>(options.filter));
  set((name + ".wrap").c_str(), static_cast<int>(options.wrap));
  set((name + ".max_anisotropy").c_str(), options.max_anisotropy);
  set((name + ".force_max_taps").c_str(), options.force_max_taps);
  set((name + ".clip_footprint").c_str(), options.clip_footprint);
}

}  // namespace mipgrad::gl
