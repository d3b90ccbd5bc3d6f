#include "pose_system.h"

namespace mipgrad::fit {
namespace {

PoseFlow flow_of(const Ray& ray, float closeness) {
  // Takes a change of the ray to pixels across, pixels down, and a change of length.
  const glm::mat3 to_pixels = glm::inverse(glm::mat3(ray.per_x, ray.per_y, ray.direction));
  PoseFlow flow{};
  if (!std::isfinite(to_pixels[0][0])) return flow;
  for (int axis = 0; axis < 3; ++axis) {
    const glm::vec3 unit = glm::mat3(1)[axis];
    flow[axis] = to_pixels * -glm::cross(unit, ray.direction);
    flow[3 + axis] = to_pixels * unit * (-closeness * glm::length(ray.direction));
  }
  return flow;
}

}  // namespace

PoseSystem::PoseSystem(const Measurement& measured, const PoseVector& so_far, float noise)
    : flows_(measured.places.size()) {
  PoseVector reach{};
  for (std::size_t t = 0; t < flows_.size(); ++t) {
    const PoseFlow& flow = flows_[t] =
        flow_of(measured.places[t].ray, measured.places[t].closeness);
    for (int i = 0; i < 6; ++i) {
      const glm::vec2 pushed = measured.motions[t].curvature * flow[i];
      for (int j = 0; j < 6; ++j) curvature_[i][j] += glm::dot(pushed, flow[j]);
      downhill_[i] += glm::dot(measured.motions[t].downhill, flow[i]);
      reach[i] += glm::dot(flow[i], flow[i]);
    }
  }
  for (int i = 0; i < 6; ++i) {
    // The first part holds a camera that sees no detail. The second makes a turn the explanation
    // where a shift would look much the same.
    const double hold = 100 * noise * noise * reach[i] / flows_.size() +
                        (i < 3 ? 0 : 0.1) * curvature_[i][i] + 1e-30;
    curvature_[i][i] += hold;
    downhill_[i] -= hold * so_far[i];
  }
}

PoseVector PoseSystem::solve(const PoseVector& extra) const {
  // Gaussian elimination. The matrix is positive definite, so it needs no pivoting.
  auto matrix = curvature_;
  PoseVector right = downhill_;
  for (int k = 0; k < 6; ++k) right[k] += extra[k];
  for (int pivot = 0; pivot < 6; ++pivot) {
    for (int row = 0; row < 6; ++row) {
      if (row == pivot) continue;
      const double factor = matrix[row][pivot] / matrix[pivot][pivot];
      for (int k = 0; k < 6; ++k) matrix[row][k] -= factor * matrix[pivot][k];
      right[row] -= factor * right[pivot];
    }
  }
  for (int k = 0; k < 6; ++k) right[k] /= matrix[k][k];
  return right;
}

}  // namespace mipgrad::fit
