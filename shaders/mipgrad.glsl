// mipgrad's sampler, forward only, for GLSL 3.30 and GLSL ES 3.00. docs/glsl.md shows its use.
// It follows include/mipgrad/math function by function, and a test holds the two together.
#ifndef MIPGRAD_GLSL
#define MIPGRAD_GLSL

// The values of mipgrad::Footprint, Filter and Wrap.
const int MIPGRAD_ELLIPSE = 0, MIPGRAD_OPENGL = 1, MIPGRAD_BOX = 2;
const int MIPGRAD_NEAREST = 0, MIPGRAD_BILINEAR = 1, MIPGRAD_BICUBIC = 2;
const int MIPGRAD_REPEAT = 0, MIPGRAD_BORDER = 1, MIPGRAD_REFLECTION = 2, MIPGRAD_ZEROS = 3;

struct MipgradOptions {
  int footprint;
  int texel_filter;  // GLSL reserves the word "filter".
  int wrap;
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
  const float minor_axis_share = 0.68;
  vec2 squares = j[0] * j[0] + j[1] * j[1];
  float uv = j[0].x * j[0].y + j[1].x * j[1].y;
  float mean = (squares.x + squares.y) * 0.5, skew = (squares.x - squares.y) * 0.5;
  float spread = sqrt(skew * skew + uv * uv + 1e-16);
  float major2 = mean + spread, minor2 = mean - spread;

  float width2 =
      max(max(minor2 * (minor_axis_share * minor_axis_share), major2 / (most * most)), 1.0);
  float width = sqrt(width2);
  float span = min(sqrt(max(major2 - max(minor2, width2), 0.0) / width2 + 1.0), most);

  float along = spread + abs(skew);
  float squeeze = force ? (span - 1.0) / max(most - 1.0, 1.0) : 1.0;
  vec2 axis = normalize(skew >= 0.0 ? vec2(along, uv) : vec2(uv, along));
  return MipgradLine(axis * (width * squeeze), force ? most : span, width);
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

// The offset of tap i, in strides, and its weight.
vec2 mipgrad_tap_at(float span, int count, int i) {
  int mirror = count - 1 - i;
  float from_end = float(min(i, mirror));
  float middle = (span - 2.0 * from_end) * (i == mirror ? 1.0 : 0.5);
  return vec2(((span - 1.0) * 0.5 - from_end) * float(sign(i - mirror)),
              (abs(i - mirror) <= 1 ? middle : 1.0) / span);
}

// wrap.h and filter.h, on both axes at once. Texel i has its centre at i.

vec2 mipgrad_modulo(vec2 x, vec2 period) {
  vec2 rest = x - floor(x / period) * period;
  return vec2(rest.x >= 0.0 && rest.x <= period.x ? rest.x : 0.0,
              rest.y >= 0.0 && rest.y <= period.y ? rest.y : 0.0);
}

vec2 mipgrad_wrap_position(vec2 x, vec2 size, MipgradOptions options) {
  if (options.wrap == MIPGRAD_REPEAT) return mipgrad_modulo(x, size);
  if (options.wrap == MIPGRAD_REFLECTION) {
    vec2 phase = mipgrad_modulo(abs(x + 0.5), 2.0 * size);
    x = min(phase, 2.0 * size - phase) - 0.5;
  }
  bool overhangs = options.wrap == MIPGRAD_ZEROS || options.texel_filter == MIPGRAD_BICUBIC;
  float margin = overhangs ? 3.0 : 0.0;
  return clamp(x, vec2(-margin), size - 1.0 + margin);
}

// For a whole-numbered i. The halves keep an inexact division from crossing a period.
vec2 mipgrad_wrap_index(vec2 i, vec2 size, int wrap) {
  if (wrap == MIPGRAD_BORDER || wrap == MIPGRAD_ZEROS) return clamp(i, vec2(0.0), size - 1.0);
  vec2 period = wrap == MIPGRAD_REPEAT ? size : 2.0 * size;
  i -= floor((i + 0.5) / period) * period;
  return min(i, 2.0 * size - 1.0 - i);
}

vec2 mipgrad_filter_weight(vec2 offset, int texel_filter) {
  vec2 d = abs(offset);
  if (texel_filter == MIPGRAD_NEAREST) return vec2(1.0);
  if (texel_filter == MIPGRAD_BILINEAR) return 1.0 - d;
  const float a = -0.75;
  return mix(((a + 2.0) * d - (a + 3.0)) * d * d + 1.0, a * (d - 1.0) * (d - 2.0) * (d - 2.0),
             greaterThan(d, vec2(1.0)));
}

// texture.h: one filtered read of one level.
vec4 mipgrad_read(sampler2D pyramid, int level, vec2 uv, MipgradOptions options) {
  vec2 size = vec2(max(textureSize(pyramid, 0) >> level, 1));
  vec2 x = mipgrad_wrap_position(uv * size - 0.5, size, options);
  int width = 1 << options.texel_filter;
  vec2 first = width == 1 ? roundEven(x) : floor(x) - float(width / 2 - 1);
  vec4 sum = vec4(0.0);
  for (int k = 0; k < width * width; ++k) {
    vec2 i = first + vec2(k & (width - 1), k >> options.texel_filter);
    vec2 texel = mipgrad_wrap_index(i, size, options.wrap);
    vec2 weight = mipgrad_filter_weight(x - i, options.texel_filter);
    if (options.wrap != MIPGRAD_ZEROS || texel == i) {
      sum += weight.x * weight.y * texelFetch(pyramid, ivec2(texel), level);
    }
  }
  return sum;
}

// plan.h. `pyramid` has `levels` mipmap levels. A NaN among the coordinates gives 0.
vec4 mipgrad_sample(sampler2D pyramid, int levels, vec2 uv, vec2 duv_dx, vec2 duv_dy,
                    float lod_bias, MipgradOptions options) {
  if (any(isnan(abs(uv) + abs(duv_dx) + abs(duv_dy) + abs(lod_bias)))) return vec4(0.0);
  if (options.wrap == MIPGRAD_REPEAT) uv = mipgrad_modulo(uv, vec2(1.0));
  vec2 size = vec2(textureSize(pyramid, 0));
  mat2 j = mipgrad_in_texels(duv_dx, duv_dy, size);
  MipgradLine line = mipgrad_tap_line(j, levels, options);
  float lod = clamp(log2(line.width) + lod_bias, 0.0, float(levels - 1));
  int taps = int(ceil(line.span)), parts = options.footprint == MIPGRAD_BOX ? 4 : 1;

  vec4 sum = vec4(0.0);
  // Every pixel walks the same levels, since Mesa's texelFetch takes one level for 2 x 2 pixels.
  for (int level = 0; level < levels; ++level) {
    float share = 1.0 - abs(lod - float(level));
    if (share <= 0.0) continue;
    for (int part = 0; part < parts; ++part) {
      vec2 quarter = parts == 4 ? j * (vec2(part & 1, part >> 1) * 0.5 - 0.25) : vec2(0.0);
      for (int i = 0; i < taps; ++i) {
        vec2 tap = mipgrad_tap_at(line.span, taps, i);
        vec2 at = uv + (quarter + tap.x * line.stride) / size;
        sum += share * tap.y * mipgrad_read(pyramid, level, at, options);
      }
    }
  }
  return sum / float(parts);
}

#endif
