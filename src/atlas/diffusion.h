#pragma once

#include <glm/vec3.hpp>
#include <glm/vec4.hpp>

#include "graph.h"

namespace mipgrad::atlas {

/// Approximates the colours at which each node is the weighted mean of its neighbours and anchors.
/// A node's anchors are given as the sum of weight * (colour, 1). Parts with none come out 0.
std::vector<glm::vec3> diffuse(const Graph& graph, const std::vector<glm::vec4>& anchors);

}  // namespace mipgrad::atlas
