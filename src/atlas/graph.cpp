#include "graph.h"

#include <runtime/large_vector.h>

namespace mipgrad::atlas {

std::vector<std::vector<int>> Partition::members() const {
  std::vector<std::vector<int>> lists(count);
  for (int item = 0; item < std::ssize(group); ++item) {
    if (group[item] >= 0) lists[group[item]].push_back(item);
  }
  return lists;
}

Partition DisjointSets::partition() {
  Partition result{std::vector<int>(parent_.size())};
  for (int item = 0; item < std::ssize(parent_); ++item) {
    const int root = find(item);
    result.group[item] = root == item ? result.count++ : result.group[root];
  }
  return result;
}

Graph::Graph(int nodes, std::span<const Link> links) : first_(nodes + 1) {
  std::vector<int> ends(nodes + 1);
  for (const Link& link : links) {
    ++ends[link.a + 1];
    ++ends[link.b + 1];
  }
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
  assign_large(edges_, 2 * links.size());
  for (const Link& link : links) {
    edges_[ends[link.a]++] = {link.b, link.weight};
    edges_[ends[link.b]++] = {link.a, link.weight};
  }

  std::vector<int> slot_of(nodes, -1);
  int kept = 0;
  for (int node = 0, i = 0; node < nodes; first_[++node] = kept) {
    for (; i < ends[node]; ++i) {
      const Edge edge = edges_[i];
      if (edge.to == node) continue;
      if (slot_of[edge.to] >= first_[node]) {
        edges_[slot_of[edge.to]].weight += edge.weight;
      } else {
        slot_of[edge.to] = kept;
        edges_[kept++] = edge;
      }
    }
  }
  edges_.resize(kept);
}

Graph Graph::contracted(const Partition& partition) const {
  std::vector<Link> links;
  links.reserve(edges_.size() / 2);
  for (int node = 0; node < size(); ++node) {
    for (const Edge& edge : edges(node)) {
      const int a = partition.group[node], b = partition.group[edge.to];
      if (a >= 0 && a < b) links.push_back({a, b, edge.weight});
    }
  }
  return {partition.count, links};
}

}  // namespace mipgrad::atlas
