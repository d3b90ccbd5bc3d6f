// A walk from triangle to triangle, where a surface meets a row or column of the image.
//
// Half-edge 3 t + k runs from corner k of triangle t to the next corner. A Mesh has:
//   bool load(int triangle, Triangle<Real>&)
//   int across(int half_edge)        The one that it meets. Negative at a border.
//   void expect(int half_edge)       Says that across() will soon be asked about its triangle.
//   int start_of(int half_edge)      Its first vertex. Negative if that is not there.
//   Vertex<Real> vertex(int index)
#pragma once

#include <mipgrad/math/viewport.h>

namespace mipgrad::math {

MIPGRAD_INLINE int next_half_edge(int half_edge) {
  return half_edge + (static_cast<unsigned>(half_edge) % 3 == 2 ? -2 : 1);
}

MIPGRAD_INLINE int previous_half_edge(int half_edge) {
  return half_edge + (static_cast<unsigned>(half_edge) % 3 == 0 ? 2 : -1);
}

/// A stretch of a row (axis 0) or a column (axis 1). Its length is in pixels.
template <class Real>
struct Segment {
  ScreenPoint<Real> start;
  int axis;
  Real length;

  MIPGRAD_INLINE ScreenPoint<Real> at(Real distance) const {
    return {start.x + (axis == 0 ? distance : 0), start.y + (axis == 0 ? 0 : distance)};
  }
};

/// Where an edge crosses the segment's line, in homogeneous coordinates.
template <class Real>
struct Cut {
  Real along, z, w;
};

/// Distances count from the segment's start, and backwards if `direction` is −1.
template <class Real, class Mesh>
class Walk {
 public:
  enum class Step : std::uint8_t { made, at_border, closed };

  MIPGRAD_INLINE Walk(const Mesh& mesh, const Segment<Real>& segment, Real direction)
      : mesh_(mesh), segment_(segment), direction_(direction) {}

  /// False if the triangle is not on the line. `entry` is the first of its two cuts.
  MIPGRAD_INLINE bool start(int triangle, Cut<Real>& entry) {
    if (triangle > kMaxTriangles) return false;
    first_ = remembered_ = triangle;
    const int first = 3 * triangle;
    mesh_.expect(first);
    const int vertices[3] = {mesh_.start_of(first), mesh_.start_of(first + 1),
                             mesh_.start_of(first + 2)};
    if ((vertices[0] | vertices[1] | vertices[2]) < 0) return false;
    const Corner a = corner(vertices[0]), b = corner(vertices[1]), c = corner(vertices[2]);
    if (a.is_off() == b.is_off() && b.is_off() == c.is_off()) return false;
    // Both cuts are on the edges of the corner that is alone on its side.
    const bool a_alone = b.is_off() == c.is_off(), b_alone = a.is_off() == c.is_off();
    const Corner alone = pick(a_alone, a, pick(b_alone, b, c));
    const Corner p = pick(a_alone, b, a), q = pick(a_alone || b_alone, c, b);
    const int to_p = a_alone || b_alone ? 0 : 2, to_q = a_alone ? 2 : 1;
    stand_between(alone, p);
    const Cut<Real> at_p = cut();
    stand_between(alone, q);
    const Cut<Real> at_q = cut();
    const bool leaves_by_q = at_q.along * at_p.w > at_p.along * at_q.w;
    entry = leaves_by_q ? at_p : at_q;
    stand_between(alone, pick(leaves_by_q, q, p));
    half_edge_ = first + (leaves_by_q ? to_q : to_p);
    return true;
  }

  /// The edge on which it stands.
  MIPGRAD_INLINE int half_edge() const { return half_edge_; }
  MIPGRAD_INLINE int triangle() const {
    return static_cast<int>(static_cast<unsigned>(half_edge_) / 3);
  }

  /// Of that edge. Both of its triangles get the same bits.
  MIPGRAD_INLINE Cut<Real> cut() const {
    const Real share = on_.across * reciprocal(on_.across - off_.across);
    return {std::fma(share, off_.along - on_.along, on_.along),
            std::fma(share, off_.z - on_.z, on_.z), std::fma(share, off_.w - on_.w, on_.w)};
  }

  /// Steps over the edge, into the next triangle.
  MIPGRAD_INLINE Step enter() {
    half_edge_ = mesh_.across(half_edge_);
    if (half_edge_ < 0) return Step::at_border;
    mesh_.expect(half_edge_);
    const int from = mesh_.start_of(half_edge_);
    if (from < 0) return Step::at_border;
    starts_on_ = from == on_.vertex;
    if (!starts_on_ && from != off_.vertex && !match_by_position(from)) return Step::at_border;
    // Where three triangles share an edge, a loop may miss the first. Brent's method finds those.
    if (triangle() == first_ || triangle() == remembered_) return Step::closed;
    ++steps_;
    if ((steps_ & (steps_ - 1)) == 0) remembered_ = triangle();
    return Step::made;
  }

  /// Crosses the triangle that it has entered. False if that is not there.
  MIPGRAD_INLINE bool cross() {
    const int before = previous_half_edge(half_edge_), opposite = mesh_.start_of(before);
    if (opposite < 0) return false;
    const Corner added = corner(opposite);
    half_edge_ = added.is_off() == starts_on_ ? before : next_half_edge(half_edge_);
    on_ = pick(added.is_off(), on_, added);
    off_ = pick(added.is_off(), added, off_);
    return true;
  }

  MIPGRAD_INLINE int steps() const { return steps_; }

 private:
  struct Corner {
    Real along, across, z, w;
    int vertex;

    /// A corner on the line counts with those before it.
    MIPGRAD_INLINE bool is_off() const { return across > 0; }
    MIPGRAD_INLINE bool is_at(const Corner& other) const {
      return along == other.along && across == other.across && z == other.z && w == other.w;
    }
  };

  /// Field by field, which keeps them in registers.
  MIPGRAD_INLINE static Corner pick(bool which, const Corner& p, const Corner& q) {
    return {which ? p.along : q.along, which ? p.across : q.across, which ? p.z : q.z,
            which ? p.w : q.w, which ? p.vertex : q.vertex};
  }

  MIPGRAD_INLINE Corner corner(int index) const {
    const Vertex<Real> vertex = mesh_.vertex(index);
    const Homogeneous<Real> p = vertex.seen_from(segment_.start);
    return {direction_ * (segment_.axis == 0 ? p.x : p.y), segment_.axis == 0 ? p.y : p.x, vertex.z,
            p.w, index};
  }

  MIPGRAD_INLINE void stand_between(const Corner& p, const Corner& q) {
    on_ = pick(p.is_off(), q, p);
    off_ = pick(p.is_off(), p, q);
  }

  /// For triangles that share no vertex. False if in this image they don't meet.
  MIPGRAD_INLINE bool match_by_position(int from) {
    const int to = mesh_.start_of(next_half_edge(half_edge_));
    if (to < 0) return false;
    const Corner p = corner(from), q = corner(to);
    starts_on_ = !p.is_off();
    on_.vertex = starts_on_ ? from : to;
    off_.vertex = starts_on_ ? to : from;
    return on_.is_at(pick(starts_on_, p, q)) && off_.is_at(pick(starts_on_, q, p));
  }

  const Mesh& mesh_;
  Segment<Real> segment_;
  Real direction_;
  Corner on_{}, off_{};  ///< The ends of the edge.
  int half_edge_ = -1, first_ = -1, remembered_ = -1, steps_ = 0;
  bool starts_on_ = false;  ///< Whether the half-edge that it entered by starts at `on_`.
};

}  // namespace mipgrad::math
