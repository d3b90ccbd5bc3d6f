#include "general_sample/general_stage.h"

namespace mipgrad::kernels {
namespace {

using math::CubeTexel;

template <class Real>
MIPGRAD_INLINE math::CubeLookup<Real> read_lookup(const CoordinateArrays<const void>& arrays,
                                                  std::int64_t i) {
  Real p[kMaxCoordinates];
  MIPGRAD_UNROLL
  for (int k = 0; k < kMaxCoordinates; ++k) p[k] = read_coordinate<Real>(arrays, 3, i, k);
  return cube_lookup_from(p);
}

template <class Real>
struct CubeForward {
  static constexpr int kBlock = 4;  // Channels whose sums stay in registers.

  Texels<Real> texels;
  CoordinateArrays<const void> coordinates;
  SampleOptions options;
  Real* output;

  MIPGRAD_INLINE void operator()(std::int64_t i, std::int64_t) const {
    const math::CubeLookup<Real> at = read_lookup<Real>(coordinates, i);
    const std::int64_t slice = texels.first_slice(i);
    for (std::int64_t first = 0; first < texels.channels; first += kBlock) {
      const auto count = static_cast<int>(math::min<std::int64_t>(kBlock, texels.channels - first));
      Real sum[kBlock] = {};
      math::visit_cube_lookup(texels.values, at, options, [&](int level, CubeTexel t, Real weight) {
        const auto face = texels.values.levels[level].at(slice + t.face, first);
        const Real* texel = face.texel(t.column, t.row);
        MIPGRAD_UNROLL
        for (int c = 0; c < kBlock; ++c) {
          if (c < count) sum[c] += weight * texel[c * face.channel_stride];
        }
      });
      MIPGRAD_UNROLL
      for (int c = 0; c < kBlock; ++c) {
        if (c < count) output[i * texels.channels + first + c] = sum[c];
      }
    }
  }
};

template <class Real>
struct CubeScatter {
  Texels<Real> texels;
  CoordinateArrays<const void> coordinates;
  SampleOptions options;

  MIPGRAD_INLINE void operator()(std::int64_t i, std::int64_t copy) const {
    const std::int64_t slice = texels.first_slice(i);
    math::visit_cube_lookup(texels.values, read_lookup<Real>(coordinates, i), options,
                            [&](int level, CubeTexel t, Real weight) {
                              texels.scatter(i, copy, level, slice + t.face, t.column, t.row,
                                             weight);
                            });
  }
};

template <class Real>
struct CubeCoordinateGradient {
  Texels<Real> texels;
  CoordinateArrays<const void> coordinates;
  SampleOptions options;
  CoordinateArrays<void> gradients;

  MIPGRAD_INLINE void operator()(std::int64_t i, std::int64_t) const {
    const std::int64_t slice = texels.first_slice(i);
    const math::CubeLookup<Real> g = math::visit_cube_gradient(
        texels.values, read_lookup<Real>(coordinates, i), options, [&](int level, CubeTexel t) {
          return texels.dot(i, level, slice + t.face, t.column, t.row);
        });
    const Real list[kMaxCoordinates] = {g.direction.x, g.direction.y, g.direction.z, g.by_x.x,
                                        g.by_x.y,      g.by_x.z,      g.by_y.x,      g.by_y.y,
                                        g.by_y.z,      g.lod_bias};
    MIPGRAD_UNROLL
    for (int k = 0; k < kMaxCoordinates; ++k) {
      if (Real* place = coordinate<Real>(gradients, 3, i, k)) *place = list[k];
    }
  }
};

}  // namespace

void sample_cube(const Context& context, const GeneralJob& job, void* output) {
  with_real_type(job.levels[0].dtype, [&]<class Real>(Real) {
    for_each_sample(context, job, nullptr,
                    CubeForward<Real>{
                        {job, nullptr}, job.coordinates, job.options, static_cast<Real*>(output)});
  });
}

void sample_cube_backward(const Context& context, const GeneralJob& job,
                          const GeneralGradientJob& gradients) {
  with_real_type(job.levels[0].dtype, [&]<class Real>(Real) {
    const Texels<Real> texels(job, &gradients);
    if (texels.has_sums) {
      for_each_sample(context, job, &gradients,
                      CubeScatter<Real>{texels, job.coordinates, job.options});
    }
    const auto& wanted = gradients.coordinates;
    if (wanted.data[0] || wanted.data[1] || wanted.data[2]) {
      for_each_sample(context, job, nullptr,
                      CubeCoordinateGradient<Real>{texels, job.coordinates, job.options, wanted});
    }
  });
}

}  // namespace mipgrad::kernels
