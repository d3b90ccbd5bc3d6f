// Unseen texels become the nodes of a graph whose edges follow the surface, and colour diffuses
// through it from the seen ones. Where they are many, a node is one chart's share of a square
// block.
#include <mipgrad/error.h>
#include <runtime/parallel.h>

#include <glm/gtc/type_ptr.hpp>
#include <utility>

#include "diffusion.h"
#include "nearest.h"
#include "plane.h"
#include "surface.h"

namespace mipgrad::atlas {
namespace {

constexpr int most_blocks = 200'000;
constexpr int most_landmarks = 2048;
/// For a mesh of which nothing was seen.
constexpr glm::vec3 middle_grey(0.18F);

class Filler {
 public:
  Filler(const Mesh& mesh, const TexelMap& map, std::span<float> texture,
         std::span<const std::uint8_t> seen)
      : mesh_(mesh), map_(map), texture_(texture), seen_(seen), rows_(map.pages * map.height) {}

  void fill_charts(const Context& context) {
    int unseen = 0;
    for (int i = 0; i < std::ssize(seen_); ++i) unseen += is_unseen(i);
    if (unseen == 0) return;
    block_ = std::ceil(std::sqrt(1.0 * unseen / most_blocks));
    make_nodes();
    link_within_charts();
    for (const SeamPair& seam : find_seams(mesh_, map_.width, map_.height)) {
      link_texels(texel_at(seam.triangle[0], seam.uv[0]), texel_at(seam.triangle[1], seam.uv[1]));
    }
    link_through_chartless_faces();
    anchor_islands();

    const std::vector<glm::vec3> colours = diffuse(Graph(anchors_.size(), links_), anchors_);
    parallel_ranges(context, node_.size(), 1 << 16, [&](int begin, int end) {
      for (int i = begin; i < end; ++i) {
        if (node_[i] >= 0) set_colour(i, colours[node_[i]]);
      }
    });
    node_ = {};
    for (int pass = 0; block_ > 1 && pass < std::min(block_, 6); ++pass) smooth_blocks(context);
  }

  void fill_gutters(const Context& context) {
    const std::vector<int> nearest = find_nearest_inside(context, map_);
    parallel_ranges(context, nearest.size(), 1 << 16, [&](int begin, int end) {
      for (int i = begin; i < end; ++i) {
        if (map_.inside[i] != 0 || seen_[i] != 0) continue;
        set_colour(i, nearest[i] < 0 ? middle_grey : colour(nearest[i]));
      }
    });
  }

 private:
  bool is_unseen(int texel) const { return map_.inside[texel] != 0 && seen_[texel] == 0; }
  glm::vec3 colour(std::size_t texel) const { return glm::make_vec3(&texture_[3 * texel]); }
  void set_colour(std::size_t texel, const glm::vec3& value) {
    std::copy_n(value_ptr(value), 3, &texture_[3 * texel]);
  }

  /// The texel of a point of the triangle. A point on a texel's edge may round to the outside.
  int texel_at(int triangle, const glm::dvec2& uv) const {
    const auto shifted = [&](double dx, double dy) {
      const glm::ivec2 at =
          floor(fract(uv) * glm::dvec2(map_.width, map_.height) + glm::dvec2(dx, dy));
      const int row = mesh_.triangle_pages[triangle] * map_.height + wrap(at.y, map_.height);
      return row * map_.width + wrap(at.x, map_.width);
    };
    constexpr double hair = 0.01;
    for (const int texel :
         {shifted(hair, hair), shifted(-hair, hair), shifted(hair, -hair), shifted(-hair, -hair)}) {
      if (map_.inside[texel] != 0 && map_.chart[texel] == map_.charts.of_triangle[triangle])
        return texel;
    }
    return shifted(0, 0);
  }

  /// Calls visit(texel) for the texel at an offset of -1, 0 or 1, if it is inside the same chart.
  template <class Visit>
  void visit_neighbour(int x, int y, int dx, int dy, const Visit& visit) const {
    int row = y + dy;
    if (dy != 0) row += wrap(y % map_.height + dy, map_.height) - (y % map_.height + dy);
    const int other = row * map_.width + wrap(x + dx, map_.width);
    if (map_.inside[other] != 0 && map_.chart[other] == map_.chart[y * map_.width + x])
      visit(other);
  }

  int add_node(int triangle) {
    anchors_.emplace_back(0);
    node_triangles_.push_back(triangle);
    return anchors_.size() - 1;
  }

  void make_nodes() {
    node_.assign(seen_.size(), -1);
    std::vector<int> latest_node(map_.charts.count, -1);
    for (int top = 0; top < rows_; top += block_) {
      for (int left = 0; left < map_.width; left += block_) {
        const int first_node = anchors_.size();
        for (int y = top; y < std::min(top + block_, rows_); ++y) {
          for (int x = left; x < std::min(left + block_, map_.width); ++x) {
            const int texel = y * map_.width + x;
            if (!is_unseen(texel)) continue;
            int& node = latest_node[map_.chart[texel]];
            if (node < first_node) node = add_node(map_.triangle[texel]);
            node_[texel] = node;
          }
        }
      }
    }
  }

  void link_node(int node, int texel) {
    if (node_[texel] < 0) {
      if (map_.inside[texel] != 0) anchors_[node] += glm::vec4(colour(texel), 1);
    } else if (node_[texel] != node) {
      links_.push_back({node, node_[texel], 1});
    }
  }

  void link_texels(int a, int b) {
    if (node_[a] >= 0) {
      link_node(node_[a], b);
    } else if (node_[b] >= 0) {
      link_node(node_[b], a);
    }
  }

  void link_within_charts() {
    for (int y = 0; y < rows_; ++y) {
      for (int x = 0; x < map_.width; ++x) {
        const int node = node_[y * map_.width + x];
        if (node < 0) continue;
        // Two unseen texels are linked from one side only.
        const auto link = [&](int other) {
          if (node_[other] < node) link_node(node, other);
        };
        visit_neighbour(x, y, -1, 0, link);
        visit_neighbour(x, y, 1, 0, link);
        visit_neighbour(x, y, 0, -1, link);
        visit_neighbour(x, y, 0, 1, link);
      }
    }
  }

  /// Faces with no texels still join the charts around them. Their vertices become nodes.
  void link_through_chartless_faces() {
    const std::vector<int>& charts = map_.charts.of_triangle;
    if (std::find(charts.begin(), charts.end(), no_chart) == charts.end()) return;
    const Surface surface(mesh_);
    std::vector<int> vertex_nodes(mesh_.positions.size(), -1);
    const auto node_at = [&](int corner) {
      int& node = vertex_nodes[surface.vertex(corner)];
      if (node < 0) node = add_node(corner / 3);
      return node;
    };
    for (int corner = 0; corner < 3 * mesh_.triangle_count(); ++corner) {
      if (charts[corner / 3] == no_chart)
        links_.push_back({node_at(corner), node_at(next_corner(corner)), 0.5F});
    }
    for (int corner = 0; corner < 3 * mesh_.triangle_count(); ++corner) {
      const int t = corner / 3, node = vertex_nodes[surface.vertex(corner)];
      if (charts[t] == no_chart || node < 0) continue;
      link_node(node, texel_at(t, mesh_.uv(t, corner % 3)));
    }
  }

  /// A piece of the mesh that touches nothing seen takes the colour of what is nearest in space.
  void anchor_islands() {
    DisjointSets pieces(anchors_.size());
    for (const Link& link : links_) pieces.join(link.a, link.b);
    std::vector<bool> anchored(anchors_.size());
    for (int node = 0; node < std::ssize(anchors_); ++node) {
      if (anchors_[node].w > 0) anchored[pieces.find(node)] = true;
    }
    std::vector<std::pair<glm::dvec3, int>> landmarks;
    bool have_landmarks = false;
    for (int node = 0; node < std::ssize(anchors_); ++node) {
      if (pieces.find(node) != node || anchored[node]) continue;
      if (!std::exchange(have_landmarks, true)) landmarks = find_landmarks();
      // Weighted by inverse distance to the sixth power, the nearest few decide.
      glm::dvec4 sum(0);
      for (const auto& [position, texel] : landmarks) {
        const glm::dvec3 offset = position - mesh_.position(node_triangles_[node], 0);
        const double squared = dot(offset, offset) + 1e-30;
        sum += glm::dvec4(colour(texel), 1) / (squared * squared * squared);
      }
      anchors_[node] = sum.w > 0 ? glm::vec4(sum / sum.w) : glm::vec4(middle_grey, 1);
    }
  }

  /// Evenly spread seen texels, with their places on the surface.
  std::vector<std::pair<glm::dvec3, int>> find_landmarks() const {
    const auto is_known = [&](int i) { return map_.inside[i] != 0 && seen_[i] != 0; };
    int known = 0;
    for (int i = 0; i < std::ssize(seen_); ++i) known += is_known(i);
    std::vector<std::pair<glm::dvec3, int>> landmarks;
    for (int i = 0, wait = 0; i < std::ssize(seen_); ++i) {
      if (!is_known(i) || wait-- > 0) continue;
      wait = known / most_landmarks;
      landmarks.emplace_back(mesh_.position(map_.triangle[i], 0), i);
    }
    return landmarks;
  }

  /// Relaxes the texels themselves. A row reads its neighbours, so rows of one parity go together,
  /// and the last of each page, which may have the parity of the first, goes alone.
  void smooth_blocks(const Context& context) {
    for (int turn = 0; turn < 3; ++turn) {
      parallel_ranges(context, rows_, 32, [&](int begin, int end) {
        for (int y = begin; y < end; ++y) {
          const int row = y % map_.height;
          if (turn == (row == map_.height - 1 ? 2 : row % 2)) smooth_row(y);
        }
      });
    }
  }

  void smooth_row(int y) {
    for (int x = 0; x < map_.width; ++x) {
      if (!is_unseen(y * map_.width + x)) continue;
      glm::vec4 sum(0);
      const auto add = [&](int other) { sum += glm::vec4(colour(other), 1); };
      visit_neighbour(x, y, -1, 0, add);
      visit_neighbour(x, y, 1, 0, add);
      visit_neighbour(x, y, 0, -1, add);
      visit_neighbour(x, y, 0, 1, add);
      // On a chart's border the colour has to go on matching the other side.
      if (sum.w == 4) set_colour(y * map_.width + x, glm::vec3(sum) / 4.0F);
    }
  }

  const Mesh& mesh_;
  const TexelMap& map_;
  std::span<float> texture_;
  std::span<const std::uint8_t> seen_;
  int rows_, block_ = 1;
  /// Of each texel, or -1.
  std::vector<int> node_;
  std::vector<int> node_triangles_;
  std::vector<glm::vec4> anchors_;
  std::vector<Link> links_;
};

}  // namespace

void fill(const Context& context, const Mesh& mesh, const TexelMap& map, std::span<float> texture,
          std::span<const std::uint8_t> seen) {
  if (seen.size() != map.inside.size() || texture.size() != 3 * seen.size() ||
      map.charts.of_triangle.size() != mesh.triangles.size()) {
    throw InvalidArgument("fill: the mesh, the texture and the seen flags must match the map");
  }
  Filler filler(mesh, map, texture, seen);
  filler.fill_charts(context);
  filler.fill_gutters(context);
}

}  // namespace mipgrad::atlas
