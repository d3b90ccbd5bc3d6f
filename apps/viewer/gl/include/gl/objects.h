// Owners of OpenGL 3.3 objects. They need a current context from birth to death.
#pragma once

#include <epoxy/gl.h>
#include <mipgrad/pyramid.h>

#include <glm/mat4x4.hpp>
#include <glm/vec2.hpp>
#include <glm/vec3.hpp>
#include <memory>
#include <string>
#include <vector>

namespace mipgrad::gl {

/// The name of an object that its copies share.
class Object {
 public:
  Object() = default;
  /// From a pair such as glGenTextures and glDeleteTextures.
  Object(void (*generate)(GLsizei, GLuint*), void (*destroy)(GLsizei, const GLuint*));

  GLuint id() const { return id_ ? *id_ : 0; }

 private:
  std::shared_ptr<GLuint> id_;
};

/// Shown with square texels when magnified. The first row in memory is at v = 0.
class Texture {
 public:
  Texture() = default;
  /// Dense (1, height, width, 3 or 4) levels of float16 or float32, each half the one before.
  /// Throws Error if they are too large for the driver.
  explicit Texture(Levels levels);
  /// From RGBA bytes, if any are given.
  Texture(glm::ivec2 size, GLenum format, const void* rgba8 = nullptr);

  GLuint id() const { return object_.id(); }
  glm::ivec2 size() const { return size_; }
  int levels() const { return levels_; }
  void bind(int unit = 0) const;
  /// Has the driver make coarser levels, for a picture that is shown small.
  void generate_levels() const;

 private:
  void create();

  Object object_;
  glm::ivec2 size_{0};
  int levels_ = 1;
};

/// Something to draw into, with a depth buffer.
class Target {
 public:
  explicit Target(GLenum format, int samples = 0) : format_(format), samples_(samples) {}

  /// Directs drawing here, and clears it to zeros.
  void begin(glm::ivec2 size);
  /// Averages the samples of each pixel into `other`.
  void resolve(Target& other) const;
  std::vector<glm::vec4> read(glm::ivec2 corner, glm::ivec2 size) const;
  std::vector<glm::vec4> read() const { return read({0, 0}, size_); }
  /// Only without multisampling.
  const Texture& texture() const { return texture_; }

 private:
  GLenum format_;
  int samples_;
  glm::ivec2 size_{0};
  Object framebuffer_, depth_, multisampled_;
  Texture texture_;
};

class Program {
 public:
  /// Throws Error with the compiler's log.
  Program(const std::string& vertex, const std::string& fragment);
  /// For draw_everywhere(). `version` starts both shaders.
  static Program over_target(const std::string& version, const std::string& fragment);
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program() { glDeleteProgram(id_); }

  void use() const { glUseProgram(id_); }
  /// Covers the target with one triangle.
  void draw_everywhere() const;

  // The program must be in use.
  void set(const char* name, int value) const { glUniform1i(find(name), value); }
  void set(const char* name, float value) const { glUniform1f(find(name), value); }
  void set(const char* name, const glm::vec2& value) const;
  void set(const char* name, const glm::mat4& value) const;
  void set(const char* name, const Texture& texture, int unit) const;
  /// A uniform MipgradOptions.
  void set(const std::string& name, const SampleOptions& options) const;

 private:
  GLint find(const char* name) const { return glGetUniformLocation(id_, name); }

  GLuint id_;
  Object no_vertices_{glGenVertexArrays, glDeleteVertexArrays};
};

/// The text of shaders/mipgrad.glsl.
extern const char* const kSamplerSource;

}  // namespace mipgrad::gl
