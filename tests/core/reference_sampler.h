// The sampler of docs/sampler.md, slowly, in float64. It shares no code with the library.
#pragma once

#include <mipgrad/math/options.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

namespace mipgrad::testing::reference {

struct Size {
  int height, width;
};
struct Texel {
  int level, row, column;
  double weight;
};
struct Tap {
  double u, v, lod, weight;
};
using Matrix = std::array<double, 4>;

/// −1 where there is no texel.
inline int wrapped(long i, int size, Wrap wrap) {
  if (wrap == Wrap::repeat) return static_cast<int>((i % size + size) % size);
  while (wrap == Wrap::reflection && (i < 0 || i >= size)) i = i < 0 ? -1 - i : 2 * size - 1 - i;
  if (wrap == Wrap::zeros && (i < 0 || i >= size)) return -1;
  return static_cast<int>(std::clamp<long>(i, 0, size - 1));
}

inline double kernel(double distance, Filter filter) {
  const double d = std::abs(distance), a = -0.75;
  if (filter == Filter::nearest) return d < 0.5 ? 1 : 0;
  if (filter == Filter::bilinear) return std::max(0.0, 1 - d);
  if (d <= 1) return (a + 2) * d * d * d - (a + 3) * d * d + 1;
  return d < 2 ? a * d * d * d - 5 * a * d * d + 8 * a * d - 4 * a : 0;
}

inline std::vector<Tap> opengl_taps(const Matrix& j, Size size, double widest,
                                    const SampleOptions& options) {
  const auto length = [&](int row) {
    return std::hypot(j[2 * row] * size.width, j[2 * row + 1] * size.height, 1e-6);
  };
  const int row = length(0) > length(1) ? 0 : 1;
  int n = static_cast<int>(
      std::min<double>(std::ceil(length(row) / length(1 - row)), options.max_anisotropy));
  const double width = length(row) / n;
  const double clip = options.clip_footprint && width > widest ? widest / width : 1;
  if (options.force_max_taps) n = options.max_anisotropy;
  std::vector<Tap> taps;
  for (int i = 0; i < n; ++i) {
    const double t = clip * ((i + 1.0) / (n + 1) - 0.5);
    taps.push_back({t * j[2 * row], t * j[2 * row + 1], std::log2(width), 1.0 / n});
  }
  return taps;
}

inline std::vector<Tap> ellipse_taps(const Matrix& j, Size size, double widest,
                                     const SampleOptions& options) {
  // The singular values of a 2 × 2 matrix, from its rotating and mirroring parts.
  const double a = j[0] * size.width, b = j[2] * size.width;
  const double c = j[1] * size.height, d = j[3] * size.height;
  const double turn = std::hypot(a + d, c - b) / 2, mirror = std::hypot(a - d, c + b) / 2;
  const double s1 = turn + mirror, s2 = std::abs(turn - mirror);
  const double angle = (std::atan2(c - b, a + d) + std::atan2(c + b, a - d)) / 2;
  const int most = options.max_anisotropy;
  const double w = std::max({std::sqrt(0.64 * s2 * 0.64 * s2 + 0.58), s1 / most, 1.0});
  const double minor = std::max(s2, w);
  const double excess = std::max(0.0, s1 * s1 - minor * minor) / std::pow(1.1 * w, 2);
  const double span =
      std::min<double>(most, std::sqrt(1 + std::min(2.5 * excess, 0.85 + 0.9 * excess)));
  const double step = 1.1 * (options.clip_footprint ? std::min(w, widest) : w);

  std::vector<Tap> taps;
  const auto add = [&](double offset, double weight) {
    taps.push_back({offset * step * std::cos(angle) / size.width,
                    offset * step * std::sin(angle) / size.height, std::log2(w), weight});
  };
  if (options.force_max_taps && most > 1) {
    for (int i = 0; i < most; ++i) add((span - 1) * (i / (most - 1.0) - 0.5), 1.0 / most);
    return taps;
  }
  for (int pairs = 0; 2 * pairs < span; ++pairs) {
    const double left = span - 2 * pairs, offset = std::max(0.0, (left - 1) / 2);
    add(-offset, std::min(left, 2.0) / 2 / span);
    add(offset, std::min(left, 2.0) / 2 / span);
  }
  return taps;
}

inline std::vector<Tap> footprint_taps(const Matrix& j, Size size, double widest,
                                       const SampleOptions& options) {
  if (options.footprint == Footprint::opengl) return opengl_taps(j, size, widest, options);
  if (options.footprint == Footprint::ellipse) return ellipse_taps(j, size, widest, options);
  std::vector<Tap> taps;
  for (const Tap& tap :
       ellipse_taps({j[0] / 2, j[1] / 2, j[2] / 2, j[3] / 2}, size, widest, options)) {
    for (const double x : {-0.25, 0.25}) {
      for (const double y : {-0.25, 0.25}) {
        taps.push_back(
            {tap.u + x * j[0] + y * j[2], tap.v + x * j[1] + y * j[3], tap.lod, tap.weight / 4});
      }
    }
  }
  return taps;
}

inline std::vector<Texel> texels(const std::vector<Size>& sizes, double u, double v,
                                 const Matrix& jacobian, double bias,
                                 const SampleOptions& options) {
  const int last = static_cast<int>(sizes.size()) - 1;
  std::vector<Texel> result;
  for (const Tap& tap : footprint_taps(jacobian, sizes[0], std::exp2(last), options)) {
    const double lod = std::clamp<double>(tap.lod + bias, 0, last);
    for (int level = static_cast<int>(lod); level <= std::ceil(lod); ++level) {
      const auto [height, width] = sizes[level];
      const double x = (u + tap.u) * width - 0.5, y = (v + tap.v) * height - 0.5;
      for (long row = std::lround(y) - 2; row <= std::lround(y) + 2; ++row) {
        const double down = kernel(y - row, options.filter);
        for (long column = std::lround(x) - 2; down != 0 && column <= std::lround(x) + 2;
             ++column) {
          const Texel texel{
              level, wrapped(row, height, options.wrap.v), wrapped(column, width, options.wrap.u),
              tap.weight * (1 - std::abs(lod - level)) * down * kernel(x - column, options.filter)};
          if (texel.row >= 0 && texel.column >= 0 && texel.weight != 0) result.push_back(texel);
        }
      }
    }
  }
  return result;
}

}  // namespace mipgrad::testing::reference
