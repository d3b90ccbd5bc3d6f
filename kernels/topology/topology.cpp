#include "topology/topology.h"

#include "common/dispatch.h"
#include "runtime/atomics.h"
#include "runtime/bytes.h"
#include "runtime/for_each.h"

namespace mipgrad::kernels {
namespace {

MIPGRAD_INLINE unsigned mixed(unsigned bits) {
  bits = (bits ^ bits >> 16) * 0x7FEB352Du;
  bits = (bits ^ bits >> 15) * 0x846CA68Bu;
  return bits ^ bits >> 16;
}

struct ByIndex {
  using Point = int;
  /// A vertex's edges try the slots of one cache sector first, which nearby triangles share.
  static constexpr unsigned kNearbySlots = 8;

  Triangles triangles;

  MIPGRAD_INLINE bool takes_part(int) const { return true; }
  MIPGRAD_INLINE Point point(int vertex) const { return vertex; }
  MIPGRAD_INLINE static unsigned hash(Point p) { return mixed(p); }
  MIPGRAD_INLINE static unsigned nearby(Point a, Point b, unsigned slots) {
    return static_cast<unsigned>(math::min(a, b)) % (slots / kNearbySlots) * kNearbySlots;
  }
};

template <class Real>
struct ByPosition {
  struct Point {
    Real x, y, z, w;

    MIPGRAD_INLINE bool operator==(const Point& p) const {
      return x == p.x && y == p.y && z == p.z && w == p.w;
    }
  };
  static constexpr unsigned kNearbySlots = 0;

  Triangles triangles;
  MeshJob mesh;
  const int* by_index;

  MIPGRAD_INLINE bool takes_part(int half_edge) const {
    return by_index[half_edge] == Adjacency::kBorder;
  }
  MIPGRAD_INLINE Point point(int vertex) const {
    const auto [x, y, z, w] = mesh.position<Real>(0, vertex);
    return {x, y, z, w};
  }
  MIPGRAD_INLINE static unsigned hash(const Point& p) {
    const auto bits = [](Real x) { return math::bit_cast<unsigned>(static_cast<float>(x) + 0.0f); };
    return mixed(bits(p.x) + mixed(bits(p.y) + mixed(bits(p.z) + 31 * bits(p.w))));
  }
  MIPGRAD_INLINE static unsigned nearby(const Point&, const Point&, unsigned) { return 0; }
};

/// A hash table that keeps the lowest half-edge of each edge.
template <class Ends>
struct EdgeTable {
  using Point = typename Ends::Point;
  static constexpr unsigned kEmpty = ~0u;

  struct HalfEdge {
    Point from, to, opposite;
  };

  Ends ends;
  unsigned* lowest;
  unsigned slots;
  int* across;

  /// False if its triangle is not there, or has no area by its corners alone.
  MIPGRAD_INLINE bool load(int half_edge, HalfEdge& edge) const {
    Corners corners;
    if (!ends.triangles.load(0, half_edge / 3, corners)) return false;
    const int k = half_edge % 3;
    const auto [a, b, c] = corners;
    edge = {ends.point(k == 0   ? a
                       : k == 1 ? b
                                : c),
            ends.point(k == 0   ? b
                       : k == 1 ? c
                                : a),
            ends.point(k == 0   ? c
                       : k == 1 ? a
                                : b)};
    const Point from = edge.from, to = edge.to;
    const bool has_nan = !(from == edge.from && to == edge.to);
    return !has_nan && !(from == to || from == edge.opposite || to == edge.opposite);
  }

  MIPGRAD_INLINE bool is_same(const HalfEdge& edge, unsigned half_edge, HalfEdge& other) const {
    load(static_cast<int>(half_edge), other);
    return (other.from == edge.to && other.to == edge.from) ||
           (other.from == edge.from && other.to == edge.to);
  }

  /// Calls is_found(slot) on the edge's slots in turn, until it is.
  template <class IsFound>
  MIPGRAD_INLINE void probe(const HalfEdge& edge, const IsFound& is_found) const {
    const unsigned hash = mixed(Ends::hash(edge.from) + Ends::hash(edge.to));
    const unsigned nearby = Ends::nearby(edge.from, edge.to, slots);
    auto far = static_cast<unsigned>(std::uint64_t{hash} * slots >> 32);
    for (unsigned tries = 0;; ++tries) {
      const bool is_near = tries + 1 <= Ends::kNearbySlots;
      if (is_found(lowest + (is_near ? nearby + ((hash + tries) & (Ends::kNearbySlots - 1)) : far)))
        return;
      if (!is_near && ++far == slots) far = 0;
    }
  }
};

template <class Ends>
struct Insert : EdgeTable<Ends> {
  MIPGRAD_INLINE void operator()(std::int64_t i) const {
    const auto own = static_cast<int>(i);
    if (!this->ends.takes_part(own)) return;
    this->across[own] = Adjacency::kBorder;
    typename EdgeTable<Ends>::HalfEdge edge, other{};
    if (!this->load(own, edge)) return;
    this->probe(edge, [&](unsigned* slot) MIPGRAD_INLINE_LAMBDA {
      const unsigned held = compare_exchange(slot, this->kEmpty, own);
      if (held == this->kEmpty) return true;
      if (!this->is_same(edge, held, other)) return false;
      if (static_cast<unsigned>(own) < held) keep_least(slot, own);
      return true;
    });
  }
};

template <class Ends>
struct Pair : EdgeTable<Ends> {
  MIPGRAD_INLINE void operator()(std::int64_t i) const {
    const auto own = static_cast<int>(i);
    typename EdgeTable<Ends>::HalfEdge edge, other{};
    if (!this->ends.takes_part(own) || !this->load(own, edge)) return;
    this->probe(edge, [&](const unsigned* slot) MIPGRAD_INLINE_LAMBDA {
      const auto first = static_cast<int>(*slot);
      if (first == own) return true;
      if (!this->is_same(edge, first, other)) return false;
      const bool repeats = other.opposite == edge.opposite;
      this->across[own] = repeats ? Adjacency::reference(first) : first;
      // A border is the highest number without a sign.
      if (!repeats) keep_least(reinterpret_cast<unsigned*>(this->across + first), own);
      return true;
    });
  }
};

template <class Ends>
void join(const Context& context, const Ends& ends, int* across) {
  const std::int64_t half_edges = 3 * std::int64_t{ends.triangles.count};
  if (half_edges == 0) return;
  const std::int64_t slots = divide_up(half_edges * 3 / 2, 8) * 8;
  const std::shared_ptr<void> memory = context.allocate(slots * sizeof(unsigned));
  fill_bytes(context, memory.get(), 0xFF, slots * sizeof(unsigned));
  const EdgeTable<Ends> table{ends, static_cast<unsigned*>(memory.get()),
                              static_cast<unsigned>(slots), across};
  for_each(context, half_edges, Insert<Ends>{table});
  for_each(context, half_edges, Pair<Ends>{table});
}

}  // namespace

void join_by_index(const Context& context, const Triangles& triangles, int* by_index) {
  join(context, ByIndex{triangles}, by_index);
}

void join_by_position(const Context& context, const MeshJob& mesh, const int* by_index,
                      int* by_position) {
  with_real_type(mesh.real, [&]<class Real>(Real) {
    join(context, ByPosition<Real>{mesh.triangles, mesh, by_index}, by_position);
  });
}

}  // namespace mipgrad::kernels
