#include <runtime/parallel.h>

#include <cmath>

#include "mesh_file.h"

namespace mipgrad::scene {
namespace {

void append(std::string& text, char separator, int value) {
  char digits[16] = {separator};
  text.append(digits, std::to_chars(digits + 1, std::end(digits), value).ptr);
}

/// The fewest digits that read back exactly, with an exponent only at the extremes.
void append(std::string& text, char separator, double value) {
  const bool ordinary = value == 0 || (std::abs(value) > 1e-9 && std::abs(value) < 1e18);
  const auto format = ordinary ? std::chars_format::fixed : std::chars_format::scientific;
  char digits[40] = {separator};
  text.append(digits, std::to_chars(digits + 1, std::end(digits), value, format).ptr);
}

/// Appends write(piece, i) for each i below `count`, in order.
template <class Write>
void append_lines(const Context& context, std::string& text, int count, const Write& write) {
  constexpr int lines_per_piece = 8192;
  std::vector<std::string> pieces(divide_up(count, lines_per_piece));
  parallel_ranges(context, pieces.size(), 1, [&](int begin, int end) {
    for (int i = begin * lines_per_piece; i < std::min(count, end * lines_per_piece); ++i) {
      write(pieces[i / lines_per_piece], i);
    }
  });
  for (const std::string& piece : pieces) text += piece;
}

void append_vectors(const Context& context, std::string& text, const char* keyword,
                    const std::vector<glm::dvec3>& values) {
  append_lines(context, text, values.size(), [&](std::string& line, int i) {
    line += keyword;
    for (int axis = 0; axis < 3; ++axis) append(line, ' ', values[i][axis]);
    line += '\n';
  });
}

void append_face(std::string& text, std::span<const Corner> ring) {
  text += 'f';
  for (const Corner& corner : ring) {
    append(text, ' ', corner.position + 1);
    append(text, '/', corner.uv + 1);
    if (corner.normal >= 0) append(text, '/', corner.normal + 1);
  }
  text += '\n';
}

/// The polygon that these triangles came from. Empty if a new atlas has cut it apart.
std::vector<Corner> rejoin(const Mesh& mesh, int first, int count) {
  std::vector<Corner> ring(count + 2, Corner{-1});
  for (int t = first; t < first + count; ++t) {
    for (int i = 0; i < 3; ++i) {
      Corner& corner = ring[mesh.triangle_corners[t][i]];
      if (corner.position >= 0 && corner != corner_of(mesh, t, i)) return {};
      corner = corner_of(mesh, t, i);
    }
  }
  return ring;
}

void append_faces(std::string& text, const Mesh& mesh) {
  int page = -1;
  const auto add = [&](int triangle, std::span<const Corner> ring) {
    if (page != mesh.triangle_pages[triangle]) {
      page = mesh.triangle_pages[triangle];
      text += fmt::format("usemtl page_{}\n", page);
    }
    append_face(text, ring);
  };
  auto grouping = mesh.groupings.begin();
  for (int first = 0, face = 0; first < mesh.triangle_count(); ++face) {
    for (; grouping != mesh.groupings.end() && grouping->first_triangle <= first; ++grouping) {
      text += grouping->statement + '\n';
      page = -1;  // Some readers forget the material at each new object.
    }
    const int count = mesh.polygon_sizes.empty() ? 1 : mesh.polygon_sizes[face] - 2;
    const std::vector<Corner> ring = count > 1 ? rejoin(mesh, first, count) : std::vector<Corner>();
    if (!ring.empty()) add(first, ring);
    for (int t = first; ring.empty() && t < first + count; ++t) {
      add(t, std::array{corner_of(mesh, t, 0), corner_of(mesh, t, 1), corner_of(mesh, t, 2)});
    }
    first += count;
  }
}

/// Keeps a name from being read as an option or a comment, or from losing a leading space.
std::string as_argument(const std::string& name) {
  return name.find_first_of("-# \"") == 0 ? "./" + name : name;
}

}  // namespace

std::string write_obj(const Context& context, const Mesh& mesh, const std::string& mtl_name) {
  std::string text = "mtllib " + as_argument(mtl_name) + '\n';
  append_vectors(context, text, "v", mesh.positions);
  append_lines(context, text, mesh.uvs.size(), [&](std::string& line, int i) {
    // Rounding undoes the error of flipping v twice.
    const auto rounded = [](double value) { return std::round(value * 1e12) / 1e12; };
    line += "vt";
    append(line, ' ', rounded(mesh.uvs[i].x));
    append(line, ' ', rounded(1 - mesh.uvs[i].y));
    line += '\n';
  });
  append_vectors(context, text, "vn", mesh.normals);
  append_faces(text, mesh);
  return text;
}

std::string write_mtl(std::span<const std::string> texture_names) {
  std::string text;
  for (std::size_t page = 0; page < texture_names.size(); ++page) {
    text += fmt::format("newmtl page_{}\nKa 1 1 1\nKd 1 1 1\nKs 0 0 0\nillum 1\nmap_Kd {}\n", page,
                        as_argument(texture_names[page]));
  }
  return text;
}

}  // namespace mipgrad::scene
