#include "consensus.h"

#include <algorithm>
#include <unordered_map>

#include "runtime/parallel.h"

namespace mipgrad::fit {
namespace {

/// Few enough that what the photos hardly determine stays where it is.
constexpr int kSweeps = 30;
constexpr double kPatchesAcrossCell = 3;
constexpr float kTiny = 1e-20f;

double cell_size(std::span<const Measurement> photos) {
  std::vector<double> patch_sizes;
  for (const Measurement& photo : photos) {
    for (std::size_t t = 0; t < photo.places.size(); t += 16) {
      patch_sizes.push_back(photo.patches.pixels_across() /
                            (photo.camera.lens.focal.x * photo.places[t].closeness));
    }
  }
  const auto middle = patch_sizes.begin() + std::ssize(patch_sizes) / 2;
  std::ranges::nth_element(patch_sizes, middle);
  return kPatchesAcrossCell * *middle;
}

std::uint64_t cell_key(const Measurement& photo, std::size_t patch, double size) {
  const glm::dvec3 seen =
      glm::normalize(photo.places[patch].ray.direction) / photo.places[patch].closeness;
  const glm::dvec3 place = (seen - photo.camera.translation) * photo.camera.rotation / size;
  std::uint64_t key = 0;
  for (int axis = 0; axis < 3; ++axis) key = key << 21 | (std::llround(place[axis]) & 0x1FFFFF);
  return key;
}

/// Two unit vectors at right angles to `normal` and to each other.
glm::mat2x3 tangents_of(glm::vec3 normal) {
  if (!(glm::dot(normal, normal) > kTiny)) return glm::mat2x3(0);
  normal = glm::normalize(normal);
  const glm::vec3 first =
      glm::normalize(glm::cross(normal, glm::mat3(1)[std::abs(normal.x) < 0.6f ? 0 : 1]));
  return {first, glm::cross(normal, first)};
}

}  // namespace

template <class Body>
void Consensus::for_each_photo(const Body& body) const {
  parallel_ranges(context_, std::ssize(photos_), 1, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t i = begin; i < end; ++i) body(i);
  });
}

Consensus::Consensus(Context context, std::span<Measurement> photos)
    : context_(std::move(context)), photos_(photos), links_(photos.size()) {
  const double size = cell_size(photos);
  std::vector<std::vector<std::uint64_t>> keys(photos.size());
  for_each_photo([&](std::size_t i) {
    std::unordered_map<std::uint64_t, int> numbers;
    for (std::size_t t = 0; t < photos[i].places.size(); ++t) {
      const auto [entry, is_new] =
          numbers.try_emplace(cell_key(photos[i], t, size), numbers.size());
      if (is_new) keys[i].push_back(entry->first);
      links_[i].of_patch.push_back(entry->second);
    }
  });
  std::unordered_map<std::uint64_t, int> numbers;
  for (std::size_t i = 0; i < photos.size(); ++i) {
    for (const std::uint64_t key : keys[i])
      links_[i].cell.push_back(numbers.try_emplace(key, numbers.size()).first->second);
  }
  cells_ = numbers.size();
}

std::vector<std::vector<float>> Consensus::usual_errors() const {
  // Each photo votes with its worst patch, so that one sharp edge in a plain cell is no outlier.
  std::vector<std::vector<float>> votes(cells_), result(photos_.size());
  for (std::size_t i = 0; i < photos_.size(); ++i) {
    std::vector<float> worst(links_[i].cell.size());
    for (std::size_t t = 0; t < photos_[i].places.size(); ++t) {
      float& error = worst[links_[i].of_patch[t]];
      error = std::max(error, photos_[i].errors[t].of_worse_tiles());
    }
    for (std::size_t link = 0; link < worst.size(); ++link)
      votes[links_[i].cell[link]].push_back(worst[link]);
  }
  for (std::vector<float>& cell : votes) std::ranges::sort(cell);
  for_each_photo([&](std::size_t i) {
    for (const int link : links_[i].of_patch) {
      const std::vector<float>& cell = votes[links_[i].cell[link]];
      result[i].push_back(cell[cell.size() / 2]);
    }
  });
  return result;
}

void Consensus::anticipate_brightness() {
  struct Sums {
    glm::vec3 weight{kTiny}, excess{0};
  };
  std::vector<std::vector<Sums>> links(photos_.size());
  for_each_photo([&](std::size_t i) {
    links[i].resize(links_[i].cell.size());
    for (std::size_t t = 0; t < photos_[i].places.size(); ++t) {
      links[i][links_[i].of_patch[t]].weight += photos_[i].errors[t].brightness;
      links[i][links_[i].of_patch[t]].excess += photos_[i].errors[t].excess;
    }
  });
  std::vector<glm::vec3> factors(cells_, glm::vec3(0));
  for (int sweep = 0; sweep < kSweeps; ++sweep) {
    std::vector<Sums> cells(cells_);
    for (std::size_t i = 0; i < photos_.size(); ++i) {
      Sums photo;
      const std::vector<int>& cell = links_[i].cell;
      for (std::size_t k = 0; k < cell.size(); ++k) {
        photo.weight += links[i][k].weight;
        photo.excess += links[i][k].excess - links[i][k].weight * factors[cell[k]];
      }
      const glm::vec3 step = photo.excess / photo.weight;
      for (std::size_t k = 0; k < cell.size(); ++k) {
        cells[cell[k]].weight += links[i][k].weight;
        cells[cell[k]].excess += links[i][k].excess - links[i][k].weight * step;
      }
    }
    for (std::size_t c = 0; c < cells_; ++c) factors[c] = cells[c].excess / cells[c].weight;
  }
  for_each_photo([&](std::size_t i) {
    for (std::size_t t = 0; t < photos_[i].places.size(); ++t) {
      Errors& patch = photos_[i].errors[t];
      patch.excess -= patch.brightness * factors[links_[i].cell[links_[i].of_patch[t]]];
    }
  });
}

void Consensus::anticipate_slides(std::span<const PoseSystem> poses) {
  std::vector<glm::vec3> normals(cells_, glm::vec3(0));
  for (std::size_t i = 0; i < photos_.size(); ++i) {
    const glm::mat3 rotation = photos_[i].camera.rotation;
    for (std::size_t t = 0; t < photos_[i].places.size(); ++t) {
      normals[links_[i].cell[links_[i].of_patch[t]]] += photos_[i].places[t].normal * rotation;
    }
  }
  std::vector<glm::mat2x3> tangents(cells_);
  std::ranges::transform(normals, tangents.begin(), tangents_of);
  // A slide of the surface moves a patch's pixels as a shift of the camera does.
  const auto slide_flow = [&](std::size_t i, std::size_t t) {
    const PoseFlow& flow = poses[i].flows()[t];
    const glm::mat2x3 in_camera =
        glm::mat3(photos_[i].camera.rotation) * tangents[links_[i].cell[links_[i].of_patch[t]]];
    return glm::mat3x2(flow[3], flow[4], flow[5]) * in_camera;
  };

  struct Sums {
    glm::mat2 curvature{0};
    glm::vec2 downhill{0};
    PoseFlow coupling{};
  };
  std::vector<std::vector<Sums>> links(photos_.size());
  for_each_photo([&](std::size_t i) {
    links[i].resize(links_[i].cell.size());
    for (std::size_t t = 0; t < photos_[i].places.size(); ++t) {
      const Motion& motion = photos_[i].motions[t];
      const glm::mat2 flow = slide_flow(i, t), pulled = glm::transpose(flow) * motion.curvature;
      Sums& link = links[i][links_[i].of_patch[t]];
      link.curvature += pulled * flow;
      link.downhill += motion.downhill * flow;
      for (int k = 0; k < 6; ++k) link.coupling[k] += pulled * poses[i].flows()[t][k];
    }
  });
  std::vector<glm::dmat2> compliances(cells_, glm::dmat2(0));
  for (std::size_t i = 0; i < photos_.size(); ++i) {
    for (std::size_t k = 0; k < links[i].size(); ++k)
      compliances[links_[i].cell[k]] += glm::dmat2(links[i][k].curvature);
  }
  for (glm::dmat2& cell : compliances)
    cell = glm::inverse(cell + glm::dmat2(0.005 * (cell[0][0] + cell[1][1]) + 1e-40));

  std::vector<glm::vec2> slides(cells_, glm::vec2(0));
  for (int sweep = 0; sweep < kSweeps; ++sweep) {
    std::vector<glm::vec2> pulls(cells_, glm::vec2(0));
    for (std::size_t i = 0; i < photos_.size(); ++i) {
      const std::vector<int>& cell = links_[i].cell;
      PoseVector extra{};
      for (std::size_t k = 0; k < cell.size(); ++k) {
        for (int j = 0; j < 6; ++j) extra[j] -= glm::dot(links[i][k].coupling[j], slides[cell[k]]);
      }
      const PoseVector step = poses[i].solve(extra);
      for (std::size_t k = 0; k < cell.size(); ++k) {
        glm::vec2 pull = links[i][k].downhill;
        for (int j = 0; j < 6; ++j) pull -= links[i][k].coupling[j] * static_cast<float>(step[j]);
        pulls[cell[k]] += pull;
      }
    }
    for (std::size_t c = 0; c < cells_; ++c) slides[c] = compliances[c] * glm::dvec2(pulls[c]);
  }
  for_each_photo([&](std::size_t i) {
    for (std::size_t t = 0; t < photos_[i].places.size(); ++t) {
      Motion& motion = photos_[i].motions[t];
      motion.downhill -=
          motion.curvature * (slide_flow(i, t) * slides[links_[i].cell[links_[i].of_patch[t]]]);
    }
  });
}

}  // namespace mipgrad::fit
