#include "texture_solver.h"

#include <mipgrad/math/lookup.h>

#include "perceptual.h"
#include "runtime/for_each.h"
#include "runtime/large_vector.h"

namespace mipgrad::fit {
namespace {

constexpr float kGrey = 0.18f;
/// The compliance of a texel that no pixel touches: nothing is tied to it.
constexpr float kDetached = 1e25f;
constexpr float kLeastWeight = 1e-12f;
constexpr float kSeamStiffness = 2;
constexpr SampleOptions kSeamFilter{};

glm::vec4* texels_of(const Pyramid& pyramid) { return pyramid[0].as<glm::vec4>(); }

struct Fill {
  glm::vec4* texels;
  glm::vec4 value;

  MIPGRAD_INLINE void operator()(std::int64_t i) const { texels[i] = value; }
};

/// The prior is a spring between neighbouring texels of one chart. A texel's compliance turns
/// linear differences into perceptual ones.
struct Springs {
  int width, height;
  const int* charts;
  const float* compliance;

  /// Σ stiffness × (values[i] − values[neighbour]), and Σ stiffness in the fourth channel.
  MIPGRAD_INLINE glm::vec4 force(const glm::vec4* values, std::int64_t i) const {
    const int x = static_cast<int>(static_cast<std::uint32_t>(i) % width);
    glm::vec4 sum(0);
    const auto pull = [&](bool exists, std::int64_t j) {
      if (!exists || charts[j] != charts[i]) return;
      const float stiffness = 2 * math::reciprocal(compliance[i] + compliance[j]);
      sum += stiffness * glm::vec4(glm::vec3(values[i] - values[j]), 1);
    };
    pull(x > 0, i - 1);
    pull(x + 1 < width, i + 1);
    pull(i >= width, i - width);
    pull(i + width < std::int64_t{width} * height, i + width);
    return sum;
  }
};

struct SetCompliance {
  const glm::vec4 *texture, *sums;
  float per_smoothness;
  float *coverage, *compliance;

  MIPGRAD_INLINE void operator()(std::int64_t i) const {
    const float grey = mean_of(texture[i]), per_slope2 = 1 / perceptual_weight(grey, grey);
    const bool touched = sums[i].w > kLeastWeight;
    coverage[i] = touched ? sums[i].w * per_slope2 : 0;
    compliance[i] = touched ? math::min(per_smoothness * per_slope2, kDetached) : kDetached;
  }
};

/// Each seam pair is one more spring, between its two places in the atlas.
struct PullSeams {
  const float* compliance;
  float sign;
  glm::vec4* values;

  MIPGRAD_INLINE void operator()(std::int64_t pair) const {
    const float stiffness = 2 * kSeamStiffness / (compliance[2 * pair] + compliance[2 * pair + 1]);
    const glm::vec3 force = sign * stiffness * glm::vec3(values[2 * pair] - values[2 * pair + 1]);
    values[2 * pair] = {force, 2 * stiffness};
    values[2 * pair + 1] = {-force, 2 * stiffness};
  }
};

struct StartResidual {
  Springs springs;
  const glm::vec4 *texture, *sums;
  const float* coverage;
  glm::vec4 *residual, *direction;

  MIPGRAD_INLINE glm::vec3 operator()(std::int64_t i) const {
    if (coverage[i] == 0) {
      residual[i] = direction[i] = glm::vec4(0);
      return glm::vec3(0);
    }
    const glm::vec4 force = springs.force(texture, i);
    const glm::vec3 downhill(sums[i] - force);
    const float step = 1 / (sums[i].w + 2 * force.w);
    residual[i] = {downhill, step};
    direction[i] = {downhill * step, 0};
    return downhill * downhill * step;
  }
};

struct Relax {
  const glm::vec4* direction;
  glm::vec4* texture;
  float step;

  MIPGRAD_INLINE void operator()(std::int64_t i) const { texture[i] += step * direction[i]; }
};

struct AddChange {
  const glm::vec4* start;
  const glm::vec3* change;
  glm::vec4* result;

  MIPGRAD_INLINE void operator()(std::int64_t i) const {
    result[i] = start[i] + glm::vec4(change[i], 0);
  }
};

struct PackColours {
  const glm::vec4* start;
  const glm::vec3* change;  // May be null.
  glm::vec3* result;

  MIPGRAD_INLINE void operator()(std::int64_t i) const {
    result[i] = glm::max(glm::vec3(start[i]) + (change ? change[i] : glm::vec3(0)), 0.0f);
  }
};

struct Premultiply {
  const glm::vec4* texture;
  const float* coverage;
  glm::vec4* result;

  MIPGRAD_INLINE void operator()(std::int64_t i) const {
    result[i] = coverage[i] > 0 ? texture[i] : glm::vec4(0);
  }
};

/// Takes the finest level of the premultiplied pyramid that has any colour at the texel.
struct TakeFromCoarser {
  math::PyramidView<const float> known;
  const float* coverage;
  glm::vec4* texture;

  MIPGRAD_INLINE void operator()(std::int64_t i) const {
    if (coverage[i] > 0) return;
    const int x = static_cast<int>(i) % known.levels[0].width,
              y = static_cast<int>(i) / known.levels[0].width;
    for (int k = 1; k <= known.scale.last_level; ++k) {
      const math::Level<const float>& level = known.levels[k];
      const float* sum =
          level.texel(math::min(x >> k, level.width - 1), math::min(y >> k, level.height - 1));
      if (sum[3] == 0) continue;
      texture[i] = {glm::vec3(sum[0], sum[1], sum[2]) / sum[3], 1};
      return;
    }
  }
};

/// Completes the normal matrix's product with the direction, and returns the curvature along it.
struct FinishProduct {
  Springs springs;
  const glm::vec4 *direction, *residual;
  glm::vec4* product;

  MIPGRAD_INLINE glm::vec3 operator()(std::int64_t i) const {
    if (residual[i].w == 0) return glm::vec3(0);
    product[i] += springs.force(direction, i);
    return product[i] * direction[i];
  }
};

struct Advance {
  glm::vec4 length;
  const glm::vec4 *direction, *product;
  glm::vec3* change;
  glm::vec4* residual;

  MIPGRAD_INLINE glm::vec3 operator()(std::int64_t i) const {
    if (residual[i].w == 0) return glm::vec3(0);
    change[i] += glm::vec3(length * direction[i]);
    residual[i] -= length * product[i];
    return residual[i] * residual[i] * residual[i].w;
  }
};

struct Turn {
  glm::vec3 keep;
  const glm::vec4* residual;
  glm::vec4* direction;

  MIPGRAD_INLINE void operator()(std::int64_t i) const {
    direction[i] = {glm::vec3(residual[i]) * residual[i].w + keep * glm::vec3(direction[i]), 0};
  }
};

/// Item k sums kRun values, `step` apart, from k × `spacing` on.
template <class Stage>
struct PartialSums {
  static constexpr int kRun = 128;
  Stage stage;
  std::int64_t count, spacing, step;
  glm::dvec3* sums;

  MIPGRAD_INLINE void operator()(std::int64_t k) const {
    glm::vec3 sum(0);
    for (std::int64_t n = 0, i = k * spacing; n < kRun && i < count; ++n, i += step)
      sum += stage(i);
    sums[k] = sum;
  }
};

glm::dvec3 ratio_or_zero(glm::dvec3 a, glm::dvec3 b) {
  return glm::mix(glm::dvec3(0), a / b, glm::greaterThan(b, glm::dvec3(0)));
}

}  // namespace

TextureSolver::TextureSolver(const Context& context, const scene::Mesh& mesh,
                             const atlas::TexelMap& map, const Exchange& exchange)
    : context_(context),
      exchange_(exchange),
      width_(map.width),
      height_(map.height * map.pages),
      texture_(context, DType::float32, {1, height_, width_, 4}),
      direction_(context, DType::float32, texture_[0].shape),
      sums_(context, DType::float32, texture_[0].shape),
      charts_(context, map.chart) {
  residual_.resize(context, charts_.size());
  change_.resize(context, charts_.size());
  compliance_.resize(context, charts_.size());
  std::vector<glm::vec2> uvs;
  for (const atlas::SeamPair& pair : atlas::find_seams(mesh, map.width, map.height)) {
    for (int side = 0; side < 2; ++side) {
      uvs.emplace_back(pair.uv[side].x, (pair.uv[side].y + pair.page[side]) / map.pages);
    }
  }
  seam_uvs_.assign(context, uvs);
  seam_compliance_.resize(context, seam_uvs_.size());
  seam_values_.resize(context, seam_uvs_.size());
  reset();
}

void TextureSolver::reset() {
  for_each(context_, charts_.size(), Fill{texels_of(texture_), {kGrey, kGrey, kGrey, 1}});
  texture_.rebuild(context_);
  coverage_.resize_cleared(context_, charts_.size());
  solving_ = {};
}

template <class Stage>
glm::dvec3 TextureSolver::sum_over_texels(const Stage& stage) {
  constexpr int kRun = PartialSums<Stage>::kRun;
  const std::int64_t parts = divide_up(charts_.size(), kRun);
  // Neighbouring GPU threads want neighbouring texels, and a CPU thread wants them in a row.
  const std::int64_t spacing = context_.is_cuda() ? 1 : kRun, step = context_.is_cuda() ? parts : 1;
  for_each(context_, parts,
           PartialSums<Stage>{stage, charts_.size(), spacing, step,
                              partial_sums_.resize(context_, parts)},
           32);
  glm::dvec3 total(0);
  for (const glm::dvec3& part : partial_sums_.download(context_)) total += part;
  return total;
}

SamplePoints TextureSolver::seam_points() const {
  return {seam_uvs_.floats({1, seam_uvs_.size(), 2})};
}

void TextureSolver::add_seams(const View& values, float sign) {
  const View at_seams = seam_values_.floats({1, seam_uvs_.size(), 4});
  sample(context_, values, seam_points(), at_seams, kSeamFilter);
  for_each(context_, seam_uvs_.size() / 2,
           PullSeams{seam_compliance_.data(), sign, seam_values_.data()});
  sample_backward(context_, values, seam_points(), at_seams,
                  {.levels = sums_.levels().first(1), .write = Write::accumulate}, kSeamFilter);
}

void TextureSolver::clear_sums() {
  for (const View& level : sums_.levels()) clear(context_, level);
}

void TextureSolver::sum_gradients() {
  build_pyramid_backward(context_, sums_, sums_[0]);
  exchange_.sum(context_, sums_[0]);
}

void TextureSolver::sample_seam_compliance() {
  sample(context_, compliance_.floats({1, height_, width_, 1}), seam_points(),
         seam_compliance_.floats({1, seam_uvs_.size(), 1}), kSeamFilter);
}

void TextureSolver::linearize(const AddResiduals& add_residuals) {
  finish();
  clear_sums();
  const float smoothness = add_residuals(sums_);
  sum_gradients();
  const float per_smoothness = smoothness > 0 ? 1 / smoothness : kDetached;
  for_each(context_, charts_.size(),
           SetCompliance{texels_of(texture_), texels_of(sums_), per_smoothness, coverage_.data(),
                         compliance_.data()});
  sample_seam_compliance();
  add_seams(texture_[0], -1);
  const Springs springs{width_, height_, charts_.data(), compliance_.data()};
  solving_.alignment =
      sum_over_texels(StartResidual{springs, texels_of(texture_), texels_of(sums_),
                                    coverage_.data(), residual_.data(), texels_of(direction_)});
  change_.resize_cleared(context_, charts_.size());
  solving_.is_under_way = true;
}

void TextureSolver::relax(float step) {
  solving_.is_under_way = false;
  for_each(context_, charts_.size(), Relax{texels_of(direction_), texels_of(texture_), step});
  texture_.rebuild(context_);
}

void TextureSolver::extend() {
  for_each(context_, charts_.size(),
           Premultiply{texels_of(texture_), coverage_.data(), texels_of(sums_)});
  sums_.rebuild(context_);
  for_each(context_, charts_.size(),
           TakeFromCoarser{math::pyramid_view<const float>(sums_), coverage_.data(),
                           texels_of(texture_)});
  texture_.rebuild(context_);
}

double TextureSolver::refine(const AddProducts& add_products) {
  direction_.rebuild(context_);
  clear_sums();
  add_products(direction_, sums_);
  sum_gradients();
  add_seams(direction_[0], 1);
  const Springs springs{width_, height_, charts_.data(), compliance_.data()};
  const glm::dvec3 curvature = sum_over_texels(
      FinishProduct{springs, texels_of(direction_), residual_.data(), texels_of(sums_)});
  const glm::dvec3 length = ratio_or_zero(solving_.alignment, curvature),
                   before = solving_.alignment;
  solving_.alignment = sum_over_texels(Advance{glm::vec4(length, 0), texels_of(direction_),
                                               texels_of(sums_), change_.data(), residual_.data()});
  for_each(
      context_, charts_.size(),
      Turn{ratio_or_zero(solving_.alignment, before), residual_.data(), texels_of(direction_)});
  return glm::dot(length, before) / 3;
}

void TextureSolver::finish() {
  if (!std::exchange(solving_.is_under_way, false)) return;
  for_each(context_, charts_.size(),
           AddChange{texels_of(texture_), change_.data(), texels_of(texture_)});
  texture_.rebuild(context_);
}

const Pyramid& TextureSolver::texture() const {
  if (!solving_.is_under_way) return texture_;
  for_each(context_, charts_.size(),
           AddChange{texels_of(texture_), change_.data(), texels_of(sums_)});
  sums_.rebuild(context_);
  return sums_;
}

std::vector<float> TextureSolver::download() const {
  std::vector<float> rgb;
  assign_large(context_, rgb, 3 * charts_.size());
  void* const packed = context_.is_cuda() ? sums_[0].data : rgb.data();
  for_each(context_, charts_.size(),
           PackColours{texels_of(texture_), solving_.is_under_way ? change_.data() : nullptr,
                       static_cast<glm::vec3*>(packed)});
  if (context_.is_cuda()) context_.download(rgb.data(), packed, rgb.size() * sizeof(float));
  return rgb;
}

std::vector<View> TextureSolver::lasting_arrays(bool solving) const {
  std::vector<View> arrays{texture_[0].sliced(3, 0, 3), coverage_.floats({1, height_, width_, 1})};
  if (!solving) return arrays;
  arrays.insert(arrays.end(),
                {change_.floats({1, height_, width_, 3}), residual_.floats({1, height_, width_, 4}),
                 direction_[0].sliced(3, 0, 3), compliance_.floats({1, height_, width_, 1})});
  return arrays;
}

void TextureSolver::take_up(const Solving& solving) {
  solving_ = solving;
  texture_.rebuild(context_);
  if (!solving.is_under_way) return;
  clear(context_, direction_[0].sliced(3, 3, 1));
  sample_seam_compliance();
}

}  // namespace mipgrad::fit
