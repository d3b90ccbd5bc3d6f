#include <gtest/gtest.h>
#include <mipgrad/atlas/atlas.h>
#include <mipgrad/atlas/unwrap.h>
#include <mipgrad/error.h>

#include <algorithm>
#include <numeric>

#include "shapes.h"

namespace mipgrad::atlas {
namespace {

TEST(TwoSided, TwinsAreFoundByPositionAndOppositeWinding) {
  Mesh mesh;
  for (int copy = 0; copy < 2; ++copy) add_square(mesh, {0, 0, 0}, {0, 0}, {1, 1});
  EXPECT_TRUE(find_twins(mesh).empty());
  std::swap(mesh.triangles[3].x, mesh.triangles[3].y);
  EXPECT_EQ(find_twins(mesh), (std::vector{-1, 3, -1, 1}));
}

TEST(TwoSided, BackFacesKeepEveryArrayInStep) {
  Mesh mesh;
  add_square(mesh, {0, 0, 0}, {0, 0}, {1, 1});
  mesh.normals = {{0, 0, 1}};
  mesh.triangle_normals = {glm::ivec3(-1), glm::ivec3(0)};
  mesh.polygon_sizes = {4};
  mesh.triangle_corners = {{0, 1, 2}, {0, 2, 3}};
  add_back_faces(mesh, std::vector{1, 0});
  EXPECT_EQ(find_twins(mesh), (std::vector{3, 2, 1, 0}));
  EXPECT_EQ(mesh.triangle_uvs, mesh.triangles);
  EXPECT_EQ(mesh.triangle_pages.size(), 4);
  EXPECT_EQ(mesh.normals[mesh.triangle_normals[2].y], dvec3(0, 0, -1));
  EXPECT_EQ(mesh.triangle_normals[3], glm::ivec3(-1));
  EXPECT_EQ(mesh.polygon_sizes, (std::vector{4, 3, 3}));
  EXPECT_EQ(mesh.triangle_corners.size(), 4);
  EXPECT_THROW(add_back_faces(mesh, std::vector{4}), InvalidArgument);
}

TEST(TwoSided, TheSidesShareNoChartAndNoSeam) {
  Mesh mesh;
  add_sheet(mesh, 40, 40,
            [](double s, double t) { return dvec3(s, t, 0.3 * std::sin(9 * s * t)); });
  const int faces = mesh.triangle_count(), alone = unwrap(Context::cpu(), mesh, {}, {256}).charts;
  std::vector<int> all(faces);
  std::iota(all.begin(), all.end(), 0);
  add_back_faces(mesh, all);
  const Unwrapped result = unwrap(Context::cpu(), mesh, {}, {256});
  EXPECT_LE(result.charts, 3 * alone);
  const std::vector<int> charts = find_charts(result.mesh).of_triangle;
  EXPECT_LT(*std::max_element(charts.begin(), charts.begin() + faces),
            *std::min_element(charts.begin() + faces, charts.end()));
  const std::vector<SeamPair> seams = find_seams(result.mesh, 256, 256);
  EXPECT_FALSE(seams.empty());
  for (const SeamPair& seam : seams) ASSERT_EQ(seam.triangle[0] < faces, seam.triangle[1] < faces);
}

}  // namespace
}  // namespace mipgrad::atlas
