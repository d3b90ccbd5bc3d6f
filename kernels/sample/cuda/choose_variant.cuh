// Which Variant a job gets. Only the common cases have one of their own, as each costs seconds to
// build.
#pragma once

#include "sample/cuda/order.h"
#include "sample/cuda/variant.cuh"
#include "sample/set.h"

namespace mipgrad::cuda {

/// Calls body(Variant{}) if the texels are one group.
template <class T, int Width, Taps kTaps, Source kSource, class Body>
bool try_one_group(Layout layout, const Body& body) {
  if (layout == Layout::rgb) return body(Variant<T, Width, Layout::rgb, kTaps, kSource>{}), true;
  if (layout == Layout::rgba) return body(Variant<T, Width, Layout::rgba, kTaps, kSource>{}), true;
  return false;
}

/// The same if any tuned layout fits.
template <class T, int Width, Taps kTaps, class Body>
bool try_layouts(Layout layout, const Body& body) {
  if (try_one_group<T, Width, kTaps, Source::texture>(layout, body)) return true;
  constexpr Layout kMany = kTaps == Taps::any ? Layout::quads : Layout::lanes;
  if (layout != Layout::lanes && layout != kMany) return false;
  return body(Variant<T, Width, kMany, kTaps>{}), true;
}

template <Pass kPass, class T, int Width, class Body>
void choose_variant([[maybe_unused]] Layout layout, [[maybe_unused]] const SampleOptions& options,
                    const Body& body) {
  constexpr bool kIsFloat = std::is_same_v<T, float>;
  [[maybe_unused]] const bool is_line = options.footprint != Footprint::box;
  if constexpr (kIsCode<T>) {
    if constexpr (kPass == Pass::forward && Width == 2) {
      if (is_line && options.max_anisotropy == 1
              ? try_one_group<T, 2, Taps::one, Source::texture>(layout, body)
          : is_line ? try_one_group<T, 2, Taps::line, Source::texture>(layout, body)
                    : try_one_group<T, 2, Taps::any, Source::texture>(layout, body)) {
        return;
      }
    }
    body(AnyVariant<Width>{});
  } else {
    if constexpr (kIsFloat && Width == 2) {
      if (is_line && (options.max_anisotropy == 1 ? try_layouts<T, 2, Taps::one>(layout, body)
                                                  : try_layouts<T, 2, Taps::line>(layout, body))) {
        return;
      }
    }
    if constexpr (std::is_same_v<T, Half> && Width == 2) {
      if (is_line && try_layouts<T, 2, Taps::line>(layout, body)) return;
    }
    if constexpr (kIsFloat ? Width > 1 : sizeof(T) == 2 && Width == 2) {
      if (try_layouts<T, Width, Taps::any>(layout, body)) return;
    }
    body(Variant<T, Width, Layout::any>{});
  }
}

/// Calls body(Variant{}).
template <Pass kPass, class Body>
void with_variant(const kernels::SampleJob& job, Layout layout, const Body& body) {
  with_texel_type(job.levels[0].dtype, [&]<class T>(T) {
    with_filter_width(job.options.filter, [&]<int Width>(Int<Width>) {
      choose_variant<kPass, T, Width>(layout, job.options, body);
    });
  });
}

/// The same for a set. `samples` is the output or its gradient.
template <Pass kPass, class Body>
void with_set_variant(const kernels::SetJob& job, const void* samples, const Body& body) {
  const DType dtype = job.levels[0].dtype;
  bool is_tuned = job.options.filter == Filter::bilinear &&
                  job.options.footprint != Footprint::box &&
                  kernels::is_quad_aligned(samples, DType::float32);
  for (int i = 0; i < 2; ++i) is_tuned &= kernels::is_quad_aligned(job.levels[i].data, dtype);
  for (const math::PackedTexture& texture : job.textures)
    is_tuned &= texture.texels_at(0) < INT_MAX / 8;
  const Layout layout = !is_tuned           ? Layout::any
                        : job.channels == 3 ? Layout::rgb
                        : job.channels == 4 ? Layout::rgba
                                            : Layout::any;
  if (dtype == DType::float32 && try_one_group<float, 2, Taps::line, Source::set>(layout, body))
    return;
  if constexpr (kPass == Pass::forward) {
    if (dtype == DType::uint8 &&
        try_one_group<std::uint8_t, 2, Taps::line, Source::set>(layout, body))
      return;
  }
  with_filter_width(job.options.filter, [&]<int Width>(Int<Width>) {
    if (dtype != DType::float64) return body(AnyVariant<Width>{});
    body(Variant<double, Width, Layout::any, Taps::any, Source::set>{});
  });
}

}  // namespace mipgrad::cuda
