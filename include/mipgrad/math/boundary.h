// Where the visible surface changes between two samples of a row or column, and how that place
// moves with the vertices.
//
// From each sample, a Walk follows its surface through neighbouring triangles towards the other,
// until the surface ends or folds back. So it finds the edges of triangles that own no sample, and
// the place where two surfaces pass through each other. Blending by such a place is from S. Laine
// et al., "Modular primitives for high-performance differentiable rendering", 2020.
#pragma once

#include <mipgrad/math/walk.h>

namespace mipgrad::math {

/// How far a surface reaches along a segment. Depths are z / w.
template <class Real>
struct Reach {
  enum class End : std::uint8_t {
    lost,    ///< The first triangle is not on the segment.
    joins,   ///< It came to the triangle that it was looking for.
    passes,  ///< It goes on past the segment's other end.
    stops    ///< At a border or a fold.
  };

  End end = End::lost;
  int half_edge = -1;  ///< Where it stops; or else one of the last triangle's.
  Real distance = 0, first_depth = 0, last_depth = 0;

  MIPGRAD_INLINE Real depth_at(Real along) const {
    return along >= distance ? last_depth
                             : first_depth + (last_depth - first_depth) * (along / distance);
  }
};

namespace detail {

/// The depth on the line through two cuts.
template <class Real>
MIPGRAD_INLINE Real depth_between(const Cut<Real>& in, const Cut<Real>& out, Real along) {
  const Real before = along * in.w - in.along, after = out.along - along * out.w;
  const Real w = in.w * after + out.w * before;
  return (w > 0 ? in.z * after + out.z * before : out.z) * reciprocal(w > 0 ? w : out.w);
}

}  // namespace detail

/// Follows the surface of `triangle` from the segment's start, backwards if `direction` is −1.
/// Past a fold, it goes back a little in case the surface turns again and widens the outline.
/// `kHasty` gives up at a fold or after a few steps.
template <bool kHasty = false, class Real, class Mesh>
MIPGRAD_INLINE Reach<Real> follow_surface(const Mesh& mesh, int triangle,
                                          const Segment<Real>& segment, Real direction,
                                          int looked_for) {
  // An edge on the other sample still counts as lying between the two.
  constexpr Real kOnSample = Real(1) / 1024;
  // Fine meshes crinkle at their outlines, so a surface that goes back less than this is unbroken.
  constexpr Real kCrinkle = Real(1) / 16, kPleat = kHasty ? kCrinkle : Real(1.5);
  constexpr int kMostSteps = kHasty ? 16 : 256, kMostStepsInPleat = 12;
  using End = typename Reach<Real>::End;

  Reach<Real> reach;
  Walk<Real, Mesh> walk(mesh, segment, direction);
  Cut<Real> in;
  if (!walk.start(triangle, in)) return reach;
  reach.first_depth = detail::depth_between<Real>(in, walk.cut(), 0);
  bool folded = false;
  int steps_back = 0;
  MIPGRAD_DONT_UNROLL
  while (walk.steps() < kMostSteps) {
    const Cut<Real> out = walk.cut();
    const bool goes_on = out.w > 0 || out.along * in.w > in.along * out.w;
    if (goes_on && out.along > (segment.length + kOnSample) * out.w) {
      if (folded) return reach;
      return {End::passes, walk.half_edge(), segment.length, reach.first_depth,
              detail::depth_between(in, out, segment.length)};
    }
    if (!(out.w > 0)) return reach;
    const Real per_w = reciprocal(out.w), distance = out.along * per_w;
    if (walk.steps() == 0 && distance < -kCrinkle) return reach;
    if (walk.steps() == 0 || distance > reach.distance) {
      reach = {End::stops, walk.half_edge(), distance, reach.first_depth, out.z * per_w};
    }
    if (distance < reach.distance - kPleat * segment.length) return reach;
    const bool is_back = distance < reach.distance - kCrinkle * segment.length;
    folded = folded || is_back;
    steps_back = is_back ? steps_back + 1 : 0;
    if (steps_back > kMostStepsInPleat) return reach;
    if (walk.enter() != Walk<Real, Mesh>::Step::made) return reach;
    if (walk.triangle() == looked_for) return folded ? reach : Reach<Real>{End::joins};
    if (!walk.cross()) return reach;
    in = out;
  }
  return folded ? reach : Reach<Real>{};
}

/// Whether one unbroken surface is seen at both ends, as is usual. It costs less than
/// find_boundary(), which would then find nothing.
template <class Real, class Mesh>
MIPGRAD_INLINE bool is_unbroken(const Mesh& mesh, const Segment<Real>& segment, int start_triangle,
                                int end_triangle) {
  return start_triangle >= 0 && end_triangle >= 0 &&
         follow_surface<true>(mesh, start_triangle, segment, Real(1), end_triangle).end ==
             Reach<Real>::End::joins;
}

/// For a segment that starts on an edge of `triangle`: whether, from there on, all of the surface
/// that lies on its line is narrower than it.
template <class Real, class Mesh>
MIPGRAD_INLINE bool is_narrower(const Mesh& mesh, int triangle, const Segment<Real>& segment,
                                Real direction) {
  constexpr int kMostSteps = 40;  // Once around a tube of 20 sides.
  Walk<Real, Mesh> walk(mesh, segment, direction);
  Cut<Real> entry;
  if (!walk.start(triangle, entry)) return false;
  Real least = 0, most = 0;
  MIPGRAD_DONT_UNROLL
  while (walk.steps() < kMostSteps) {
    const Cut<Real> out = walk.cut();
    const Real distance = out.along * reciprocal(out.w);
    least = min(distance, least);
    most = max(distance, most);
    if (!(out.w > 0 && most - least <= segment.length)) return false;
    if (walk.enter() != Walk<Real, Mesh>::Step::made || !walk.cross()) return true;
  }
  return false;
}

/// What parts two samples: an edge of one's surface, or an intersection.
struct alignas(8) Boundary {
  static constexpr int kStartsEdge = -1, kEndsEdge = -2;

  /// A half-edge; at an intersection, the triangle on the start's side; negative if there is none.
  int first = -1;
  /// Whose edge it is; at an intersection, the triangle on the end's side.
  int second = kStartsEdge;

  MIPGRAD_INLINE bool exists() const { return first >= 0; }
  MIPGRAD_INLINE bool is_intersection() const { return second >= 0; }
};

/// `triangles` are those seen at the segment's start and end, and differ. Either may be none.
template <class Real, class Mesh>
MIPGRAD_INLINE Boundary find_boundary(const Mesh& mesh, const Segment<Real>& segment,
                                      int start_triangle, int end_triangle) {
  using End = typename Reach<Real>::End;
  Reach<Real> a, b;
  Real a_length = segment.length, b_length = segment.length;
  // One walk in the code, for its size: twice to find the surfaces' ends and, at an intersection,
  // twice more to find the triangles that meet.
  MIPGRAD_DONT_UNROLL
  for (int walk = 0; walk < 4; ++walk) {
    const bool backwards = walk % 2 == 1;
    const int own = backwards ? end_triangle : start_triangle;
    const int other = backwards ? start_triangle : end_triangle;
    const Segment<Real> stretch{segment.at(backwards ? segment.length : 0), segment.axis,
                                backwards ? b_length : a_length};
    Reach<Real> reach;
    if (own >= 0) {
      reach = follow_surface(mesh, own, stretch, Real(backwards ? -1 : 1), other);
      if (reach.end == End::joins || reach.end == End::lost) return {};
    }
    if (backwards) {
      b = reach;
    } else {
      a = reach;
    }
    if (walk != 1) continue;

    const Boundary at_a{a.end == End::stops ? a.half_edge : -1, Boundary::kStartsEdge};
    const Boundary at_b{b.end == End::stops ? b.half_edge : -1, Boundary::kEndsEdge};
    if (end_triangle < 0) return at_a;
    if (start_triangle < 0) return at_b;

    // The surfaces overlap from `low` to `high`, and `lead` is how far the first is in front there.
    const Real low = segment.length - b.distance, high = a.distance;
    const Real tie = Real(0x1p-22) * max(abs(a.last_depth), abs(b.last_depth));
    const Real lead_low = b.last_depth - a.depth_at(low);
    const Real lead_high = b.depth_at(segment.length - high) - a.last_depth;
    const bool a_shows = at_a.exists() && lead_high >= -tie;
    const bool b_shows = at_b.exists() && lead_low <= tie;
    if (a_shows && b_shows && abs(lead_high) <= tie) {  // In one plane, the lower index is on top.
      if (abs(high - low) < Real(0x1p-10)) return {};   // They abut, as at a T-junction.
      return start_triangle < end_triangle ? at_a : at_b;
    }
    if (a_shows) return at_a;
    if (b_shows) return at_b;
    if (!(low < high && lead_low >= -tie && lead_high <= tie && lead_low - lead_high > 2 * tie)) {
      return {};
    }
    a_length = clamp(low + (high - low) * lead_low / (lead_low - lead_high), low, high);
    b_length = segment.length - a_length;
  }
  return {a.half_edge / 3, b.half_edge / 3};
}

/// A triangle's z / w as a function of the point, relative to a reference depth.
template <class Real>
struct DepthPlane {
  Homogeneous<Real> opposite[3], plane;

  MIPGRAD_INLINE DepthPlane(const Triangle<Real>& triangle, const ScreenPoint<Real>& origin,
                            Real reference)
      : plane{} {
    const Homogeneous<Real> a = triangle[0].seen_from(origin), b = triangle[1].seen_from(origin),
                            c = triangle[2].seen_from(origin);
    const Real per_volume = reciprocal(dot(a, cross(b, c)));
    opposite[0] = cross(b, c) * per_volume;
    opposite[1] = cross(c, a) * per_volume;
    opposite[2] = cross(a, b) * per_volume;
    MIPGRAD_UNROLL
    for (int k = 0; k < 3; ++k) {
      plane = plane + opposite[k] * std::fma(-reference, triangle[k].w, triangle[k].z);
    }
  }

  /// About the triangle's least height, in pixels.
  MIPGRAD_INLINE Real height(const Triangle<Real>& triangle) const {
    Real steepest = 0;
    MIPGRAD_UNROLL
    for (int k = 0; k < 3; ++k) {
      steepest = max(steepest, (abs(opposite[k].x) + abs(opposite[k].y)) * abs(triangle[k].w));
    }
    return reciprocal(steepest);
  }
};

/// A boundary as a line of the image, and where that crosses a segment.
template <class Real>
class Crossing {
 public:
  template <class Mesh>
  MIPGRAD_INLINE Crossing(const Mesh& mesh, const Boundary& boundary, const Segment<Real>& segment)
      : boundary_(boundary), segment_(segment) {
    Homogeneous<Real> line{};
    Triangle<Real> corners, others;
    if (!boundary.is_intersection()) {
      if (mesh.load(boundary.first / 3, corners)) line = cross(end(corners, 0), end(corners, 1));
    } else if (mesh.load(boundary.first, corners) && mesh.load(boundary.second, others)) {
      reference_ = corners[0].w > 0 ? corners[0].z * reciprocal(corners[0].w) : 0;
      line = DepthPlane(corners, segment.start, reference_).plane -
             DepthPlane(others, segment.start, reference_).plane;
    }
    along_ = segment.axis == 0 ? line.x : line.y;
    slant_ = (segment.axis == 0 ? line.y : line.x) * reciprocal(along_);
    distance_ = clamp(-line.w * reciprocal(along_), Real(0), segment.length);
  }

  /// Rows and columns share a line by the squares of its normal's components. `slant` is how far it
  /// moves along the segment for each pixel across it.
  MIPGRAD_INLINE static Real weight_of(Real slant) {
    return max(reciprocal(1 + slant * slant), Real(0));
  }

  MIPGRAD_INLINE Real distance() const { return distance_; }
  MIPGRAD_INLINE Real weight() const { return weight_of(slant_); }

  /// From the gradients of distance() and weight(), calls add(triangle, corners' gradient, whether
  /// that triangle is on the end's side) once or twice. `most_leverage`, unless 0, limits how many
  /// times further than a surface its intersection may move, with w as the third dimension.
  template <class Mesh, class Add>
  MIPGRAD_INLINE void pull_back(const Mesh& mesh, Real of_distance, Real of_weight,
                                Real most_leverage, const Add& add) const {
    // The weight's gradient averages to nothing, and for a short edge it would be mostly noise.
    constexpr Real kShortest = 2;
    const Homogeneous<Real> point = oriented(distance_, 0, 1);
    const Homogeneous<Real> of_place = point * (-of_distance * reciprocal(along_));
    const Homogeneous<Real> of_turn = oriented(-slant_, 1, 0) * (-2 * slant_ * weight() * weight() *
                                                                 of_weight * reciprocal(along_));
    const bool edge = !boundary_.is_intersection();
    MIPGRAD_DONT_UNROLL
    for (int side = 0; side < (edge ? 1 : 2); ++side) {
      const int triangle = edge ? boundary_.first / 3 : side ? boundary_.second : boundary_.first;
      Triangle<Real> corners, gradient{};
      if (!mesh.load(triangle, corners)) continue;
      if (edge) {
        const Homogeneous<Real> from = end(corners, 0), to = end(corners, 1);
        const bool is_long =
            abs(along_) * quick_sqrt(1 + slant_ * slant_) > kShortest * from.w * to.w;
        const Homogeneous<Real> of_line = is_long ? of_place + of_turn : of_place;
        const Homogeneous<Real> of_from = cross(to, of_line), of_to = cross(of_line, from);
        MIPGRAD_UNROLL
        for (int k = 0; k < 3; ++k) {
          if (k == boundary_.first % 3) gradient[k].add_seen_from(segment_.start, of_from);
          if (k == (boundary_.first + 1) % 3) gradient[k].add_seen_from(segment_.start, of_to);
        }
      } else {
        const DepthPlane depth(corners, segment_.start, reference_);
        const Homogeneous<Real> plane = depth.plane + Homogeneous<Real>{0, 0, reference_};
        const Homogeneous<Real> of_plane =
            (depth.height(corners) > kShortest ? of_place + of_turn : of_place) *
            (restraint(plane, point, most_leverage) * (side ? -1 : 1));
        MIPGRAD_UNROLL
        for (int k = 0; k < 3; ++k) {
          gradient[k].z = dot(depth.opposite[k], of_plane);
          gradient[k].add_seen_from(segment_.start, plane * -gradient[k].z);
        }
      }
      add(triangle, gradient, edge ? boundary_.second == Boundary::kEndsEdge : side == 1);
    }
  }

 private:
  MIPGRAD_INLINE Homogeneous<Real> oriented(Real along, Real across, Real w) const {
    return {segment_.axis == 0 ? along : across, segment_.axis == 0 ? across : along, w};
  }

  /// The edge's first or second end.
  MIPGRAD_INLINE Homogeneous<Real> end(const Triangle<Real>& corners, int which) const {
    const int k = (boundary_.first + which) % 3;
    const auto pick = [k](Real a, Real b, Real c) MIPGRAD_INLINE_LAMBDA {
      return k == 0 ? a : k == 1 ? b : c;
    };
    const auto& [a, b, c] = corners.corners;
    return Vertex<Real>{pick(a.x, b.x, c.x), pick(a.y, b.y, c.y), 0, pick(a.w, b.w, c.w)}.seen_from(
        segment_.start);
  }

  /// For pixel space, where z / w is −1 / the camera's z.
  MIPGRAD_INLINE Real restraint(const Homogeneous<Real>& plane, const Homogeneous<Real>& point,
                                Real most_leverage) const {
    if (most_leverage == 0) return 1;
    const Real depth = dot(plane, point), slope = segment_.axis == 0 ? plane.x : plane.y;
    const Real leverage = sqrt(depth * depth * depth * depth + slope * slope) / abs(along_);
    return min(most_leverage / leverage, Real(1));
  }

  Boundary boundary_;
  Segment<Real> segment_;
  Real along_, slant_, distance_, reference_ = 0;
};

}  // namespace mipgrad::math
