#pragma once

#include <numeric>
#include <span>
#include <vector>

namespace mipgrad::atlas {

/// Items in `count` groups, numbered from 0. An item of -1 is in none.
struct Partition {
  std::vector<int> group;
  int count = 0;

  std::vector<std::vector<int>> members() const;
};

class DisjointSets {
 public:
  explicit DisjointSets(int count) : parent_(count) {
    std::iota(parent_.begin(), parent_.end(), 0);
  }

  /// The set's lowest item.
  int find(int item) {
    while (parent_[item] != item) item = parent_[item] = parent_[parent_[item]];
    return item;
  }
  void join(int a, int b) {
    a = find(a);
    b = find(b);
    parent_[std::max(a, b)] = std::min(a, b);
  }
  /// Groups are in the order of their lowest items.
  Partition partition();

 private:
  std::vector<int> parent_;
};

struct Link {
  int a, b;
  float weight;
};

/// Undirected and weighted.
class Graph {
 public:
  struct Edge {
    int to;
    float weight;
  };

  /// Repeated links add up, and links from a node to itself are dropped.
  Graph(int nodes, std::span<const Link> links);

  int size() const { return static_cast<int>(first_.size()) - 1; }
  std::span<const Edge> edges(int node) const {
    return {edges_.begin() + first_[node], edges_.begin() + first_[node + 1]};
  }
  /// One node for each group.
  Graph contracted(const Partition& partition) const;

 private:
  std::vector<int> first_;
  std::vector<Edge> edges_;
};

}  // namespace mipgrad::atlas
