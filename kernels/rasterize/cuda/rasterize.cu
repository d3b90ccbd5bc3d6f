#include "raster/cuda/schedule.cuh"
#include "rasterize/stages.h"
#include "rasterize/wireframe.h"

namespace mipgrad::cuda {
namespace {

using math::FragmentKey;

/// Calls visit(column, row) for one of kLanes lanes' share of a box's pixels.
template <int kLanes, class Visit>
__device__ __forceinline__ void share_pixels(int width, int height, int lane, const Visit& visit) {
  int rows = 0, columns = 1, row = 0, column = 0;
  if constexpr (kLanes > 1) {
    rows = small_quotient(kLanes, width), columns = kLanes - rows * width;
    row = small_quotient(lane, width), column = lane - row * width;
  }
#pragma unroll 1
  while (row < height) {
    visit(column, row);
    row += rows, column += columns;
    if (column >= width) ++row, column -= width;
  }
}

/// The usual jobs get kernels of their own: float32, with no layer to draw behind.
enum class Job : std::uint8_t { in_clip_space, in_pixel_space, any };

/// A Painter. Large triangles meet the others' keys in registers, on their way to the outputs.
template <class Real, Job kJob>
struct NearestKeys {
  static constexpr bool kIsOftenIdle = false;
  static constexpr int kBlocksAtOnce = 8;
  static constexpr bool kSkipsEdges = true;
  using State = FragmentKey;

  struct alignas(16) Patch {
    math::SmallCoverage coverage;
    int left, top, width, height, triangle;
  };

  Drawing job;
  kernels::PeeledLayer behind;
  FragmentKey* keys;
  kernels::WriteFragments<Real> write;

  MIPGRAD_INLINE Drawing drawing() const {
    if (kJob == Job::any) return job;
    return job.of(DType::float32,
                  kJob == Job::in_clip_space ? VertexSpace::clip : VertexSpace::pixel);
  }
  __device__ static math::PointSpread spread() { return {}; }
  __device__ bool is_idle() const { return false; }
  __device__ bool wants(int, const PixelBox&) const { return true; }

  __device__ __forceinline__ FragmentKey key(const Pixel& p, float depth, int triangle) const {
    const FragmentKey found = drawing().key(depth, triangle);
    return kJob == Job::any && found <= behind.last_key(p) ? math::kNoFragment : found;
  }

  __device__ Patch patch(const PixelBox& box, int triangle, const Coverage& coverage) const {
    const auto small = math::SmallCoverage::of(coverage, job.grid, box);
    return {small, box.left, box.top, box.width(), box.height(), triangle};
  }

  /// A lane fills a few pixels alone, and the whole warp fills more.
  __device__ __forceinline__ void paint(int image, bool has_patch, const Patch& own,
                                        int per_warp) const {
    __shared__ Patch patches[kDrawThreads];
    const int lane = threadIdx.x % kWarpSize;
    const bool shares = has_patch && own.width * own.height > 2 * per_warp;
    if (shares) patches[threadIdx.x] = own;
    if (has_patch && !shares) fill<1>(image, own, 0);
    unsigned waiting = __ballot_sync(kFullWarp, shares);
    __syncwarp();
    for (; waiting != 0; waiting &= waiting - 1) {
      const Patch next = patches[threadIdx.x - lane + __ffs(waiting) - 1];
      fill<kWarpSize>(image, next, lane);
    }
    __syncwarp();
  }

  template <int kLanes>
  __device__ __forceinline__ void fill(int image, const Patch& patch, int lane) const {
    FragmentKey* const first = keys + job.extent.index({image, patch.top, patch.left});
    share_pixels<kLanes>(patch.width, patch.height, lane, [&](int column, int row) {
      if (!patch.coverage.covers(column, row)) return;
      const Pixel p{image, patch.top + row, patch.left + column};
      FragmentKey* const in_row = stepped(first, row, job.extent.width * sizeof(FragmentKey));
      kernels::keep_nearest(stepped(in_row, column, sizeof(FragmentKey)),
                            key(p, patch.coverage.depth(job.grid, column, row), patch.triangle));
    });
  }

  __device__ bool has_tile(int, const PixelBox&, int) const { return true; }
  __device__ State begin(const Pixel& p) const { return __ldcs(keys + job.extent.index(p)); }

  __device__ __forceinline__ void draw(State& nearest, const Pixel& p,
                                       const SetUpTriangle& drawn) const {
    const int x = job.grid.x(p.column), y = job.grid.y(p.row);
    if (!drawn.covers_box && !drawn.coverage.covers(x, y)) return;
    nearest = math::min(nearest, key(p, drawn.coverage.depth(x, y), drawn.triangle));
  }

  __device__ __forceinline__ void end(State nearest, const Pixel& p) const {
    kernels::WriteFragments<Real> known = write;
    known.mesh = drawing().mesh;
    known(p, nearest);
  }
};

template <class Real, Job kJob>
void draw_nearest(const Context& context, const kernels::Rasterization& job) {
  const Extent& extent = job.drawing.extent;
  const std::int64_t bytes = extent.pixels() * sizeof(FragmentKey) + extent.images * sizeof(int);
  const std::shared_ptr<void> memory = context.allocate(bytes);
  fill_bytes(context, memory.get(), 0xFF, bytes);
  auto* const keys = static_cast<FragmentKey*>(memory.get());
  draw_triangles(
      context, job.ranges,
      NearestKeys<Real, kJob>{job.drawing, job.behind, keys, {job.drawing.mesh, job.fragments}},
      reinterpret_cast<int*>(keys + extent.pixels()));
}

}  // namespace

void rasterize(const Context& context, const kernels::Rasterization& job) {
  const kernels::MeshJob& mesh = job.drawing.mesh;
  if (mesh.real != DType::float32 || job.behind.triangle) {
    return with_real_type(mesh.real,
                          [&]<class Real>(Real) { draw_nearest<Real, Job::any>(context, job); });
  }
  if (mesh.viewport.space == VertexSpace::clip) {
    return draw_nearest<float, Job::in_clip_space>(context, job);
  }
  draw_nearest<float, Job::in_pixel_space>(context, job);
}

MIPGRAD_FRAGMENT_KERNELS(MIPGRAD_DEFINE_SCHEDULED)

}  // namespace mipgrad::cuda
