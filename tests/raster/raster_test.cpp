// What only C++ reaches: accumulation, strides, instruction sets and odd input under sanitizers.
// tests/python compares the values with a reference.
#include <mipgrad/math/coverage.h>
#include <mipgrad/mipgrad.h>

#include <climits>
#include <numeric>

#include "support/device_test.h"
#include "support/instruction_sets.h"

namespace mipgrad::testing {
namespace {

constexpr int kImages = 2, kHeight = 37, kWidth = 45, kTriangles = 120, kVertices = 3 * kTriangles;
constexpr DType kReal = DType::float32;

class RasterTest : public DeviceTest {
 protected:
  void TearDown() override { use_instruction_set(0); }

  Tensor integers(const Shape& shape, const std::vector<int>& values) const {
    Tensor result(context(), DType::int32, shape);
    context().upload(result.view().data, values.data(), values.size() * sizeof(int));
    return result;
  }

  std::vector<int> read_integers(const ConstView& view) const {
    std::vector<int> values(view.elements());
    context().download(values.data(), view.data, values.size() * sizeof(int));
    return values;
  }

  Tensor random_tensor(const Shape& shape) {
    return tensor(kReal, shape, random_values(random_, shape.elements()));
  }

  /// Separate triangles of all sizes, slivers among them, some of which reach behind the camera.
  Values soup() {
    Values positions;
    for (int t = 0; t < kImages * kTriangles; ++t) {
      const Values centre = random_values(random_, 3);
      const double size = t % 10 == 0 ? 0.9 : 0.2;
      for (int k = 0; k < 3; ++k) {
        const Values offset = random_values(random_, 4);
        const double w = t % 40 == 0 ? 0.5 + offset[3] : 2 + offset[3];
        positions.insert(positions.end(), {(centre[0] + size * offset[0] * (t % 3 ? 1 : 0.1)) * w,
                                           (centre[1] + size * offset[1]) * w,
                                           (0.7 * centre[2] + 0.2 * offset[2]) * w, w});
      }
    }
    return positions;
  }

  std::vector<int> separate() const {
    std::vector<int> indices(kVertices);
    std::iota(indices.begin(), indices.end(), 0);
    return indices;
  }

  static Shape per_pixel(std::initializer_list<std::int64_t> tail = {}) {
    Shape shape{kImages, kHeight, kWidth};
    for (const std::int64_t size : tail) shape.push_back(size);
    return shape;
  }

  struct Rendered {
    Tensor image, triangle, depth, workspace;
  };

  Rendered rendered(const RenderInputs& inputs, int channels) const {
    const Rendered result{
        poisoned(kReal, per_pixel({channels})), Tensor(context(), DType::int32, per_pixel()),
        poisoned(kReal, per_pixel()),
        Tensor(context(), DType::int32, render_workspace_shape(per_pixel(), kReal))};
    render(context(), inputs, {result.image, result.triangle, result.depth, result.workspace});
    return result;
  }

  /// Calls backward(views, write) to overwrite dense gradients, then to add to transposed ones.
  template <class Backward>
  void expect_any_gradient_is_served(const std::vector<Shape>& shapes, const Backward& backward) {
    std::vector<Tensor> memory;
    std::vector<View> dense, transposed;
    std::vector<Values> before;
    for (const Shape& shape : shapes) {
      dense.push_back(memory.emplace_back(poisoned(kReal, shape)));
      Shape stored = shape;
      std::swap(stored[-1], stored[-2]);
      View view = memory.emplace_back(random_tensor(stored));
      std::swap(view.shape[-1], view.shape[-2]);
      std::swap(view.strides[-1], view.strides[-2]);
      before.push_back(read(transposed.emplace_back(view)));
    }
    backward(dense, Write::overwrite);
    backward(transposed, Write::accumulate);
    for (std::size_t i = 0; i < shapes.size(); ++i) {
      Values expected = read(dense[i]);
      EXPECT_GT(dot(expected, expected), 0) << i;
      for (std::size_t k = 0; k < expected.size(); ++k) expected[k] += before[i][k];
      EXPECT_LT(relative_error(read(transposed[i]), expected), 1e-5) << i;
    }
  }

  std::mt19937 random_{7};
};

TEST_P(RasterTest, EveryInstructionSetDrawsTheSameTriangles) {
  const Tensor positions = tensor(kReal, {kImages, kVertices, 4}, soup());
  const Tensor triangles = integers({kTriangles, 3}, separate());
  const Tensor colours = random_tensor({kVertices, 5});
  const Rendered first = rendered({positions, triangles, colours}, 5);
  for (int turn = 1; turn < kInstructionSets; ++turn) {
    use_instruction_set(turn);
    const Rendered other = rendered({positions, triangles, colours}, 5);
    EXPECT_EQ(read_integers(other.triangle), read_integers(first.triangle));
    EXPECT_EQ(read(other.depth), read(first.depth));
    EXPECT_LT(relative_error(read(other.image), read(first.image)), 1e-3);
  }
}

TEST_P(RasterTest, TheStepsGradientsAccumulateIntoAnyLayout) {
  const Tensor positions = tensor(kReal, {kImages, kVertices, 4}, soup());
  const Tensor triangles = integers({kTriangles, 3}, separate());
  const Tensor values = random_tensor({kVertices, 9}), image = random_tensor(per_pixel({9}));
  const Tensor triangle(context(), DType::int32, per_pixel());
  const Tensor weights = poisoned(kReal, per_pixel({3})),
               slopes = poisoned(kReal, per_pixel({2, 2}));
  const Tensor incoming = random_tensor(per_pixel({9})),
               of_slopes = random_tensor(per_pixel({2, 9}));
  const Tensor boundaries(context(), DType::int32, boundaries_shape(per_pixel(), kReal));
  const MeshView mesh{positions, triangles};
  const Fragments fragments{triangle, weights.view(), {}, slopes.view()};
  rasterize(context(), mesh, fragments);
  find_boundaries(context(), mesh, triangle, boundaries);

  expect_any_gradient_is_served({positions.view().shape}, [&](const auto& views, Write write) {
    rasterize_backward(context(), mesh, triangle, {weights.view(), {}, slopes.view()}, views[0],
                       write);
  });
  expect_any_gradient_is_served({values.view().shape, per_pixel({3}), per_pixel({2, 2})},
                                [&](const auto& views, Write write) {
                                  interpolate_attributes_backward(
                                      context(), {values, triangles}, fragments,
                                      {incoming.view(), of_slopes.view()},
                                      {views[0], views[1], views[2], write});
                                });
  expect_any_gradient_is_served({per_pixel({9}), positions.view().shape, per_pixel({4})},
                                [&](const auto& views, Write write) {
                                  antialias_backward(context(), mesh, boundaries, image, incoming,
                                                     {views[0], views[1], views[2], write});
                                });
}

TEST_P(RasterTest, RendersGradientsAccumulateIntoAnyLayout) {
  const Tensor clip = tensor(kReal, {kImages, kVertices, 4}, soup());
  const Tensor cameras =
      tensor(kReal, {4, 4}, {1, 0.1, 0, 0, 0, 1, 0.1, 0, 0, 0, 1, 0, 0, 0, 0.2, 2.5});
  const Tensor triangles = integers({kTriangles, 3}, separate());
  const Tensor uv = random_tensor({kVertices, 2}), incoming = random_tensor(per_pixel({4}));
  const Pyramid texture(context(), random_tensor({1, 8, 8, 3}), 2);
  const RenderInputs inputs{clip.view().sliced(2, 0, 3), triangles, uv, cameras.view(), texture};
  const Rendered result = rendered(inputs, 4);
  expect_any_gradient_is_served(
      {inputs.vertices.shape, {kVertices, 2}, {4, 4}, texture[0].shape, texture[1].shape},
      [&](const std::vector<View>& views, Write write) {
        render_backward(context(), inputs, result.triangle, result.workspace, incoming,
                        {views[0], views[1], views[2], std::span(views).subspan(3), write});
      });
}

TEST_P(RasterTest, OddPositionsIndicesAndTopologiesStayInBounds) {
  const double odd[] = {NAN, INFINITY, -INFINITY, 0, 1e-42, 1e-20, 1e15, -1e29, 3e38};
  const int odd_indices[] = {-1, -2, kVertices, INT_MAX, INT_MIN, 0, 1};
  const Tensor colours = tensor(kReal, {kVertices, 3}, Values(std::size_t{3} * kVertices, 1));
  for (int round = 0; round < 20; ++round) {
    Values places = soup();
    std::vector<int> indices = separate(), neighbours(kVertices + 1);
    for (int k = 0; k < 150; ++k)
      places[random_() % places.size()] = odd[random_() % std::size(odd)];
    for (int k = 0; k < 20; ++k) indices[random_() % kVertices] = odd_indices[random_() % 7];
    for (int& across : neighbours) {
      across =
          round % 4 == 1 ? odd_indices[random_() % 7] : static_cast<int>(random_() % 900) - 450;
    }
    const Tensor positions = tensor(kReal, {kImages, kVertices, 4}, places);
    const Tensor triangles = integers({kTriangles, 3}, indices);
    const Tensor topology = integers(topology_shape(kTriangles), neighbours);
    RenderInputs inputs{positions, triangles, colours};
    if (round % 2 == 1) inputs.topology = topology.view();
    const Rendered result = rendered(inputs, 3);
    for (const double value : read(result.image)) ASSERT_TRUE(value >= 0 && value < 1.001) << value;
    const Tensor of_positions = poisoned(kReal, positions.view().shape);
    const Tensor of_colours = poisoned(kReal, {kVertices, 3});
    render_backward(context(), inputs, result.triangle, result.workspace, result.image,
                    {of_positions.view(), of_colours.view()});
    for (const double value : read(of_colours)) ASSERT_TRUE(std::isfinite(value));
  }
}

TEST_P(RasterTest, WrongArgumentsAreNamed) {
  const Tensor positions = random_tensor({3, 4}), triangles = integers({1, 3}, {0, 1, 2});
  const Tensor triangle(context(), DType::int32, {1, 4, 4}), image = random_tensor({1, 4, 4, 3});
  EXPECT_EQ(refusal([&] {
              rasterize(context(), {triangles, triangles}, {triangle});
            }),
            "rasterize: positions: expected float32 or float64, got int32");
  EXPECT_EQ(refusal([&] {
              rasterize(context(), {positions, triangles}, {triangle, {}, image.view()});
            }),
            "rasterize: depth: expected shape (1, 4, 4), got (1, 4, 4, 3)");
  EXPECT_EQ(refusal([&] {
              interpolate_attributes(context(), {positions, triangles}, {triangle}, {});
            }),
            "interpolate_attributes: fragments: expected barycentrics, got none");
  const Tensor boundaries(context(), DType::int32, boundaries_shape({1, 4, 4}, kReal));
  EXPECT_EQ(refusal([&] { antialias(context(), boundaries, image, image); }),
            "antialias: output: expected memory of its own, got the colour's");
}

MIPGRAD_TEST_ON_BOTH_DEVICES(RasterTest);

TEST(FragmentTest, KeysOrderByDepthAndThenByIndex) {
  const float depths[] = {-INFINITY, -1, -1e-40f, 0, 1e-40f, 0.5f, 1};
  for (std::size_t i = 0; i + 1 < std::size(depths); ++i) {
    EXPECT_LT(math::fragment_key(depths[i], kMaxTriangles - 1),
              math::fragment_key(depths[i + 1], 0));
    EXPECT_LT(math::fragment_key(depths[i], 4), math::fragment_key(depths[i], 5));
    EXPECT_EQ(math::depth_of(math::fragment_key(depths[i], 4)), depths[i]);
  }
  EXPECT_EQ(math::fragment_key(-0.0f, 1), math::fragment_key(0.0f, 1));
}

TEST(FragmentTest, EveryTriangleHasAFloatOfItsOwn) {
  for (const int triangle : {-1, 0, (1 << 24) - 1, 1 << 24, (1 << 24) + 1, kMaxTriangles - 1}) {
    EXPECT_EQ(math::triangle_of_id(math::float_id(triangle)), triangle);
    EXPECT_LT(math::float_id(triangle), math::float_id(triangle + 1));
  }
}

}  // namespace
}  // namespace mipgrad::testing
