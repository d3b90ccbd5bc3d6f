// mipgrad's sampler, forward only, for GLSL 3.30, GLSL ES 3.00 and Vulkan. docs/glsl.md shows its
// use. It follows include/mipgrad/math header by header, and a test holds the two together.
#ifndef MIPGRAD_GLSL
#define MIPGRAD_GLSL

// The values of mipgrad::Footprint, Filter and Wrap.
const int MIPGRAD_ELLIPSE = 0, MIPGRAD_OPENGL = 1, MIPGRAD_BOX = 2;
const int MIPGRAD_NEAREST = 0, MIPGRAD_BILINEAR = 1, MIPGRAD_BICUBIC = 2;
const int MIPGRAD_REPEAT = 0, MIPGRAD_BORDER = 1, MIPGRAD_REFLECTION = 2, MIPGRAD_ZEROS = 3;

// A wrap mode for each axis, packed as mipgrad::Wraps is. A macro can be part of a constant.
#define MIPGRAD_WRAPS(u, v) ((u) == (v) ? (u) : (u) | ((v) + 1) << 4)

struct MipgradOptions {
  int footprint;
  int texel_filter;  // GLSL reserves the word "filter".
  int wrap;          // One mode for both axes, or MIPGRAD_WRAPS(u, v).
  int max_anisotropy;
  bool force_max_taps;
  bool clip_footprint;
};

const MipgradOptions MIPGRAD_DEFAULTS =
    MipgradOptions(MIPGRAD_ELLIPSE, MIPGRAD_BILINEAR, MIPGRAD_REPEAT, 16, false, false);

// footprint.h. Columns of a Jacobian `j` are d uv / dx and d uv / dy, in texels of level 0.

struct MipgradLine {
  vec2 stride;  // From tap to tap.
  float span;   // There are ceil(span) taps.
  float width;  // Of the filter at each tap.
};

MipgradLine mipgrad_opengl_line(mat2 j, float most, bool force) {
  float px = sqrt(dot(j[0], j[0]) + 1e-12), py = sqrt(dot(j[1], j[1]) + 1e-12);
  // A GPU's division is inexact, and x / x must not round up to two taps.
  float needed = px == py ? 1.0 : min(ceil(max(px, py) / min(px, py)), most);
  float count = force ? most : needed;
  return MipgradLine((px > py ? j[0] : j[1]) / (count + 1.0), count, max(px, py) / needed);
}

MipgradLine mipgrad_ellipse_line(mat2 j, float most, bool force) {
  const float minor_axis_share = 0.64, least_width2 = 0.58, tap_step = 1.1;
  const float steep_growth = 2.5, long_growth = 0.9, head_start = 0.85;
  vec2 squares = j[0] * j[0] + j[1] * j[1];
  float uv = j[0].x * j[0].y + j[1].x * j[1].y;
  float mean = (squares.x + squares.y) * 0.5, skew = (squares.x - squares.y) * 0.5;
  float spread = sqrt(skew * skew + uv * uv + 1e-16);
  float major2 = mean + spread, minor2 = mean - spread;

  float across2 = minor2 * (minor_axis_share * minor_axis_share) + least_width2;
  float width2 = max(max(across2, major2 / (most * most)), 1.0);
  float width = sqrt(width2);
  float excess = max(major2 - max(minor2, width2), 0.0) / (width2 * (tap_step * tap_step));
  float span = min(sqrt(min(excess * steep_growth, excess * long_growth + head_start) + 1.0), most);

  float along = spread + abs(skew);
  float squeeze = force ? (span - 1.0) / max(most - 1.0, 1.0) : 1.0;
  vec2 axis = normalize(skew >= 0.0 ? vec2(along, uv) : vec2(uv, along));
  return MipgradLine(axis * (width * tap_step * squeeze), force ? most : span, width);
}

mat2 mipgrad_in_texels(vec2 duv_dx, vec2 duv_dy, vec2 size) {
  return mat2(clamp(duv_dx * size, -1e9, 1e9), clamp(duv_dy * size, -1e9, 1e9));
}

MipgradLine mipgrad_tap_line(mat2 j, int levels, MipgradOptions options) {
  float most = float(options.max_anisotropy);
  MipgradLine line;
  if (options.footprint == MIPGRAD_OPENGL) {
    line = mipgrad_opengl_line(j, most, options.force_max_taps);
  } else {
    float part = options.footprint == MIPGRAD_BOX ? 0.5 : 1.0;
    line = mipgrad_ellipse_line(j * part, most, options.force_max_taps);
  }
  if (options.clip_footprint) line.stride *= min(float(1 << (levels - 1)) / line.width, 1.0);
  return line;
}

// plan.h: where a sample's taps lie, whatever kind of texture they read.

struct MipgradPlan {
  vec2 size;  // Of level 0.
  vec2 uv;
  mat2 jacobian;  // In uv, like the stride.
  vec2 stride;
  float layer, lod;
  ivec2 wraps;
  int texel_filter;
  int taps;             // On all the lines together.
  int line_bits;        // A box has four lines, which take turns.
  float last;           // A line's taps are numbered from -last to last.
  float shortfall;      // By how many strides each half of a line is drawn towards the middle.
  float weight;         // Of a tap.
  float middle_weight;  // Of the one or two in the middle of a line.
  vec4 empty_sum;       // 0, or NaN if a coordinate is.
};

// The third components of `size` and `uv` count and choose an array's layers.
MipgradPlan mipgrad_plan(ivec3 size, int levels, vec3 uv, vec2 duv_dx, vec2 duv_dy, float lod_bias,
                         MipgradOptions options) {
  MipgradPlan plan;
  plan.size = vec2(size.xy);
  plan.uv = uv.xy;
  plan.layer = clamp(roundEven(uv.z), 0.0, float(size.z - 1));
  plan.wraps = ivec2(options.wrap & 15, options.wrap < 16 ? options.wrap : (options.wrap >> 4) - 1);
  plan.texel_filter = options.texel_filter;
  mat2 j = mipgrad_in_texels(duv_dx, duv_dy, plan.size);
  MipgradLine line = mipgrad_tap_line(j, levels, options);
  plan.jacobian = mat2(j[0] / plan.size, j[1] / plan.size);
  plan.stride = line.stride / plan.size;
  plan.lod = clamp(log2(line.width) + lod_bias, 0.0, float(levels - 1));

  float count = ceil(line.span), missing = count - line.span;
  plan.line_bits = options.footprint == MIPGRAD_BOX ? 2 : 0;
  plan.last = 0.5 * (count - 1.0);
  plan.shortfall = 0.5 * missing;
  plan.weight = 1.0 / (line.span * float(1 << plan.line_bits));
  plan.middle_weight = plan.weight * (1.0 - missing * (1.0 - fract(plan.last)));

  bool has_nan = any(isnan(abs(uv.xy) + abs(duv_dx) + abs(duv_dy) + abs(uv.z) + abs(lod_bias)));
  plan.taps = has_nan ? 0 : int(count) << plan.line_bits;
  plan.empty_sum = vec4(has_nan ? uintBitsToFloat(0x7FC00000u) : 0.0);
  return plan;
}

struct MipgradTap {
  vec2 uv;
  float weight;
};

MipgradTap mipgrad_tap(MipgradPlan plan, int index) {
  float place = float(index >> plan.line_bits) - plan.last;
  vec2 uv = plan.uv + (place - sign(place) * plan.shortfall) * plan.stride;
  if (plan.line_bits > 0) uv += plan.jacobian * (vec2(index & 1, (index >> 1) & 1) * 0.5 - 0.25);
  return MipgradTap(uv, abs(place) < 1.0 ? plan.middle_weight : plan.weight);
}

int mipgrad_taps_on(MipgradPlan plan, int level) {
  return abs(plan.lod - float(level)) < 1.0 ? plan.taps : 0;
}

// wrap.h and filter.h, along one axis. Texel i has its centre at i.

float mipgrad_modulo(float x, float period) {
  float rest = x - floor(x / period) * period;
  return rest >= 0.0 && rest <= period ? rest : 0.0;
}

// Far from the origin, a tap's offset would be lost in rounding.
vec2 mipgrad_first_tile(vec2 uv, ivec2 wraps) {
  vec2 phase = vec2(mipgrad_modulo(uv.x, 1.0), mipgrad_modulo(uv.y, 1.0));
  return mix(uv, phase, equal(wraps, ivec2(MIPGRAD_REPEAT)));
}

float mipgrad_wrap_position(float x, float size, int wrap, int texel_filter) {
  if (wrap == MIPGRAD_REPEAT) return mipgrad_modulo(x, size);
  if (wrap == MIPGRAD_REFLECTION) {
    float phase = mipgrad_modulo(abs(x + 0.5), 2.0 * size);
    x = min(phase, 2.0 * size - phase) - 0.5;
  }
  float margin = wrap == MIPGRAD_ZEROS || texel_filter == MIPGRAD_BICUBIC ? 3.0 : 0.0;
  return clamp(x, -margin, size - 1.0 + margin);
}

// For a whole-numbered i. It gives -1 where there is no texel.
int mipgrad_wrap_index(float i, float size, int wrap) {
  if (wrap == MIPGRAD_BORDER) return int(clamp(i, 0.0, size - 1.0));
  if (wrap == MIPGRAD_ZEROS) return i >= 0.0 && i < size ? int(i) : -1;
  float period = wrap == MIPGRAD_REPEAT ? size : 2.0 * size;
  i -= floor((i + 0.5) / period) * period;  // The half keeps an inexact division in its period.
  return int(min(i, 2.0 * size - 1.0 - i));
}

float mipgrad_filter_weight(float offset, int texel_filter) {
  float d = abs(offset);
  if (texel_filter == MIPGRAD_NEAREST) return 1.0;
  if (texel_filter == MIPGRAD_BILINEAR) return 1.0 - d;
  const float a = -0.75;
  if (d > 1.0) return a * (d - 1.0) * (d - 2.0) * (d - 2.0);
  return ((a + 2.0) * d - (a + 3.0)) * d * d + 1.0;
}

// stencil.h: a walk over the texels that one tap reads on one level.

struct MipgradStencil {
  ivec2 wraps;
  int texel_filter;
  vec2 size, centre, first;  // In the level's texels.
  float tap_weight;
  int index, count;  // The walk's place among the texels.
  ivec3 texel;       // The one at that place, with its layer.
  float weight;
};

MipgradStencil mipgrad_stencil(MipgradPlan plan, int level, int tap_index) {
  plan.uv = mipgrad_first_tile(plan.uv, plan.wraps);
  MipgradTap tap = mipgrad_tap(plan, tap_index);
  vec2 size = vec2(max(ivec2(plan.size) >> level, 1)), x = tap.uv * size - 0.5;
  x = vec2(mipgrad_wrap_position(x.x, size.x, plan.wraps.x, plan.texel_filter),
           mipgrad_wrap_position(x.y, size.y, plan.wraps.y, plan.texel_filter));
  int width = 1 << plan.texel_filter;
  vec2 first = width == 1 ? roundEven(x) : floor(x) - float(width / 2 - 1);
  float weight = tap.weight * (1.0 - abs(plan.lod - float(level)));
  return MipgradStencil(plan.wraps, plan.texel_filter, size, x, first, weight, 0, width * width,
                        ivec3(0, 0, plan.layer), 0.0);
}

// Sets `texel` and `weight` from `index`, and returns whether there is a texel there.
bool mipgrad_find_texel(inout MipgradStencil stencil) {
  int width = 1 << stencil.texel_filter, k = stencil.index;
  vec2 i = stencil.first + vec2(k & (width - 1), k >> stencil.texel_filter);
  stencil.texel.x = mipgrad_wrap_index(i.x, stencil.size.x, stencil.wraps.x);
  stencil.texel.y = mipgrad_wrap_index(i.y, stencil.size.y, stencil.wraps.y);
  stencil.weight = mipgrad_filter_weight(stencil.centre.x - i.x, stencil.texel_filter) *
                   mipgrad_filter_weight(stencil.centre.y - i.y, stencil.texel_filter) *
                   stencil.tap_weight;
  return min(stencil.texel.x, stencil.texel.y) >= 0;
}

// The entry points, for each kind of texture. GLSL has no templates, and 3.30 no macros of several
// lines, so they share their loops this way. Every pixel passes through the same levels, since
// Mesa's texelFetch takes one level for 2 x 2 pixels.

#define MIPGRAD_FOR(i, count) for (int i = 0; i < count; ++i)
#define MIPGRAD_EACH_READ MIPGRAD_FOR(level, levels) MIPGRAD_FOR(i, mipgrad_taps_on(plan, level))
#define MIPGRAD_WALK(stencil) for (MipgradStencil at = stencil; at.index < at.count; ++at.index)
#define MIPGRAD_EACH_PLACE MIPGRAD_EACH_READ MIPGRAD_WALK(mipgrad_stencil(plan, level, i))
#define MIPGRAD_EACH_TEXEL MIPGRAD_EACH_PLACE if (mipgrad_find_texel(at))

// GLSL ES has a default precision for no sampler here but sampler2D.
#ifdef GL_ES
#define MIPGRAD_HIGHP highp
#else
#define MIPGRAD_HIGHP
#endif

vec4 mipgrad_sample(sampler2D pyramid, int levels, vec2 uv, vec2 duv_dx, vec2 duv_dy,
                    float lod_bias, MipgradOptions options) {
  ivec3 size = ivec3(textureSize(pyramid, 0), 1);
  MipgradPlan plan = mipgrad_plan(size, levels, vec3(uv, 0.0), duv_dx, duv_dy, lod_bias, options);
  vec4 sum = plan.empty_sum;
  MIPGRAD_EACH_TEXEL sum += at.weight * texelFetch(pyramid, at.texel.xy, level);
  return sum;
}

vec4 mipgrad_sample_hardware(sampler2D pyramid, int levels, vec2 uv, vec2 duv_dx, vec2 duv_dy,
                             float lod_bias, MipgradOptions options) {
  ivec3 size = ivec3(textureSize(pyramid, 0), 1);
  MipgradPlan plan = mipgrad_plan(size, levels, vec3(uv, 0.0), duv_dx, duv_dy, lod_bias, options);
  vec4 sum = plan.empty_sum;
  MIPGRAD_FOR(i, plan.taps) {
    MipgradTap tap = mipgrad_tap(plan, i);
    sum += tap.weight * textureLod(pyramid, tap.uv, plan.lod);
  }
  return sum;
}

vec4 mipgrad_sample(MIPGRAD_HIGHP sampler2DArray pyramid, int levels, vec3 uv, vec2 duv_dx,
                    vec2 duv_dy, float lod_bias, MipgradOptions options) {
  ivec3 size = textureSize(pyramid, 0);
  MipgradPlan plan = mipgrad_plan(size, levels, uv, duv_dx, duv_dy, lod_bias, options);
  vec4 sum = plan.empty_sum;
  MIPGRAD_EACH_TEXEL sum += at.weight * texelFetch(pyramid, at.texel, level);
  return sum;
}

vec4 mipgrad_sample_hardware(MIPGRAD_HIGHP sampler2DArray pyramid, int levels, vec3 uv, vec2 duv_dx,
                             vec2 duv_dy, float lod_bias, MipgradOptions options) {
  ivec3 size = textureSize(pyramid, 0);
  MipgradPlan plan = mipgrad_plan(size, levels, uv, duv_dx, duv_dy, lod_bias, options);
  vec4 sum = plan.empty_sum;
  MIPGRAD_FOR(i, plan.taps) {
    MipgradTap tap = mipgrad_tap(plan, i);
    sum += tap.weight * textureLod(pyramid, vec3(tap.uv, plan.layer), plan.lod);
  }
  return sum;
}

#ifdef VULKAN
// Vulkan lets a texture and a sampler be joined only where they are read.

vec4 mipgrad_sample(MIPGRAD_HIGHP texture2D pyramid, MIPGRAD_HIGHP sampler reader, int levels,
                    vec2 uv, vec2 duv_dx, vec2 duv_dy, float lod_bias, MipgradOptions options) {
  ivec3 size = ivec3(textureSize(sampler2D(pyramid, reader), 0), 1);
  MipgradPlan plan = mipgrad_plan(size, levels, vec3(uv, 0.0), duv_dx, duv_dy, lod_bias, options);
  vec4 sum = plan.empty_sum;
  MIPGRAD_EACH_TEXEL sum += at.weight * texelFetch(sampler2D(pyramid, reader), at.texel.xy, level);
  return sum;
}

vec4 mipgrad_sample_hardware(MIPGRAD_HIGHP texture2D pyramid, MIPGRAD_HIGHP sampler reader,
                             int levels, vec2 uv, vec2 duv_dx, vec2 duv_dy, float lod_bias,
                             MipgradOptions options) {
  ivec3 size = ivec3(textureSize(sampler2D(pyramid, reader), 0), 1);
  MipgradPlan plan = mipgrad_plan(size, levels, vec3(uv, 0.0), duv_dx, duv_dy, lod_bias, options);
  vec4 sum = plan.empty_sum;
  MIPGRAD_FOR(i, plan.taps) {
    MipgradTap tap = mipgrad_tap(plan, i);
    sum += tap.weight * textureLod(sampler2D(pyramid, reader), tap.uv, plan.lod);
  }
  return sum;
}

vec4 mipgrad_sample(MIPGRAD_HIGHP texture2DArray pyramid, MIPGRAD_HIGHP sampler reader, int levels,
                    vec3 uv, vec2 duv_dx, vec2 duv_dy, float lod_bias, MipgradOptions options) {
  ivec3 size = textureSize(sampler2DArray(pyramid, reader), 0);
  MipgradPlan plan = mipgrad_plan(size, levels, uv, duv_dx, duv_dy, lod_bias, options);
  vec4 sum = plan.empty_sum;
  MIPGRAD_EACH_TEXEL {
    sum += at.weight * texelFetch(sampler2DArray(pyramid, reader), at.texel, level);
  }
  return sum;
}

vec4 mipgrad_sample_hardware(MIPGRAD_HIGHP texture2DArray pyramid, MIPGRAD_HIGHP sampler reader,
                             int levels, vec3 uv, vec2 duv_dx, vec2 duv_dy, float lod_bias,
                             MipgradOptions options) {
  ivec3 size = textureSize(sampler2DArray(pyramid, reader), 0);
  MipgradPlan plan = mipgrad_plan(size, levels, uv, duv_dx, duv_dy, lod_bias, options);
  vec4 sum = plan.empty_sum;
  MIPGRAD_FOR(i, plan.taps) {
    MipgradTap tap = mipgrad_tap(plan, i);
    vec3 at = vec3(tap.uv, plan.layer);
    sum += tap.weight * textureLod(sampler2DArray(pyramid, reader), at, plan.lod);
  }
  return sum;
}
#endif

#endif
