#include "raster/cuda/schedule.cuh"
#include "rasterize/stages.h"
#include "rasterize/wireframe.h"

namespace mipgrad::cuda {
namespace {

using math::FragmentKey;

struct NearestKeys {
  __device__ static math::PointSpread spread() { return {}; }

  Drawing drawing;
  kernels::PeeledLayer behind;
  FragmentKey* keys;

  __device__ bool is_idle() const { return false; }
  __device__ bool wants(int, const PixelBox&) const { return true; }

  __device__ __forceinline__ FragmentKey key(const Pixel& p, int triangle,
                                             const Coverage& coverage) const {
    const int x = drawing.grid.x(p.column), y = drawing.grid.y(p.row);
    if (!coverage.covers(x, y)) return math::kNoFragment;
    const FragmentKey found = drawing.key(coverage, triangle, x, y);
    return behind.triangle && found <= behind.last_key(p) ? math::kNoFragment : found;
  }

  __device__ __forceinline__ void draw(const Pixel& p, int triangle,
                                       const Coverage& coverage) const {
    const FragmentKey found = key(p, triangle, coverage);
    if (found != math::kNoFragment) kernels::keep_nearest(keys + drawing.extent.index(p), found);
  }
};

/// Large triangles meet the others' keys in registers, on their way to the outputs.
template <class Real>
struct FinishTile {
  using State = FragmentKey;

  NearestKeys nearest;
  kernels::WriteFragments<Real> write;

  __device__ bool wants(int, const PixelBox&) const { return true; }
  __device__ State begin(const Pixel& p) const {
    return __ldcs(nearest.keys + nearest.drawing.extent.index(p));
  }
  __device__ __forceinline__ void draw(State& key, const Pixel& p, int triangle,
                                       const Coverage& coverage) const {
    key = math::min(key, nearest.key(p, triangle, coverage));
  }
  __device__ __forceinline__ void end(State key, const Pixel& p) const { write(p, key); }
};

}  // namespace

void rasterize(const Context& context, const kernels::Rasterization& job) {
  const Extent& extent = job.drawing.extent;
  const std::int64_t bytes = extent.pixels() * sizeof(FragmentKey) + extent.images * sizeof(int);
  const std::shared_ptr<void> memory = context.allocate(bytes);
  fill_bytes(context, memory.get(), 0xFF, bytes);
  const NearestKeys nearest{job.drawing, job.behind, static_cast<FragmentKey*>(memory.get())};
  with_real_type(job.drawing.mesh.real, [&]<class Real>(Real) {
    draw_triangles(context, job.drawing, job.ranges, nearest,
                   FinishTile<Real>{nearest, {job.drawing.mesh, job.fragments}},
                   reinterpret_cast<int*>(nearest.keys + extent.pixels()));
  });
}

MIPGRAD_FRAGMENT_KERNELS(MIPGRAD_DEFINE_SCHEDULED)

}  // namespace mipgrad::cuda
