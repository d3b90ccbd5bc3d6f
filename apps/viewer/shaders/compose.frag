// From layers, which are linear and premultiplied by coverage, to what is shown.
uniform sampler2D first, second, ramp;
uniform int mode;  // A Composition.
uniform float error_range;
out vec4 result;

vec3 to_srgb(vec4 layer) {
  vec3 c = clamp(layer.rgb / max(layer.a, 1e-6), 0.0, 1.0);
  return mix(12.92 * c, 1.055 * pow(c, vec3(1.0 / 2.4)) - 0.055, greaterThan(c, vec3(0.0031308)));
}

vec3 ramp_at(float share) {
  return texelFetch(ramp, ivec2(clamp(share, 0.0, 1.0) * 255.0 + 0.5, 0), 0).rgb;
}

void main() {
  vec4 a = texelFetch(first, ivec2(gl_FragCoord.xy), 0);
  vec4 b = texelFetch(second, ivec2(gl_FragCoord.xy), 0);
  vec3 colour = to_srgb(a), error = colour - to_srgb(b);
  float squared = dot(error, error) / 3.0, share = b.r / max(b.a, 1e-6);
  if (mode == SQUARED_ERROR) {
    result = a.a == 1.0 ? vec4(squared, 0.0, 0.0, 1.0) : vec4(0.0);
    return;
  }
  float grey = dot(colour, vec3(0.3, 0.55, 0.15));
  if (mode == DIFFERENCE) colour = ramp_at(sqrt(squared) / error_range);
  if (mode == TINTED) colour = ramp_at(share) * (0.76 + 0.3 * grey);
  if (mode == OUTLINED) colour = mix(0.55 * mix(colour, vec3(grey), 0.6), ramp_at(0.8), share);
  if (mode == SHADED) colour *= 0.55 + 0.45 * share;
  if (mode == CLAY) colour = vec3(0.74, 0.72, 0.68) * (0.3 + 0.7 * share);

  vec2 from_light = gl_FragCoord.xy / vec2(textureSize(first, 0)) - vec2(0.5, 0.42);
  float glow = exp(-4.5 * dot(from_light, from_light));
  vec3 backdrop = mix(vec3(11.0, 13.0, 17.0), vec3(44.0, 50.0, 64.0), glow) / 255.0;
  result = vec4(mix(backdrop, colour, a.a), 1.0);
}
