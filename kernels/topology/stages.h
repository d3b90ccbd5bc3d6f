#pragma once

#include <bit>

#include "runtime/atomics.h"
#include "runtime/bytes.h"
#include "runtime/parallel.h"
#include "topology/topology.h"

namespace mipgrad::kernels {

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

  MIPGRAD_INLINE bool is_idle() const { return false; }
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

  MIPGRAD_INLINE bool is_idle() const { return by_index[3 * triangles.count] == 0; }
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

/// A hash table that keeps the lowest half-edge of each edge. A slot's spare bits hold more of the
/// hash, so that most other edges are passed over without reading their vertices.
template <class Ends>
struct EdgeTable {
  using Point = typename Ends::Point;
  static constexpr unsigned kEmpty = ~0u;
  /// In `across`, between Insert and Pair: the edge has another half-edge.
  static constexpr int kShared = INT_MIN;

  struct HalfEdge {
    Point from, to, opposite;
  };

  Ends ends;
  unsigned* lowest;
  unsigned slots, half_edge_bits;
  int* across;

  MIPGRAD_INLINE std::int64_t count() const {
    return ends.is_idle() ? 0 : 3 * ends.triangles.count;
  }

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

  MIPGRAD_INLINE bool is_same(const HalfEdge& edge, unsigned tag, unsigned held,
                              HalfEdge& other) const {
    if ((held & ~half_edge_bits) != tag) return false;
    load(static_cast<int>(held & half_edge_bits), other);
    return (other.from == edge.to && other.to == edge.from) ||
           (other.from == edge.from && other.to == edge.to);
  }

  /// Calls is_found(slot, tag) on the edge's slots in turn, until it is.
  template <class IsFound>
  MIPGRAD_INLINE void probe(const HalfEdge& edge, const IsFound& is_found) const {
    const unsigned hash = mixed(Ends::hash(edge.from) + Ends::hash(edge.to));
    const unsigned nearby = Ends::nearby(edge.from, edge.to, slots);
    auto far = static_cast<unsigned>(std::uint64_t{hash} * slots >> 32);
    for (unsigned tries = 0;; ++tries) {
      const bool is_near = tries + 1 <= Ends::kNearbySlots;
      const unsigned slot = is_near ? nearby + ((hash + tries) & (Ends::kNearbySlots - 1)) : far;
      if (is_found(lowest + slot, mixed(hash) & ~half_edge_bits)) return;
      if (!is_near && ++far == slots) far = 0;
    }
  }
};

template <class Ends>
struct Clear : EdgeTable<Ends> {
  MIPGRAD_INLINE std::int64_t count() const { return this->ends.is_idle() ? 0 : this->slots; }

  MIPGRAD_INLINE void operator()(std::int64_t i, int) const {
    this->lowest[i] = this->kEmpty;
    if (i < 3 * this->ends.triangles.count) this->across[i] = Adjacency::kBorder;
  }
};

template <class Ends>
struct Insert : EdgeTable<Ends> {
  MIPGRAD_INLINE void operator()(std::int64_t i, int) const {
    const auto own = static_cast<int>(i);
    typename EdgeTable<Ends>::HalfEdge edge, other{};
    if (!this->ends.takes_part(own) || !this->load(own, edge)) return;
    this->probe(edge, [&](unsigned* slot, unsigned tag) MIPGRAD_INLINE_LAMBDA {
      const unsigned held = compare_exchange(slot, this->kEmpty, tag | own);
      if (held == this->kEmpty) return true;
      if (!this->is_same(edge, tag, held, other)) return false;
      store_relaxed(this->across + own, this->kShared);
      if (const auto rival = static_cast<int>(held & this->half_edge_bits); own < rival) {
        store_relaxed(this->across + rival, this->kShared);
        keep_least(slot, tag | own);
      }
      return true;
    });
  }
};

template <class Ends>
struct Pair : EdgeTable<Ends> {
  MIPGRAD_INLINE void operator()(std::int64_t i, int) const {
    const auto own = static_cast<int>(i);
    // Without their signs, kShared and then a border are above every half-edge.
    auto* const unsigned_across = reinterpret_cast<unsigned*>(this->across);
    typename EdgeTable<Ends>::HalfEdge edge, other{};
    if (load_relaxed(this->across + own) != this->kShared || !this->load(own, edge)) return;
    this->probe(edge, [&](const unsigned* slot, unsigned tag) MIPGRAD_INLINE_LAMBDA {
      const auto first = static_cast<int>(*slot & this->half_edge_bits);
      if (first == own) {
        compare_exchange(unsigned_across + own, static_cast<unsigned>(this->kShared),
                         static_cast<unsigned>(Adjacency::kBorder));
        return true;
      }
      if (!this->is_same(edge, tag, *slot, other)) return false;
      const bool repeats = other.opposite == edge.opposite;
      this->across[own] = repeats ? Adjacency::reference(first) : first;
      if (!repeats) keep_least(unsigned_across + first, own);
      return true;
    });
  }
};

struct NoteBorders {
  int* by_index;
  int half_edges;

  MIPGRAD_INLINE std::int64_t count() const { return half_edges; }

  MIPGRAD_INLINE void operator()(std::int64_t i, int) const {
    int* const flag = by_index + half_edges;
    if (by_index[i] == Adjacency::kBorder && load_relaxed(flag) == 0) store_relaxed(flag, 1);
  }
};

template <class Schedule, class Ends>
void join(const Context& context, const Ends& ends, int* across) {
  const unsigned half_edges = 3 * ends.triangles.count;
  if (half_edges == 0) return;
  const auto slots = static_cast<unsigned>(divide_up(std::int64_t{half_edges} * 3 / 2, 8) * 8);
  const std::shared_ptr<void> memory = context.allocate(std::int64_t{slots} * sizeof(unsigned));
  const EdgeTable<Ends> table{ends, static_cast<unsigned*>(memory.get()), slots,
                              std::bit_ceil(half_edges + 1) - 1, across};
  Schedule::listed(context, slots, nullptr, Clear<Ends>{table});
  Schedule::listed(context, half_edges, nullptr, Insert<Ends>{table});
  Schedule::listed(context, half_edges, nullptr, Pair<Ends>{table});
}

template <class Schedule>
void join_by_index(const Context& context, const IndexJoin& job) {
  const int half_edges = 3 * job.triangles.count;
  clear_bytes(context, job.by_index + half_edges, sizeof(int));
  join<Schedule>(context, ByIndex{job.triangles}, job.by_index);
  Schedule::listed(context, half_edges + 1, nullptr, NoteBorders{job.by_index, half_edges});
}

template <class Schedule>
void join_by_position(const Context& context, const PositionJoin& job) {
  with_real_type(job.mesh.real, [&]<class Real>(Real) {
    join<Schedule>(context, ByPosition<Real>{job.mesh.triangles, job.mesh, job.by_index},
                   job.by_position);
  });
}

}  // namespace mipgrad::kernels
