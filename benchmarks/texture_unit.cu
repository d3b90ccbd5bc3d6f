#include <memory>
#include <vector>

#include "runtime/launch.cuh"
#include "runtime/parallel.h"
#include "texture_unit.h"

namespace {

using namespace mipgrad;

constexpr int kMostTextures = 4, kTile = 16;

struct Textures {
  cudaTextureObject_t objects[kMostTextures];
};

__global__ void lookup_kernel(const Textures textures, const float2* uv, const float4* jacobian,
                              int rows, int columns, int channels, float* output) {
  const int x = blockIdx.x * kTile + threadIdx.x, y = blockIdx.y * kTile + threadIdx.y;
  if (x >= columns || y >= rows) return;
  const std::int64_t i = std::int64_t{y} * columns + x;
  const float2 at = uv[i];
  const float4 j = jacobian[i];
#pragma unroll
  for (int k = 0; k < kMostTextures; ++k) {
    if (4 * k >= channels) break;
    const auto value = tex2DGrad<float4>(textures.objects[k], at.x, at.y, {j.x, j.y}, {j.z, j.w});
    float* const target = output + i * channels + 4 * k;
    if (channels == 3) {
      target[0] = value.x, target[1] = value.y, target[2] = value.z;
    } else {
      *reinterpret_cast<float4*>(target) = value;
    }
  }
}

/// Channels `first` to `first` + 3 of the levels, as a mipmapped texture.
class Texture {
 public:
  Texture(const Context& context, Levels levels, int first) {
    const cudaChannelFormatDesc format = cudaCreateChannelDesc<float4>();
    const cudaExtent size = make_cudaExtent(levels[0].shape[2], levels[0].shape[1], 0);
    cuda::check(cudaMallocMipmappedArray(&array_, &format, size, levels.size()), "making mipmaps");
    for (int i = 0; i < levels.size(); ++i) {
      const Shape shape = levels[i].shape;
      const Tensor padded(context, DType::float32, {1, shape[1], shape[2], 4});
      const std::int64_t count = std::min<std::int64_t>(4, shape[3] - first);
      clear(context, padded);
      copy(context, levels[i].sliced(3, first, count), padded.view().sliced(3, 0, count));
      context.synchronize();
      cudaArray_t level = nullptr;
      cuda::check(cudaGetMipmappedArrayLevel(&level, array_, i), "finding a mipmap");
      const std::size_t row = shape[2] * sizeof(float4);
      cuda::check(cudaMemcpy2DToArray(level, 0, 0, padded.view().data, row, row, shape[1],
                                      cudaMemcpyDeviceToDevice),
                  "filling a mipmap");
    }
    cudaResourceDesc resource{};
    resource.resType = cudaResourceTypeMipmappedArray;
    resource.res.mipmap.mipmap = array_;
    cudaTextureDesc sampler{};
    sampler.addressMode[0] = sampler.addressMode[1] = cudaAddressModeClamp;
    sampler.filterMode = sampler.mipmapFilterMode = cudaFilterModeLinear;
    sampler.normalizedCoords = 1;
    sampler.maxAnisotropy = 16;
    sampler.maxMipmapLevelClamp = static_cast<float>(levels.size() - 1);
    cuda::check(cudaCreateTextureObject(&object_, &resource, &sampler, nullptr),
                "making a texture");
  }
  Texture(const Texture&) = delete;
  Texture& operator=(const Texture&) = delete;
  ~Texture() {
    cudaDestroyTextureObject(object_);
    cudaFreeMipmappedArray(array_);
  }

  cudaTextureObject_t object() const { return object_; }

 private:
  cudaMipmappedArray_t array_ = nullptr;
  cudaTextureObject_t object_ = 0;
};

}  // namespace

std::function<void()> texture_unit_forward(const Context& context, Levels levels,
                                           const SamplePoints& points, const View& output) {
  const int rows = output.shape[1], columns = output.shape[2], channels = output.shape[3];
  std::vector<std::shared_ptr<Texture>> alive;
  Textures textures{};
  for (int k = 0; k < kMostTextures && 4 * k < channels; ++k) {
    alive.push_back(std::make_shared<Texture>(context, levels, 4 * k));
    textures.objects[k] = alive.back()->object();
  }
  const auto* jacobian = points.jacobian.value_or(ConstView()).as<float4>();
  const dim3 blocks(divide_up(columns, kTile), divide_up(rows, kTile));
  return [=, owners = std::move(alive)] {
    cuda::launch(context, lookup_kernel, {blocks, dim3(kTile, kTile)}, textures,
                 points.uv.as<float2>(), jacobian, rows, columns, channels, output.as<float>());
  };
}
