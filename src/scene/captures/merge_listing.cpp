#include <glm/matrix.hpp>

#include "captures/listing.h"

namespace mipgrad::scene {
namespace {

/// A photo in the listing, and in the other account.
using Match = std::pair<ListedPhoto*, const ListedPhoto*>;

/// By their paths or, since one account may be of converted copies, by their stems.
std::vector<Match> match_photos(Listing& listing, const Listing& other) {
  const auto keys_of = [](const Photo& photo) {
    return std::array<std::string, 2>{photo.path.lexically_normal().generic_string(),
                                      fold(photo.path.stem().string())};
  };
  std::unordered_map<std::string, ListedPhoto*> own;
  for (ListedPhoto& photo : listing.photos) {
    for (const std::string& key : keys_of(photo)) {
      if (!own.try_emplace(key, &photo).second) own[key] = nullptr;
    }
  }
  std::vector<Match> matches;
  for (const ListedPhoto& photo : other.photos) {
    const auto [path, stem] = keys_of(photo);
    matches.emplace_back(own[path] != nullptr ? own[path] : own[stem], &photo);
  }
  return matches;
}

/// What takes the listing's cameras to the other's, if one move takes them all there.
std::optional<glm::dmat4> move_between(std::vector<Match> matches) {
  std::erase_if(matches, [](const Match& match) {
    return match.first == nullptr || !match.first->fault.empty() || !match.second->fault.empty();
  });
  if (matches.size() < 2) return std::nullopt;
  const double count = matches.size();
  glm::dmat3 rotation(0);
  glm::dvec3 from(0), to(0);
  for (const auto& [own, other] : matches) {
    rotation += transpose(other->rotation) * own->rotation / count;
    from += own->camera_center() / count;
    to += other->camera_center() / count;
  }
  glm::dvec2 spreads(0);
  for (const auto& [own, other] : matches)
    spreads +=
        glm::dvec2(distance(own->camera_center(), from), distance(other->camera_center(), to));
  std::optional<glm::dmat4> move = as_similarity(glm::dmat4(rotation));
  if (!move || !(spreads.x > 0 && spreads.y > 0)) return std::nullopt;
  rotation = glm::dmat3(*move) / length(glm::dvec3((*move)[0]));
  move = glm::dmat4(rotation * (spreads.y / spreads.x));
  (*move)[3] = {to - glm::dmat3(*move) * from, 1};
  double miss = 0;
  for (const auto& [own, other] : matches)
    miss +=
        distance(glm::dvec3(*move * glm::dvec4(own->camera_center(), 1)), other->camera_center());
  constexpr double tolerance = 0.02;  // As a share of the cameras' spread.
  return miss < tolerance * spreads.y ? move : std::nullopt;
}

}  // namespace

void merge_listing(Listing& listing, Listing other, bool has_masks) {
  Capture& capture = listing.capture;
  const std::vector<Match> matches = match_photos(listing, other);
  const std::optional<glm::dmat4> move = move_between(matches);
  const std::string name =
      other.capture.cameras.lexically_relative(capture.folder).generic_string();
  if (move) {
    capture.world.other_frames.push_back({*move, "the coordinates of " + name});
    for (const Frame& frame : other.capture.world.other_frames)
      capture.world.other_frames.push_back({frame.transform * *move, frame.name});
  }
  std::ranges::move(other.capture.sources.files, std::back_inserter(capture.sources.files));
  if (!has_masks) return;

  std::vector<ListedPhoto> further;
  std::vector<std::string> unposed;
  for (const auto& [own, photo] : matches) {
    if (own != nullptr) {
      own->held_out |= photo->held_out;
      own->masks = photo->masks;
    } else if (photo->held_out && move) {
      move_camera(further.emplace_back(*photo), inverse(*move));
    } else if (photo->held_out) {
      unposed.push_back(photo->name);
    }
  }
  std::ranges::move(further, std::back_inserter(listing.photos));
  std::ranges::move(other.capture.notes, std::back_inserter(capture.notes));
  if (!unposed.empty()) {
    capture.notes.push_back(
        fmt::format("{} of {} can't be scored: the COLMAP model has no pose for them",
                    list_some(unposed), name));
  }
}

}  // namespace mipgrad::scene
