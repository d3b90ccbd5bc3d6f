#include <gtest/gtest.h>
#include <mipgrad/atlas/atlas.h>
#include <mipgrad/error.h>

#include <algorithm>
#include <random>

#include "shapes.h"

namespace mipgrad::atlas {
namespace {

/// Fills a texture where known[chart] is the grey of a seen chart, or negative. Returns the greys.
std::vector<float> fill_greys(const Mesh& mesh, int size, const std::vector<float>& known) {
  const TexelMap map = map_texels(Context::cpu(), mesh, size, size);
  std::vector<std::uint8_t> seen(map.inside.size());
  std::vector<float> texture(3 * seen.size(), NAN), greys(seen.size());
  for (std::size_t i = 0; i < seen.size(); ++i) {
    seen[i] = map.inside[i] != 0 && known[map.chart[i]] >= 0;
    if (seen[i] != 0) std::fill_n(&texture[3 * i], 3, known[map.chart[i]]);
  }
  fill(Context::cpu(), mesh, map, texture, seen);
  for (std::size_t i = 0; i < seen.size(); ++i) greys[i] = texture[3 * i + 1];
  return greys;
}

TEST(Charts, JoinByValueAndPartAtCutsAndPages) {
  Mesh mesh;
  add_square(mesh, {0, 0, 0}, {0, 0}, {0.25, 0.25});
  add_square(mesh, {1, 0, 0}, {0.25, 0}, {0.5, 0.25});
  add_square(mesh, {2, 0, 0}, {0.75, 0}, {1, 0.25});
  add_square(mesh, {0, 1, 0}, {0, 0.25}, {0.25, 0.5});
  add_square(mesh, {1, 1, 0}, {0.1, 0.1}, {0.1, 0.2});
  mesh.page_count = 2;
  mesh.triangle_pages[6] = mesh.triangle_pages[7] = 1;
  EXPECT_EQ(find_charts(mesh).of_triangle,
            (std::vector{0, 0, 0, 0, 1, 1, 2, 2, no_chart, no_chart}));
  EXPECT_EQ(find_faces_without_uv_area(mesh), (std::vector{8, 9}));

  const std::vector<SeamPair> seams = find_seams(mesh, 16, 32);
  ASSERT_EQ(seams.size(), 8U + 4U);
  for (const SeamPair& seam : seams) {
    EXPECT_EQ(seam.uv[1] - seam.uv[0], glm::vec2(seam.page[1] == 0 ? 0.25 : 0, 0));
  }
}

TEST(TexelMap, TinyChartsOwnATexelAndGuttersGoToTheNearestAroundThePage) {
  constexpr int width = 37, height = 70;
  std::mt19937 random(1);
  Mesh mesh;
  std::vector<glm::ivec2> texels;
  for (int i = 0; i < 12; ++i) {
    const glm::ivec2 texel = texels.emplace_back(3 * i, random() % height);
    const dvec2 low = (dvec2(texel) + 0.1) / dvec2(width, height) + dvec2(i - 5, 2);
    add_square(mesh, {2 * i, 0, 0}, low, low + 0.001);
  }
  const TexelMap map = map_texels(Context::cpu(), mesh, width, height);
  for (int i = 0; i < width * height; ++i) {
    const auto squared_distance = [&](const glm::ivec2& texel) {
      const int x = std::abs(texel.x - i % width), y = std::abs(texel.y - i / width);
      return std::pow(std::min(x, width - x), 2) + std::pow(std::min(y, height - y), 2);
    };
    const double own = squared_distance(texels.at(map.chart[i]));
    ASSERT_EQ(map.inside[i], own == 0);
    ASSERT_EQ(map.triangle[i] / 2, map.chart[i]);
    for (const glm::ivec2& texel : texels) ASSERT_LE(own, squared_distance(texel));
  }
}

TEST(TexelMap, UvsThatTileManyTimesAreRefused) {
  Mesh mesh;
  add_square(mesh, {0, 0, 0}, {0, 0}, {1000, 1000});
  EXPECT_THROW(map_texels(Context::cpu(), mesh, 1024, 1024), Error);
}

TEST(Fill, RampsAlongTheSurfaceWhateverLiesBesideItInTheAtlas) {
  // Black, two unseen squares and white in a row. A far brighter chart is between the unseen two.
  Mesh mesh;
  add_square(mesh, {0, 0, 0}, {0.1, 0.8}, {0.2, 0.9});
  add_square(mesh, {1, 0, 0}, {0.05, 0.1}, {0.45, 0.5});
  add_square(mesh, {2, 0, 0}, {0.55, 0.1}, {0.95, 0.5});
  add_square(mesh, {3, 0, 0}, {0.7, 0.8}, {0.8, 0.9});
  add_square(mesh, {9, 9, 9}, {0.48, 0.1}, {0.52, 0.5});
  for (const int size : {100, 1000}) {  // By texels, and by blocks.
    const std::vector<float> greys = fill_greys(mesh, size, {0, -1, -1, 1, 50});
    const auto at = [&](double u, double v) { return greys[int(v * size) * size + int(u * size)]; };
    for (const double v : {0.11, 0.3, 0.49}) {
      for (int step = 0; step < 40; ++step) {
        const double s = (step + 0.5) / 40;
        ASSERT_NEAR(at(0.05 + 0.4 * s, v), s / 2, 0.06) << size;
        ASSERT_NEAR(at(0.55 + 0.4 * s, v), 0.5 + s / 2, 0.06) << size;
      }
      EXPECT_NEAR(at(0.4499, v), at(0.5501, v), 3.0 / size);  // The ramp over one block.
      EXPECT_NEAR(at(0.4601, v), at(0.4499, v), 1e-3);
    }
    EXPECT_EQ(at(0.5, 0.3), 50);
    EXPECT_TRUE(std::all_of(greys.begin(), greys.end(), [](float grey) { return grey >= 0; }));
  }
}

TEST(Fill, CrossesFacesWithoutTexelsAndReachesLoosePieces) {
  Mesh mesh;
  add_square(mesh, {0, 0, 0}, {0.1, 0.1}, {0.2, 0.2});
  add_square(mesh, {1, 0, 0}, {0.35, 0.15}, {0.35, 0.15});
  add_square(mesh, {2, 0, 0}, {0.5, 0.1}, {0.6, 0.2});
  add_square(mesh, {2, 0, 0.1}, {0.3, 0.1}, {0.4, 0.2});
  add_square(mesh, {2, 0, 0.2}, {0.7, 0.1}, {0.8, 0.2});
  const std::vector<float> greys = fill_greys(mesh, 64, {0.25, -1, 1, -1});
  EXPECT_NEAR(greys[10 * 64 + 35], 0.25, 1e-4);
  EXPECT_NEAR(greys[10 * 64 + 22], 1, 0);
  EXPECT_NEAR(greys[10 * 64 + 48], 1, 0.01);
  EXPECT_NEAR(fill_greys(mesh, 64, {-1, -1, -1, -1})[0], 0.18, 1e-4);
}

TEST(GiveRoom, UsesFreeSpaceOnlyAndMovesNothingElse) {
  Mesh mesh;
  add_square(mesh, {0, 0, 0}, {0, 0}, {1, 0.7});
  for (int i = 1; i <= 5; ++i) add_square(mesh, {2 * i, 0, 0}, {0.5, 0.5}, {0.5, 0.5});
  const Mesh before = mesh;
  EXPECT_EQ(give_room(Context::cpu(), mesh, 128, 64), 10);
  for (int corner = 0; corner < 3 * mesh.triangle_count(); ++corner) {
    const int t = corner / 3;
    const dvec2 uv = mesh.uv(t, corner % 3);
    EXPECT_TRUE(t < 2 ? uv == before.uv(t, corner % 3)
                      : uv.y > 0.7 + 2.0 / 64 && uv.y < 1 - 2.0 / 64);
    EXPECT_TRUE(t < 2 || uv_area(mesh, t) > 0.002);
  }

  Mesh full = before;
  full.uvs[2].y = full.uvs[3].y = 1;
  EXPECT_EQ(give_room(Context::cpu(), full, 128, 64), 0);
  EXPECT_EQ(full.triangle_uvs, before.triangle_uvs);
}

TEST(GiveRoom, KeepsToTheTileOfEachPage) {
  Mesh mesh;
  add_square(mesh, {0, 0, 0}, {0, 0}, {1, 1});
  add_square(mesh, {2, 0, 0}, {3, -1}, {4, -0.5});
  add_square(mesh, {4, 0, 0}, {0, 0}, {0, 0});
  mesh.page_count = 2;
  mesh.triangle_pages = {0, 0, 1, 1, 0, 0};
  EXPECT_EQ(give_room(Context::cpu(), mesh, 64, 64), 2);
  EXPECT_EQ(mesh.triangle_pages[4], 1);
  EXPECT_EQ(scene::udim_tiles(mesh), (std::vector{1001, 1014}));
}

}  // namespace
}  // namespace mipgrad::atlas
